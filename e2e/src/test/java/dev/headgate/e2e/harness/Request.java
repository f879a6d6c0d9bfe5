package dev.headgate.e2e.harness;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Map;

/** A request for a completion, greedy unless changed, whose reply names tokens by id. Immutable. */
public final class Request {
    private static final String CHAT = "/v1/chat/completions";

    private final String path;
    private final ObjectNode body;

    private Request(String path, ObjectNode body) {
        this.path = path;
        this.body = body;
    }

    public static Request completion(List<Integer> promptIds) {
        return to("/v1/completions").with("prompt", promptIds);
    }

    public static Request chat(List<Map<String, String>> messages) {
        return to(CHAT).with("messages", messages);
    }

    private static Request to(String path) {
        return new Request(path, Json.MAPPER.createObjectNode())
                .with("temperature", 0)
                .with("return_token_ids", true)
                .with("return_tokens_as_token_ids", true);
    }

    public Request with(String field, Object value) {
        return new Request(path, body.deepCopy().set(field, Json.MAPPER.valueToTree(value)));
    }

    /** Asks for this many tokens, EOS or not. */
    public Request exactly(int outputTokens) {
        return endless().with("max_tokens", outputTokens);
    }

    /** Asks for tokens until the context is full. */
    public Request endless() {
        return with("ignore_eos", true);
    }

    public Request logprobs(int alternatives) {
        return path.equals(CHAT)
                ? with("logprobs", true).with("top_logprobs", alternatives)
                : with("logprobs", alternatives);
    }

    public Request schema(JsonNode schema) {
        return with(
                "response_format",
                Map.of("type", "json_schema", "json_schema", Map.of("name", "shape", "schema", schema)));
    }

    public Request streamed(boolean streamed) {
        return streamed ? with("stream", true).with("stream_options", Map.of("include_usage", true)) : this;
    }

    String path() {
        return path;
    }

    String body() {
        return body.toString();
    }
}
