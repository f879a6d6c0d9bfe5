package dev.headgate.router.request;

import java.time.Duration;

/** Forecasts are sums of seconds; clocks and timers are not. */
public final class Seconds {
    private Seconds() {}

    public static double of(Duration duration) {
        return duration.toSeconds() + duration.toNanosPart() / 1e9;
    }

    public static double between(long fromNanos, long toNanos) {
        return (toNanos - fromNanos) / 1e9;
    }

    public static Duration toDuration(double seconds) {
        return Duration.ofNanos((long) (seconds * 1e9));
    }
}
