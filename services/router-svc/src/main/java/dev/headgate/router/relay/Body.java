package dev.headgate.router.relay;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.io.ByteArrayOutputStream;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A JSON object whose fields are kept as bytes, so that changing one costs no work on a long prompt. Immutable. */
public final class Body {
    private final Map<String, byte[]> fields;

    private Body(Map<String, byte[]> fields) {
        this.fields = fields;
    }

    public static Body of(JsonNode object) {
        Map<String, byte[]> fields = new LinkedHashMap<>();
        object.forEachEntry((key, value) -> fields.put(key, Trees.bytes(value)));
        return new Body(fields);
    }

    /** Parses the field anew. */
    public JsonNode get(String key) {
        byte[] value = fields.get(key);
        return value == null ? MissingNode.getInstance() : Trees.parse(value);
    }

    public boolean has(String key) {
        return fields.containsKey(key);
    }

    /** @param value as for {@link Trees#bytes} */
    public Body with(String key, @Nullable Object value) {
        Map<String, byte[]> changed = new LinkedHashMap<>(fields);
        changed.put(key, Trees.bytes(value));
        return new Body(changed);
    }

    public Body without(String... keys) {
        Map<String, byte[]> changed = new LinkedHashMap<>(fields);
        Stream.of(keys).forEach(changed::remove);
        return new Body(changed);
    }

    public byte[] bytes() {
        var out = new ByteArrayOutputStream(
                fields.values().stream().mapToInt(value -> value.length + 32).sum());
        out.write('{');
        fields.forEach((key, value) -> {
            if (out.size() > 1) {
                out.write(',');
            }
            out.writeBytes(Trees.bytes(key));
            out.write(':');
            out.writeBytes(value);
        });
        out.write('}');
        return out.toByteArray();
    }
}
