package dev.headgate.cli.bench.overload;

import java.util.OptionalLong;

/** One HTTP request as its client saw it. */
record Attempt(long sentNanos, OptionalLong firstTokenNanos, long endedNanos, Outcome outcome) {
    sealed interface Outcome {}

    record Served(int cachedTokens) implements Outcome {}

    /**
     * A 429 or a 503.
     *
     * @param reason the status, and the error's code if it has one
     */
    record Refused(String reason, String message, RetryAdvice advice) implements Outcome {}

    /** No token came within the client's patience. */
    record TimedOut() implements Outcome {}

    /** The client hung up, as it had planned to. */
    record Aborted() implements Outcome {}

    record Failed(String message, RetryAdvice advice) implements Outcome {}

    double seconds() {
        return Seconds.between(sentNanos, endedNanos);
    }

    RetryAdvice advice() {
        return switch (outcome) {
            case Refused refused -> refused.advice();
            case Failed failed -> failed.advice();
            case TimedOut _ -> RetryAdvice.BACK_OFF;
            case Served _, Aborted _ -> RetryAdvice.NEVER;
        };
    }
}
