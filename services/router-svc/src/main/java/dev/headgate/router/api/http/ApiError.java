package dev.headgate.router.api.http;

import dev.headgate.router.request.EndReason;
import io.vertx.core.Future;
import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpServerResponse;
import io.vertx.ext.web.RoutingContext;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** A refusal or a failure. It is an answer rather than a bug, so it has no stack trace. */
public final class ApiError extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final int status;
    private final String code;
    private final @Nullable String param;
    private final @Nullable Duration retryAfter;

    /** @param param the request field at fault, as a path such as {@code messages[0].role} */
    public ApiError(int status, String code, @Nullable String param, String message, @Nullable Duration retryAfter) {
        super(message, null, false, false);
        this.status = status;
        this.code = code;
        this.param = param;
        this.retryAfter = retryAfter;
    }

    public static ApiError of(int status, String code, String message) {
        return new ApiError(status, code, null, message, null);
    }

    public static ApiError retryable(int status, String code, String message, Duration retryAfter) {
        return new ApiError(status, code, null, message, retryAfter);
    }

    public static ApiError unknownUrl(String path) {
        String message = path.matches("/(models|(chat/)?completions)")
                ? "There is no such route. The base URL must end in /v1."
                : "There is no route " + Field.shorten(path) + ".";
        return of(404, "unknown_url", message);
    }

    public static ApiError of(EndReason.Failed failed) {
        EndReason.Cause cause = failed.cause();
        return new ApiError(cause.httpStatus(), cause.code(), null, failed.message(), failed.retryAfter());
    }

    public static ApiError badRequest(String code, @Nullable String param, String message) {
        return new ApiError(400, code, param, message, null);
    }

    /** The same error, about a field of another name. */
    public ApiError about(String field) {
        String message = String.valueOf(getMessage()).replace("'" + param + "'", "'" + field + "'");
        return new ApiError(status, code, field, message, retryAfter);
    }

    public int status() {
        return status;
    }

    public String type() {
        if (status >= 500) {
            return "server_error";
        }
        return status == 429 ? "rate_limit_error" : "invalid_request_error";
    }

    public String code() {
        return code;
    }

    public @Nullable String param() {
        return param;
    }

    public @Nullable Duration retryAfter() {
        return retryAfter;
    }

    /**
     * Answers a request, on its event loop. Does nothing if the client has left or the answer has begun.
     *
     * @return completes once the bytes are written
     */
    public Future<Void> send(RoutingContext routing, ErrorFormat format) {
        HttpServerResponse response = routing.response();
        if (response.closed() || response.headWritten()) {
            return Future.succeededFuture();
        }
        RequestId.of(response);
        if (retryAfter != null) {
            long millis = Math.max(1, Math.ceilDiv(retryAfter.toNanos(), 1_000_000));
            response.putHeader(HttpHeaders.RETRY_AFTER, Long.toString(Math.ceilDiv(millis, 1000)));
            response.putHeader("retry-after-ms", Long.toString(millis));
        } else if (status == 429 || status >= 500) {
            // OpenAI's clients would retry these, and so bring a request that crashes workers to more of them.
            response.putHeader("x-should-retry", "false");
        }
        if (status == 401) {
            response.putHeader("www-authenticate", "Bearer");
        }
        Connections.discardUnreadBody(routing);
        return response.setStatusCode(status)
                .putHeader(HttpHeaders.CONTENT_TYPE, Json.CONTENT_TYPE)
                .end(Json.object(format.body(this)));
    }
}
