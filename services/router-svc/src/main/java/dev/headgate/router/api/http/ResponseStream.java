package dev.headgate.router.api.http;

import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpServerResponse;
import io.vertx.ext.web.RoutingContext;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletionException;
import java.util.function.Function;
import org.jboss.logging.Logger;

/**
 * Writes one response. Generation cannot pause for a slow reader, so what the client does not take is buffered, and a
 * client that falls too far behind or stays behind too long is dropped.
 */
public final class ResponseStream {
    private static final Logger LOG = Logger.getLogger(ResponseStream.class);
    private static final long NO_TIMER = -1;

    private final RoutingContext routing;
    private final HttpServerResponse response;
    private final Limits limits;
    private final ErrorFormat errors;
    private final Runnable onStall;
    private final Promise<Void> done = Promise.promise();
    private Function<ApiError, Optional<Buffer>> failureEvents = _ -> Optional.empty();
    private boolean streaming;
    private boolean ending;
    private boolean dropped;
    private long unreadBytes;
    private long unreadTimer = NO_TIMER;

    public ResponseStream(RoutingContext routing, Limits limits, ErrorFormat errors, Runnable onStall) {
        this.routing = routing;
        this.response = routing.response();
        this.limits = limits;
        this.errors = errors;
        this.onStall = onStall;
        routing.addEndHandler(_ -> {
            if (!ending) {
                finish();
            }
        });
    }

    /** Succeeds once the last byte is written, or never will be. */
    public Future<Void> done() {
        return done.future();
    }

    /** For an API in which the end of a failed stream depends on what came before. Call before the first event. */
    public void failStreamWith(Function<ApiError, Optional<Buffer>> events) {
        failureEvents = events;
    }

    public void startStream() {
        if (streaming || !isOpen()) {
            return;
        }
        streaming = true;
        response.setChunked(true)
                .putHeader(HttpHeaders.CONTENT_TYPE, "text/event-stream; charset=utf-8")
                .putHeader(HttpHeaders.CACHE_CONTROL, "no-cache")
                .putHeader("x-accel-buffering", "no") // Or nginx holds the events back.
                .drainHandler(_ -> caughtUp());
    }

    public void writeEvent(Buffer event) {
        startStream();
        if (!isOpen() || event.length() == 0) {
            return;
        }
        if (response.writeQueueFull()) {
            unreadBytes += event.length();
            if (unreadBytes > limits.unreadBytes()) {
                drop();
                return;
            }
            startTimer();
        }
        response.write(event);
    }

    /** Ends a stream with its last events, or else sends a whole JSON reply. */
    public void end(Buffer last) {
        if (!isOpen()) {
            return;
        }
        if (streaming) {
            response.drainHandler(null);
        } else {
            response.putHeader(HttpHeaders.CONTENT_TYPE, Json.CONTENT_TYPE);
        }
        ending = true;
        finishAfter(response.end(last));
    }

    /** Sends another server's JSON error as it is. False if the reply has begun, and it is too late for that. */
    public boolean refuseWith(int status, Buffer json) {
        if (!streaming && isOpen()) {
            response.setStatusCode(status).putHeader("x-should-retry", "false");
            end(json);
        }
        return !streaming;
    }

    /** Anything but an {@link ApiError} or a cancellation is a bug, and is logged. */
    public void fail(Throwable failure) {
        switch (failure) {
            case CompletionException wrapper when wrapper.getCause() != null -> fail(wrapper.getCause());
            case CancellationException _ -> {}
            case ApiError error -> send(error);
            default -> {
                LOG.errorf(failure, "request %s failed in the router", RequestId.of(response));
                send(ApiError.of(500, "internal_error", "The server failed on this request; see its log."));
            }
        }
    }

    /** A stream that fails gets no closing event: a client that overlooks the error must not think it complete. */
    private void send(ApiError error) {
        if (streaming) {
            end(failureEvents.apply(error).orElseGet(() -> errors.event(error)));
        } else if (isOpen()) {
            ending = true;
            finishAfter(error.send(routing, errors));
        }
    }

    private void finishAfter(Future<Void> sent) {
        startTimer();
        sent.onComplete(_ -> finish());
    }

    private void finish() {
        caughtUp();
        done.tryComplete();
    }

    private boolean isOpen() {
        return !dropped && !response.closed() && !response.ended();
    }

    private void startTimer() {
        if (unreadTimer == NO_TIMER) {
            unreadTimer = routing.vertx().setTimer(limits.unreadTimeout().toMillis(), _ -> drop());
        }
    }

    private void caughtUp() {
        unreadBytes = 0;
        if (unreadTimer != NO_TIMER) {
            routing.vertx().cancelTimer(unreadTimer);
            unreadTimer = NO_TIMER;
        }
    }

    private void drop() {
        finish();
        if (!response.closed()) {
            dropped = true;
            onStall.run();
            Connections.drop(routing.request());
        }
    }
}
