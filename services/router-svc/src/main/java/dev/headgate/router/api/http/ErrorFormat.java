package dev.headgate.router.api.http;

import io.vertx.core.buffer.Buffer;

/** How an API writes an error. The status and the retry headers are the same in all. */
public interface ErrorFormat {
    ErrorFormat OPENAI = error -> json -> {
        json.writeObjectFieldStart("error");
        json.writeStringField("message", error.getMessage());
        json.writeStringField("type", error.type());
        json.writeStringField("param", error.param());
        json.writeStringField("code", error.code());
        json.writeEndObject();
    };

    Json.Members body(ApiError error);

    /** The last event of a stream that fails. */
    default Buffer event(ApiError error) {
        return Json.event(body(error));
    }
}
