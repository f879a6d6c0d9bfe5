package dev.headgate.router.workers.engine;

import dev.headgate.protocol.net.Loop;
import dev.headgate.router.request.Seconds;
import java.time.Duration;

/** How many requests are on an engine, summed over time. */
final class Occupancy {
    private static final Duration PEAK_MEMORY = Duration.ofSeconds(30);

    /** From some moment until now. */
    final class Span {
        private final long fromNanos = loop.nanoTime();
        private final double fromRequestSeconds = requestSeconds();
        private final int firstRequests = requests;

        double seconds() {
            return Math.max(1e-6, Seconds.between(fromNanos, loop.nanoTime()));
        }

        double meanRequests() {
            return Math.max(1, (requestSeconds() - fromRequestSeconds) / seconds());
        }

        /** Those that came later may only have waited behind it, so they do not count. */
        double company() {
            return Math.min(firstRequests, meanRequests());
        }
    }

    private final Loop loop;
    private int requests;
    private double pastRequestSeconds;
    private long changedNanos;
    private int peak;
    private long peakNanos;

    Occupancy(Loop loop) {
        this.loop = loop;
    }

    int requests() {
        return requests;
    }

    int recentPeak() {
        return peak;
    }

    Span enter(int count) {
        leave(-count);
        if (requests >= peak || loop.nanoTime() - peakNanos > PEAK_MEMORY.toNanos()) {
            peak = requests;
            peakNanos = loop.nanoTime();
        }
        return new Span();
    }

    void leave(int count) {
        pastRequestSeconds = requestSeconds();
        changedNanos = loop.nanoTime();
        requests -= count;
    }

    private double requestSeconds() {
        return pastRequestSeconds + requests * Seconds.between(changedNanos, loop.nanoTime());
    }
}
