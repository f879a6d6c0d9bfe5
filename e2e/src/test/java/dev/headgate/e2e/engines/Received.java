package dev.headgate.e2e.engines;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Json;
import java.util.Map;

/** A request as a fake got it. The headers' names are in lower case. */
public record Received(String method, String path, Map<String, String> headers, String body) {
    public JsonNode json() {
        return Json.parse(body);
    }

    @Override
    public String toString() {
        return (method + " " + path + " " + headers + " " + body).strip();
    }
}
