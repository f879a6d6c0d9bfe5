package dev.headgate.router.relay;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.jspecify.annotations.Nullable;

/** JSON whose shape is another program's. */
public final class Trees {
    private static final JsonMapper MAPPER = new JsonMapper();

    private Trees() {}

    public static ObjectNode object() {
        return MAPPER.createObjectNode();
    }

    /** A missing node if the bytes are not JSON. */
    public static JsonNode parse(byte[] json) {
        try {
            return MAPPER.readTree(json);
        } catch (IOException _) {
            return MissingNode.getInstance();
        }
    }

    /** @param value a tree, or a string, number or boolean, or a list or map of those */
    public static byte[] bytes(@Nullable Object value) {
        try {
            return MAPPER.writeValueAsBytes(value);
        } catch (JsonProcessingException e) {
            throw new UncheckedIOException(e);
        }
    }
}
