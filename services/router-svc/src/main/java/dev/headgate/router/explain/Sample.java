package dev.headgate.router.explain;

import static java.util.Objects.requireNonNull;

import dev.headgate.router.request.Diagnosis;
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
        Tally ended) {
    /**
     * That of the model whose requests wait longest, as are the figures for decode. See {@link
     * dev.headgate.router.generation.QueueSnapshot}.
     *
     * @param model null if there is none yet, or in a record of an earlier release
     * @param relayed whether other engines serve it
     */
    public record Backlog(
            double seconds,
            int requests,
            long tokens,
            double worstWaitSeconds,
            Diagnosis bottleneck,
            @Nullable String model,
            boolean relayed) {
        double severity() {
            return seconds + worstWaitSeconds;
        }
    }

    /** Of the deadline. A prompt that waits longer for prefill is a sign of overload, though it may still be served. */
    private static final double WORRYING_SHARE = 0.5;

    private static final double MOST_TOLERATED_WAIT_SECONDS = 10;
    private static final double STALLED_TRANSFER_SECONDS = 2;

    public Sample {
        requireNonNull(backlog);
        requireNonNull(ended);
        down = Map.copyOf(down);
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
                ended);
    }

    /** Whether this second shows signs of a cause. {@link Episodes} decides whether they amount to anything. */
    boolean shows(Diagnosis cause) {
        return proves(cause)
                || (cause.compareTo(Diagnosis.TRANSFER_STALLED) > 0
                        && ended.harmBy(cause).abandoned() > 0);
    }

    /** Whether it shows more than that clients left, which they also do for reasons of their own. */
    boolean proves(Diagnosis cause) {
        Tally.Harm harm = ended.harmBy(cause);
        boolean harmed = harm.refused() + harm.failed() > 0;
        double wait = backlog.bottleneck() == cause ? backlog.worstWaitSeconds() : 0;
        return switch (cause) {
            case WORKER_DOWN -> harm.failed() > 0 || !down.isEmpty();
            case TRANSFER_STALLED -> handOverFailures > 0 || longestTransferSeconds >= STALLED_TRANSFER_SECONDS;
            case DECODE_KV_EXHAUSTED ->
                harmed || preemptions > 0 || Math.max(wait, longestPreemptionSeconds) >= Blame.SLOW_SECONDS;
            case PREFILL_BACKLOG ->
                harmed || wait >= Math.min(MOST_TOLERATED_WAIT_SECONDS, WORRYING_SHARE * deadlineSeconds);
            case TENANT_LIMITED, CLIENT_TIMEOUTS -> harmed;
            case HEALTHY -> false;
        };
    }
}
