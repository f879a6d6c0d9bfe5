package dev.headgate.router.explain.recording;

import static java.util.Objects.requireNonNull;

import dev.headgate.router.generation.RequestProgress;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.RequestTrace;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What the recorder keeps of one request. It is stored as JSON, so a field may be added but never changed.
 *
 * @param ending as in the log; null while it is under way
 * @param result null likewise
 * @param model null if it ended before its body was read, or in a record of an earlier release
 */
public record Flight(
        String id,
        String tenant,
        long arrivedMillis,
        double seconds,
        @Nullable String ending,
        @Nullable Result result,
        Diagnosis cause,
        int promptTokens,
        int cachedTokens,
        int outputTokens,
        @Nullable Double predictedSeconds,
        @Nullable Double firstTokenSeconds,
        RequestTrace journey,
        @Nullable String model) {
    public enum Result {
        SERVED,
        REFUSED,
        ABANDONED,
        FAILED;

        public static Result of(EndReason ending) {
            return switch (ending) {
                case EndReason.Finished _ -> SERVED;
                case EndReason.Failed failed -> of(failed.cause());
            };
        }

        public static Result of(EndReason.Cause cause) {
            return switch (cause.httpStatus()) {
                case 429 -> REFUSED;
                case 499 -> ABANDONED;
                default -> FAILED;
            };
        }
    }

    public Flight {
        requireNonNull(id);
        requireNonNull(cause);
        requireNonNull(journey);
    }

    static Flight of(Outcome outcome, Diagnosis cause, long nowMillis) {
        return new Flight(
                outcome.requestId(),
                outcome.tenant(),
                nowMillis - outcome.total().toMillis(),
                outcome.total().toNanos() / 1e9,
                outcome.cause(),
                Result.of(outcome.reason()),
                cause,
                outcome.promptTokens(),
                outcome.cachedTokens(),
                outcome.outputTokens(),
                seconds(outcome.predicted()),
                seconds(outcome.firstToken()),
                outcome.trace(),
                outcome.model());
    }

    static Flight of(RequestProgress request, Diagnosis cause, long nowMillis) {
        return new Flight(
                request.requestId(),
                request.tenant(),
                nowMillis - request.age().toMillis(),
                request.age().toNanos() / 1e9,
                null,
                null,
                cause,
                request.promptTokens(),
                request.cachedTokens(),
                request.outputTokens(),
                null,
                null,
                request.trace(),
                request.model());
    }

    private static @Nullable Double seconds(@Nullable Duration duration) {
        return duration == null ? null : duration.toNanos() / 1e9;
    }
}
