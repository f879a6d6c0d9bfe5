package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Failure.require;
import static dev.headgate.e2e.engines.Wire.json;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;

/** Any other OpenAI-compatible server. It has no health or load route, and rejects the fields that engines add. */
public final class FakeOpenAi extends FakeEngine<FakeOpenAi> {
    private static final List<String> ENGINES_FIELDS =
            List.of("rid", "return_token_ids", "continue_final_message", "bootstrap_room", "kv_transfer_params");

    @Override
    boolean answer(Exchange exchange) {
        if (!exchange.request.path().equals("/v1/models")) {
            return false;
        }
        exchange.json(200, json("{object:'list', data:[{id:%s, object:'model', created:0, owned_by:'acme'}]}", model));
        return true;
    }

    @Override
    boolean serves(Route route) {
        return route == Route.COMPLETIONS || route == Route.CHAT;
    }

    @Override
    void validate(Job job) {
        require(job.body.hasNonNull("model"), "The request names no model.");
        if (!modelOf(job).equals(model)) {
            throw Failure.violation(404, "The model `" + modelOf(job) + "` does not exist.");
        }
        ENGINES_FIELDS.forEach(field -> require(!job.body.has(field), "Unknown field: " + field));
        require(job.stream || !job.body.hasNonNull("stream_options"), "stream_options needs stream.");
        require(longestSequence(job) <= contextLength, "The request is longer than the context.");
    }

    @Override
    ObjectNode error(Route route, Failure failure) {
        String type = failure.status < 500 ? "invalid_request_error" : "server_error";
        return json("{error:{message:%s, type:%s, param:null, code:null}}", failure.getMessage(), type);
    }
}
