package dev.headgate.router.dispatch;

import dev.headgate.protocol.message.FinishReason;
import java.time.Duration;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * The record of one ended request, for its log line and the metrics.
 *
 * @param computedTokens prompt tokens computed for it, which were wasted if it got no token
 * @param predicted its time to first token as forecast on arrival; null if it was refused without a forecast
 * @param wouldRefuse whether admission, which only observes, would have refused it
 * @param firstToken null if it never got one
 */
public record Outcome(
        String requestId,
        String tenant,
        Ending ending,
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
        Journey journey) {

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
    public static Outcome refused(String requestId, Tenant tenant, Ending.Failed refusal, int promptTokens) {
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
                Journey.NONE);
    }

    public String cause() {
        return switch (ending) {
            case Ending.Finished(FinishReason reason) -> reason.name().toLowerCase(Locale.ROOT);
            case Ending.Failed failed -> failed.cause().code();
        };
    }
}
