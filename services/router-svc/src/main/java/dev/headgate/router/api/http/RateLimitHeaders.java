package dev.headgate.router.api.http;

import dev.headgate.router.request.Quota;
import io.vertx.core.MultiMap;
import java.time.Duration;
import java.util.List;

/** OpenAI's {@code x-ratelimit-*} headers. */
public final class RateLimitHeaders {
    private RateLimitHeaders() {}

    public static void put(MultiMap headers, List<Quota> quotas) {
        for (Quota quota : quotas) {
            headers.set("x-ratelimit-limit-" + quota.unit(), Integer.toString(quota.limit()));
            headers.set("x-ratelimit-remaining-" + quota.unit(), Integer.toString(quota.remaining()));
            headers.set("x-ratelimit-reset-" + quota.unit(), text(quota.reset()));
        }
    }

    /** As in {@code 20ms}, {@code 2s} or {@code 6m0s}. It rounds up, so that a client that waits is not early. */
    static String text(Duration wait) {
        long millis = wait.plusNanos(999_999).toMillis();
        if (millis > 0 && millis < 1000) {
            return millis + "ms";
        }
        long seconds = Math.ceilDiv(millis, 1000);
        return (seconds >= 3600 ? seconds / 3600 + "h" : "")
                + (seconds >= 60 ? seconds / 60 % 60 + "m" : "")
                + seconds % 60 + "s";
    }
}
