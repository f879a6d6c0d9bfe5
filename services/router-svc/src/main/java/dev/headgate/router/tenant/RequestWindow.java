package dev.headgate.router.tenant;

import dev.headgate.launch.Rate;
import dev.headgate.router.request.Quota;
import java.time.Duration;
import java.util.function.LongSupplier;

/**
 * Counts requests in fixed windows, each of which opens with its first request. Fault Tolerance's rate limit can
 * neither say what is left nor take a new rate.
 */
final class RequestWindow {
    private final LongSupplier nanoClock;
    private Rate rate;
    private long openedNanos;
    private int counted;

    RequestWindow(Rate rate, LongSupplier nanoClock) {
        this.rate = rate;
        this.nanoClock = nanoClock;
    }

    /** The open window keeps its start and its count. */
    void change(Rate newRate) {
        closeIfOver();
        rate = newRate;
    }

    /** Counts a request and returns zero, or else returns the time until the next window. */
    Duration tryCount() {
        Duration left = closeIfOver();
        if (counted >= rate.count()) {
            return left;
        }
        if (counted++ == 0) {
            openedNanos = nanoClock.getAsLong();
        }
        return Duration.ZERO;
    }

    Quota quota() {
        Duration left = closeIfOver();
        return new Quota("requests", rate.count(), Math.max(0, rate.count() - counted), left);
    }

    /** Returns how long the window stays open. */
    private Duration closeIfOver() {
        Duration left = rate.period().minusNanos(nanoClock.getAsLong() - openedNanos);
        if (!left.isPositive()) {
            counted = 0;
        }
        return counted == 0 ? Duration.ZERO : left;
    }
}
