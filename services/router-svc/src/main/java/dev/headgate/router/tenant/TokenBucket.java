package dev.headgate.router.tenant;

import dev.headgate.launch.Rate;
import dev.headgate.router.request.Quota;
import java.time.Duration;
import java.util.function.LongSupplier;

/**
 * Holds one period's tokens, and may go into debt: output is never cut short, and a prompt larger than the bucket gets
 * in when it is full. Later requests wait for the debt, so the rate holds over time.
 */
final class TokenBucket {
    private double capacity;
    private double nanosPerToken;
    private final LongSupplier nanoClock;
    private double level;
    private long filledNanos;

    TokenBucket(Rate rate, LongSupplier nanoClock) {
        this.capacity = rate.count();
        this.nanosPerToken = rate.period().toNanos() / capacity;
        this.nanoClock = nanoClock;
        this.level = capacity;
        this.filledNanos = nanoClock.getAsLong();
    }

    /** What has been used stays used, but a smaller bucket is at worst empty: it adds no debt. */
    void change(Rate rate) {
        fill();
        level = Math.max(level + rate.count() - capacity, Math.min(0, level));
        capacity = rate.count();
        nanosPerToken = rate.period().toNanos() / capacity;
    }

    Quota quota() {
        fill();
        Duration untilFull = Duration.ofNanos((long) ((capacity - level) * nanosPerToken));
        return new Quota("tokens", (int) capacity, (int) Math.max(0, level), untilFull);
    }

    /** Takes the tokens and returns zero, or else returns how long they are in coming. */
    Duration tryTake(int tokens) {
        fill();
        double missing = Math.min(tokens, capacity) - level;
        if (missing > 0) {
            return Duration.ofNanos((long) Math.ceil(missing * nanosPerToken));
        }
        level -= tokens;
        return Duration.ZERO;
    }

    void take(int tokens) {
        fill();
        level -= tokens;
    }

    void refund(int tokens) {
        level = Math.min(capacity, level + tokens);
    }

    private void fill() {
        long nowNanos = nanoClock.getAsLong();
        level = Math.min(capacity, level + (nowNanos - filledNanos) / nanosPerToken);
        filledNanos = nowNanos;
    }
}
