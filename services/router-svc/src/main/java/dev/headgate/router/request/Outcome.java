package dev.headgate.router.request;

import dev.headgate.protocol.message.FinishReason;
import java.time.Duration;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * The record of one ended request, for its log line and the metrics. The counts add up its prompts and choices.
 *
 * @param computedTokens prompt tokens computed for it, which were wasted if it got no token
 * @param attempts one, and one more for each time that a choice moved; none if it never left the queue
 * @param predicted its time to first token as forecast on arrival; null if it was refused without a forecast
 * @param wouldRefuse whether admission, which only observes, would have refused it
 * @param firstToken null if it never got one, or another engine sent its reply whole
 * @param model null if it ended before its body was read
 */
public record Outcome(
        String requestId,
        String tenant,
        EndReason reason,
        Stage stage,
        int promptTokens,
        int cachedTokens,
        int computedTokens,
        int outputTokens,
        int attempts,
        @Nullable Duration predicted,
        boolean wouldRefuse,
        @Nullable Duration firstToken,
        Duration total,
        RequestTrace trace,
        @Nullable String model) {

    /** Where a request was when it ended. */
    public enum Stage {
        ARRIVAL,
        QUEUED,
        /** On a decode worker, with its prompt not yet begun. */
        RESERVED,
        /** Its prompt is being computed and its pages read. */
        PREFILL,
        DECODE
    }

    /** For a request that was refused before it reached the dispatcher. */
    public static Outcome refused(
            String requestId, Tenant tenant, EndReason.Failed refusal, int promptTokens, @Nullable String model) {
        return new Outcome(
                requestId,
                tenant.name(),
                refusal,
                Stage.ARRIVAL,
                promptTokens,
                0,
                0,
                0,
                0,
                null,
                false,
                null,
                Duration.ZERO,
                RequestTrace.NONE,
                model);
    }

    /** Whether the work on its prompt was of use to its client. */
    public boolean gotOutput() {
        return firstToken != null || reason instanceof EndReason.Finished;
    }

    public String cause() {
        return switch (reason) {
            case EndReason.Finished(FinishReason finish) -> finish.name().toLowerCase(Locale.ROOT);
            case EndReason.Failed failed -> failed.cause().code();
        };
    }
}
