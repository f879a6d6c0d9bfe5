package dev.headgate.router.relay;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What is sent to an engine.
 *
 * @param listedPrompts zero for one prompt that is not in a list
 * @param choicesPerPrompt OpenAI's {@code n}
 */
public record EngineRequest(
        EngineRoute route,
        Map<String, String> headers,
        Body body,
        boolean streamed,
        int listedPrompts,
        int choicesPerPrompt) {
    /** With these a client could pick a worker or a slot, reach another request's pages, or pass the queue. */
    private static final String[] STEERING_FIELDS = """
            bootstrap_host bootstrap_port bootstrap_room bootstrap_pair_key decode_tp_size kv_transfer_params \
            ec_transfer_params routed_dp_rank disagg_prefill_dp_rank data_parallel_rank rid request_id priority \
            id_slot""".split(" ");

    /** Whatever is wrong with the body is left for the engine to say. */
    public static EngineRequest of(EngineRoute route, Map<String, String> headers, JsonNode body) {
        return new EngineRequest(
                route,
                headers,
                Body.of(body).without(STEERING_FIELDS),
                route.generates() && body.path("stream").asBoolean(),
                route.listedPrompts(body),
                Math.max(1, route.sampling(body).path("n").asInt(1)));
    }

    public long choices() {
        return (long) Math.max(1, listedPrompts) * choicesPerPrompt;
    }

    public EngineRequest withHeader(String name, String value) {
        Map<String, String> more = new HashMap<>(headers);
        more.put(name, value);
        return new EngineRequest(route, more, body, streamed, listedPrompts, choicesPerPrompt);
    }

    public EngineRequest with(Body changed) {
        return new EngineRequest(route, headers, changed, streamed, listedPrompts, choicesPerPrompt);
    }

    public EngineRequest with(String key, @Nullable Object value) {
        return with(body.with(key, value));
    }
}
