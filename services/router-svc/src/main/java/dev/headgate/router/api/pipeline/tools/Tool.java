package dev.headgate.router.api.pipeline.tools;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import dev.headgate.router.api.pipeline.schema.Schema;

/** @param strict whether all of {@code parameters} must be enforced and not only the keywords that can be */
public record Tool(String name, JsonNode parameters, boolean strict) {
    Schema schema(JsonGrammar json) {
        return new Schema(json, parameters, strict);
    }

    /** A grammar node for a valid object of them. */
    int arguments(JsonGrammar json) {
        return schema(json).compile(parameters, name);
    }
}
