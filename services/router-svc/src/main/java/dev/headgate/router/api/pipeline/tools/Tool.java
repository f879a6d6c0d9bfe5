package dev.headgate.router.api.pipeline.tools;

import com.fasterxml.jackson.databind.JsonNode;

/** @param strict whether all of {@code parameters} must be enforced and not only the keywords that can be */
public record Tool(String name, JsonNode parameters, boolean strict) {}
