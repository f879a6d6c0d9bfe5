package dev.headgate.e2e.harness;

import com.fasterxml.jackson.databind.JsonNode;
import java.net.http.HttpHeaders;

/** A whole HTTP response. */
public record Response(int status, HttpHeaders headers, String body) {
    public String requestId() {
        return headers.firstValue("x-request-id").orElseThrow();
    }

    public JsonNode json() {
        return Json.parse(body);
    }

    /** A field of OpenAI's error body, such as {@code code} or {@code param}. */
    public String error(String field) {
        return json().required("error").required(field).textValue();
    }
}
