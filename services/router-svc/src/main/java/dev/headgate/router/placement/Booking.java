package dev.headgate.router.placement;

import dev.headgate.protocol.message.Cost;
import dev.headgate.protocol.message.Progress;
import dev.headgate.router.request.Seconds;
import java.time.Duration;
import java.util.OptionalLong;

/** A job's entry in the {@link Ledger}: where it runs, and how much of its prompt is left as far as the router has heard. */
public final class Booking {
    /** Long enough for the worker's report to carry the cost of this prompt's own first chunk. */
    private static final Duration CALIBRATION_DELAY = Duration.ofSeconds(1);

    private final Job job;
    private final Placement placement;
    private final int promptTokens;
    private int computedTokens;
    private OptionalLong progressNanos = OptionalLong.empty();
    private OptionalLong firstChunkNanos = OptionalLong.empty();
    private boolean reported;

    public Booking(Job job, Placement placement) {
        this.job = job;
        this.placement = placement;
        this.promptTokens = job.knownTokens();
        this.computedTokens = placement.reuse().tokens();
    }

    public Job job() {
        return job;
    }

    public Placement placement() {
        return placement;
    }

    /** Whether the worker has begun on it. */
    public boolean begun() {
        return progressNanos.isPresent();
    }

    /** Returns how many more tokens of its prompt have been computed, rather than found cached. */
    public int advance(Progress latest, long nowNanos) {
        int before = Math.max(latest.cachedTokens(), begun() ? computedTokens : 0);
        int fresh = hasToken() ? 0 : Math.max(0, latest.computedTokens() - before);
        if (fresh > 0 && firstChunkNanos.isEmpty()) {
            firstChunkNanos = OptionalLong.of(nowNanos);
        }
        computedTokens = latest.computedTokens();
        progressNanos = OptionalLong.of(nowNanos);
        return fresh;
    }

    public int pendingTokens() {
        return hasToken() ? 0 : promptTokens - computedTokens;
    }

    public double pendingSeconds() {
        return cost().prefillSeconds(promptTokens - pendingTokens(), promptTokens);
    }

    /** What is left after the chunk that may be running. */
    public double secondsAfterNextChunk() {
        return cost().prefillSeconds(promptTokens - Math.max(0, pendingTokens() - cost().chunkTokens()), promptTokens);
    }

    /** Whether its worker's cost has been measured on this very prompt. */
    public boolean calibrated(long nowNanos) {
        return firstChunkNanos.isPresent() && nowNanos - firstChunkNanos.getAsLong() > CALIBRATION_DELAY.toNanos();
    }

    /** How much of its next chunk is likely to be done, going by the time since the last. */
    double secondsIntoChunk(long nowNanos) {
        double since = Seconds.between(progressNanos.orElse(nowNanos), nowNanos);
        return Math.min(since, pendingSeconds() - secondsAfterNextChunk());
    }

    /** Whether the decode worker's last report counted its pages. */
    public boolean reported() {
        return reported;
    }

    void onDecodeReport() {
        reported = begun();
    }

    private boolean hasToken() {
        return job.knownTokens() > promptTokens;
    }

    private Cost cost() {
        return placement.promptWorker().cost();
    }
}
