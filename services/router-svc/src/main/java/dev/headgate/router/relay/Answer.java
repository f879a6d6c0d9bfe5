package dev.headgate.router.relay;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.util.Optional;
import java.util.stream.Stream;

/** An engine's reply that is not a stream, or an error that came inside one. */
public record Answer(int status, String contentType, byte[] body) {
    public static Answer json(int status, JsonNode body) {
        return new Answer(status, "application/json", Trees.bytes(body));
    }

    public boolean isOk() {
        return status == 200;
    }

    /** A missing node unless it is a success, and JSON. */
    public JsonNode tree() {
        return isOk() ? Trees.parse(body) : MissingNode.getInstance();
    }

    /** The engine's own words for an error. They may quote the prompt, so they are only for its client. */
    public Optional<String> message() {
        JsonNode error = Trees.parse(body);
        return Stream.of("/error/message", "/error", "/message", "/detail")
                .map(error::at)
                .filter(JsonNode::isTextual)
                .map(JsonNode::textValue)
                .findFirst();
    }

    /** The engine's own name for an error, such as {@code context_length_exceeded}. */
    public Optional<String> code() {
        return Optional.ofNullable(Trees.parse(body).at("/error/code").textValue())
                .filter(code -> code.matches("[a-z_]{1,64}"));
    }
}
