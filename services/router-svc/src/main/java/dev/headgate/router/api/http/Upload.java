package dev.headgate.router.api.http;

import dev.headgate.router.request.EndReason;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.core.http.HttpVersion;
import io.vertx.ext.web.RoutingContext;
import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** Receives one request body, within the limits of size, shared memory and time. */
public final class Upload {
    private final Limits limits;
    private final BodyBudget.Lease lease;
    private final Promise<Void> outcome = Promise.promise();

    /** Null once it is handed over: the request's handlers keep this object for as long as the reply lasts. */
    private @Nullable Buffer body = Buffer.buffer();

    private Upload(Limits limits, BodyBudget.Lease lease) {
        this.limits = limits;
        this.lease = lease;
    }

    /** Always completes, and fails only with an {@link ApiError}. */
    public static Future<byte[]> receive(RoutingContext routing, Limits limits, BodyBudget.Lease lease) {
        return new Upload(limits, lease).start(routing);
    }

    private Future<byte[]> start(RoutingContext routing) {
        HttpServerRequest request = routing.request();
        String encoding = request.getHeader(HttpHeaders.CONTENT_ENCODING);
        if (encoding != null && !encoding.isBlank() && !encoding.equalsIgnoreCase("identity")) {
            return Future.failedFuture(ApiError.of(
                    415,
                    "unsupported_media_type",
                    "The body has 'Content-Encoding: " + Field.shorten(encoding) + "'; send it uncompressed."));
        }
        if (announcedBytes(request) > limits.maxBodyBytes()) {
            return Future.failedFuture(tooLarge());
        }
        if (!lease.tryGrow(BodyBudget.OVERHEAD_BYTES)) {
            return Future.failedFuture(busy());
        }
        if (request.isEnded()) {
            return Future.succeededFuture(new byte[0]);
        }
        long timer = routing.vertx().setTimer(limits.uploadTimeout().toMillis(), _ -> outcome.tryFail(timedOut()));
        Future<byte[]> received = outcome.future().transform(result -> {
            routing.vertx().cancelTimer(timer);
            Buffer whole = body;
            body = null;
            return result.succeeded() && whole != null
                    ? Future.succeededFuture(whole.getBytes())
                    : Future.failedFuture(result.cause());
        });
        routing.addEndHandler(_ -> brokeOff());
        request.exceptionHandler(_ -> brokeOff())
                .endHandler(_ -> outcome.tryComplete())
                .handler(this::append);
        if (Connections.expectsContinue(request) && request.version() != HttpVersion.HTTP_1_0) {
            routing.response().writeContinue();
        }
        request.resume();
        return received;
    }

    private void append(Buffer chunk) {
        if (body == null) {
            return;
        }
        if ((long) body.length() + chunk.length() > limits.maxBodyBytes()) {
            outcome.tryFail(tooLarge());
        } else if (lease.tryGrow(chunk.length())) {
            body.appendBuffer(chunk);
        } else {
            outcome.tryFail(busy());
        }
    }

    private void brokeOff() {
        if (body != null) {
            outcome.tryFail(ApiError.of(400, EndReason.Cause.CLIENT_LEFT.code(), "The request body broke off."));
        }
    }

    private static long announcedBytes(HttpServerRequest request) {
        String length = request.getHeader(HttpHeaders.CONTENT_LENGTH);
        try {
            return length == null ? 0 : Long.parseLong(length);
        } catch (NumberFormatException _) {
            return 0; // The bytes are counted anyway.
        }
    }

    private ApiError tooLarge() {
        return ApiError.of(
                413, "request_too_large", "The request body is over the limit of " + limits.maxBodyBytes() + " bytes.");
    }

    private ApiError timedOut() {
        return ApiError.of(
                408,
                "upload_timeout",
                "The request body did not arrive within "
                        + limits.uploadTimeout().toMillis() + " ms.");
    }

    private static ApiError busy() {
        return ApiError.of(new EndReason.Failed(
                EndReason.Cause.INTAKE_FULL,
                "Too many prompts are arriving or waiting to be tokenized.",
                Duration.ofMillis(ThreadLocalRandom.current().nextInt(500, 1000))));
    }
}
