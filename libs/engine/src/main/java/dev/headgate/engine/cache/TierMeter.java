package dev.headgate.engine.cache;

import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.TierUse;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/** What is measured of one tier. Any thread may use it. */
final class TierMeter {
    /** What is assumed counts as this many pages, so that a first load on a cold JVM does not condemn the tier. */
    private static final int ASSUMED_PAGES = 256;

    /** Measurements lose half their weight in this time. So a tier that was too slow to be used gets another try. */
    private static final long HALF_LIFE_NANOS = Duration.ofSeconds(15).toNanos();

    private static final long WARNING_INTERVAL_NANOS = Duration.ofMinutes(1).toNanos();

    final AtomicLong loadedTokens = new AtomicLong();
    final AtomicLong droppedBlocks = new AtomicLong();

    private final Tier tier;
    private final Background clock;
    private final double assumedBytes;
    private final double assumedSeconds;
    private final Consumer<String> warnings;
    private long quietUntilNanos;
    private double bytes;
    private double seconds;
    private long fadedNanos;

    TierMeter(Tier tier, long pageBytes, Background clock, Consumer<String> warnings) {
        this.warnings = warnings;
        this.quietUntilNanos = clock.nanoTime();
        this.tier = tier;
        this.clock = clock;
        this.assumedBytes = (double) ASSUMED_PAGES * pageBytes;
        this.assumedSeconds = assumedBytes
                / switch (tier) {
                    case DEVICE -> Double.POSITIVE_INFINITY;
                    case HOST -> 8e9;
                    case DISK -> 2e9;
                    case PEER -> 1e9;
                };
        this.fadedNanos = clock.nanoTime();
    }

    synchronized double secondsPerByte() {
        fade();
        return (assumedSeconds + seconds) / (assumedBytes + bytes);
    }

    /** Counts bytes that have been on their way since {@code startNanos}. */
    synchronized void moved(long movedBytes, long startNanos) {
        fade();
        bytes += movedBytes;
        seconds += (clock.nanoTime() - startNanos) / 1e9;
    }

    /** A load was given up, so the tier is at least this slow, whatever it was before. */
    synchronized void stalled(double secondsPerByte) {
        bytes = 0;
        seconds = secondsPerByte * assumedBytes;
        fadedNanos = clock.nanoTime();
    }

    synchronized void warn(String trouble) {
        long now = clock.nanoTime();
        if (now - quietUntilNanos >= 0) {
            quietUntilNanos = now + WARNING_INTERVAL_NANOS;
            warnings.accept(trouble);
        }
    }

    TierUse use(long usedBytes, long capacityBytes) {
        return new TierUse(tier, usedBytes, capacityBytes, secondsPerByte(), loadedTokens.get(), droppedBlocks.get());
    }

    private void fade() {
        long halvings = (clock.nanoTime() - fadedNanos) / HALF_LIFE_NANOS;
        fadedNanos += halvings * HALF_LIFE_NANOS;
        double weight = Math.pow(0.5, (double) halvings);
        bytes *= weight;
        seconds *= weight;
    }
}
