package dev.headgate.router.api.pipeline.schema;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** JSON as some models write it: strings stand unescaped between markers, and plain names have none. */
public record RawStrings(String open, String close) {
    private static final Pattern PLAIN_NAME = Pattern.compile("[\\p{L}\\p{N}_.$-]+");

    String key(String name) {
        return PLAIN_NAME.matcher(name).matches() ? name : open + name + close;
    }

    String spell(JsonNode value) {
        if (value.isObject()) {
            return value.propertyStream()
                    .map(entry -> key(entry.getKey()) + ":" + spell(entry.getValue()))
                    .collect(Collectors.joining(",", "{", "}"));
        }
        if (value.isArray()) {
            return value.valueStream().map(this::spell).collect(Collectors.joining(",", "[", "]"));
        }
        return value.isTextual() ? open + value.textValue() + close : value.toString();
    }
}
