package dev.headgate.router.workers;

import java.time.Duration;

/**
 * Keeps work from a worker that reports itself well but keeps failing. While open it lets one attempt through in each
 * period, and one success closes it.
 */
final class Breaker {
    private static final int FAILURES_TO_OPEN = 5;
    private static final Duration FIRST_PERIOD = Duration.ofSeconds(1);
    private static final int MAX_DOUBLINGS = 3;

    private int failures;
    private int trials;
    private long nextTrialNanos;

    boolean open() {
        return failures >= FAILURES_TO_OPEN;
    }

    boolean permits(long nowNanos) {
        return !open() || nowNanos - nextTrialNanos >= 0;
    }

    void attempted(long nowNanos) {
        if (open()) {
            trials = Math.min(trials + 1, MAX_DOUBLINGS);
            nextTrialNanos = nowNanos + (FIRST_PERIOD.toNanos() << trials);
        }
    }

    /** True if this failure opens it. */
    boolean failed(long nowNanos) {
        if (open()) {
            return false;
        }
        failures++;
        nextTrialNanos = nowNanos + FIRST_PERIOD.toNanos();
        return open();
    }

    void reset() {
        failures = 0;
        trials = 0;
    }
}
