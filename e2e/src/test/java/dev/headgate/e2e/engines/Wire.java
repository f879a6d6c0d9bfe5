package dev.headgate.e2e.engines;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.UUID;

/** Writes JSON from templates that look like what goes over the wire. */
public final class Wire {
    private static final JsonMapper LENIENT = JsonMapper.builder()
            .enable(JsonReadFeature.ALLOW_SINGLE_QUOTES, JsonReadFeature.ALLOW_UNQUOTED_FIELD_NAMES)
            .build();

    private Wire() {}

    /** Names need no quotes, strings take single ones, and each {@code %s} becomes a value's JSON. */
    public static ObjectNode json(String template, Object... values) {
        try {
            Object[] encoded = new Object[values.length];
            for (int i = 0; i < values.length; i++) {
                encoded[i] = LENIENT.writeValueAsString(values[i]);
            }
            return (ObjectNode) LENIENT.readTree(template.formatted(encoded));
        } catch (JsonProcessingException e) {
            throw new IllegalArgumentException(template, e);
        }
    }

    static String newId() {
        return UUID.randomUUID().toString().replace("-", "");
    }
}
