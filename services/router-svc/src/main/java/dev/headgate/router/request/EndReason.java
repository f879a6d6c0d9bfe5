package dev.headgate.router.request;

import dev.headgate.protocol.message.FinishReason;
import java.time.Duration;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** How a request ended. */
public sealed interface EndReason {
    Failed NO_WORKER = new Failed(Cause.NO_WORKER, "No decode worker is ready.", Duration.ofSeconds(1));
    Failed SHUTTING_DOWN = new Failed(Cause.SHUTTING_DOWN, "The server is shutting down.", Duration.ofSeconds(1));

    record Finished(FinishReason reason) implements EndReason {}

    /** @param retryAfter when a new try is likely to be served; null if none is */
    record Failed(Cause cause, String message, @Nullable Duration retryAfter) implements EndReason {}

    /** Why a request did not finish, with the status that says so if no byte has been sent yet. */
    enum Cause {
        CLIENT_LEFT(499),
        CLIENT_STALLED(499),
        /** On arrival, the work ahead of it was too much for its deadline. */
        OVERLOADED(429),
        /** It was admitted, and then its deadline went out of reach. */
        DEADLINE_MISSED(429),
        /** Its own prefill takes longer than its deadline. */
        DEADLINE_UNREACHABLE(429),
        QUEUE_FULL(429),
        /** Too many bodies are arriving or waiting to be tokenized. */
        INTAKE_FULL(429),
        TENANT_CONCURRENCY(429),
        TENANT_REQUEST_RATE(429),
        TENANT_TOKEN_RATE(429),
        UNENFORCEABLE_SCHEMA(400),
        /** Another engine found fault with the request. The client gets that engine's own answer. */
        REJECTED_BY_ENGINE(400),
        SHUTTING_DOWN(503),
        NO_WORKER(503),
        ATTEMPTS_EXHAUSTED(503),
        /** Its worker was lost in mid-reply, and no other can safely continue it. */
        STREAM_BROKEN(502),
        REJECTED_BY_WORKER(500);

        private final int httpStatus;

        Cause(int httpStatus) {
            this.httpStatus = httpStatus;
        }

        public int httpStatus() {
            return httpStatus;
        }

        /** The spelling in error bodies, logs and metrics. */
        public String code() {
            return name().toLowerCase(Locale.ROOT);
        }
    }
}
