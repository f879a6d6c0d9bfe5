package dev.headgate.router.explain.recording;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Obstacle;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The cluster at one moment, and what happened in the second before. It is stored as JSON, so a field may be added but
 * never changed.
 *
 * @param decodePoolUse the share of the decode workers' pages that requests hold
 * @param decodeSlotUse the same of {@code --max-running-requests}
 * @param decodeStreams on the busiest decode worker
 * @param down each worker that is or was out of service, and why
 */
public record Sample(
        long atMillis,
        Backlog backlog,
        double deadlineSeconds,
        double decodePoolUse,
        double decodeSlotUse,
        int decodeStreams,
        double longestTransferSeconds,
        double longestPreemptionSeconds,
        long preemptions,
        long handOverFailures,
        @Nullable String handOverFailure,
        Map<String, String> down,
        Tally ended,
        Condition condition,
        Setup setup,
        Speed speed) {
    /**
     * That of the model whose requests wait longest, as are the figures for decode. See {@link
     * dev.headgate.router.generation.QueueSnapshot}.
     *
     * @param obstacle the bottleneck, more exactly; null in a record of an earlier release
     * @param model null if there is none yet, or in a record of an earlier release
     * @param relayed whether other engines serve it
     */
    public record Backlog(
            double seconds,
            int requests,
            long tokens,
            double worstWaitSeconds,
            Diagnosis bottleneck,
            @Nullable Obstacle obstacle,
            @Nullable String model,
            boolean relayed) {
        public double severity() {
            return seconds + worstWaitSeconds;
        }
    }

    public Sample {
        requireNonNull(backlog);
        requireNonNull(ended);
        down = Map.copyOf(down);
        // A record of an earlier release has none of these.
        condition = requireNonNullElse(condition, Condition.of(down));
        setup = requireNonNullElse(setup, new Setup(deadlineSeconds, 0, 0, 0, 0, 0));
        speed = requireNonNullElse(speed, Speed.NONE);
    }

    Sample withPeaksOf(Sample earlier) {
        return new Sample(
                atMillis,
                earlier.backlog.severity() > backlog.severity() ? earlier.backlog : backlog,
                deadlineSeconds,
                Math.max(decodePoolUse, earlier.decodePoolUse),
                Math.max(decodeSlotUse, earlier.decodeSlotUse),
                Math.max(decodeStreams, earlier.decodeStreams),
                Math.max(longestTransferSeconds, earlier.longestTransferSeconds),
                Math.max(longestPreemptionSeconds, earlier.longestPreemptionSeconds),
                preemptions,
                handOverFailures,
                handOverFailure,
                down,
                ended,
                condition.withPeaksOf(earlier.condition),
                setup,
                speed);
    }
}
