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

    /** OpenAI's, with the fields at the top that a stream of the Responses API has for an error. */
    ErrorFormat RESPONSES = named(error -> json -> {
        json.writeStringField("type", "error");
        json.writeStringField("code", error.code());
        json.writeStringField("message", error.getMessage());
        json.writeStringField("param", error.param());
        OPENAI.body(error).write(json);
    });

    ErrorFormat ANTHROPIC = named(error -> json -> {
        json.writeStringField("type", "error");
        json.writeObjectFieldStart("error");
        json.writeStringField("type", anthropicType(error));
        json.writeStringField("message", error.getMessage());
        json.writeObjectFieldStart("details");
        json.writeStringField("error_code", error.code());
        json.writeEndObject();
        json.writeEndObject();
    });

    Json.Members body(ApiError error);

    /** The last event of a stream that fails. */
    default Buffer event(ApiError error) {
        return Json.event(body(error));
    }

    /** For an API whose events have names. */
    private static ErrorFormat named(ErrorFormat format) {
        return new ErrorFormat() {
            @Override
            public Json.Members body(ApiError error) {
                return format.body(error);
            }

            @Override
            public Buffer event(ApiError error) {
                return Buffer.buffer("event: error\n").appendBuffer(format.event(error));
            }
        };
    }

    private static String anthropicType(ApiError error) {
        return switch (error.status()) {
            case 401 -> "authentication_error";
            case 403 -> "permission_error";
            case 404 -> "not_found_error";
            case 413 -> "request_too_large";
            case 503 -> "overloaded_error";
            default -> error.status() >= 500 ? "api_error" : error.type();
        };
    }
}
