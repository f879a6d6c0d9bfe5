package dev.headgate.router.explain.report;

import dev.headgate.router.request.RequestTrace;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;

/** Numbers and times as the explanations say them. */
final class Words {
    private static final DateTimeFormatter CLOCK =
            DateTimeFormatter.ofPattern("HH:mm:ss 'UTC'", Locale.ROOT).withZone(ZoneOffset.UTC);

    private Words() {}

    static String time(long millis) {
        return CLOCK.format(Instant.ofEpochMilli(millis));
    }

    static String seconds(double seconds) {
        if (seconds >= 300) {
            return number(Math.round(seconds / 60)) + " min";
        }
        return seconds < 0.9995
                ? Math.round(1000 * seconds) + " ms"
                : String.format(Locale.ROOT, seconds < 100 ? "%.1f s" : "%.0f s", seconds);
    }

    static String number(long value) {
        return String.format(Locale.ROOT, "%,d", value);
    }

    static String count(long value, String noun) {
        return number(value) + " " + noun + (value == 1 ? "" : "s");
    }

    static String fullness(double share) {
        return share < 0.01 ? "under 1% full" : "at most " + percent(share) + " full";
    }

    static String span(long fromMillis, long toMillis) {
        return time(fromMillis).equals(time(toMillis))
                ? "at " + time(toMillis)
                : "from " + time(fromMillis) + " to " + time(toMillis);
    }

    /** As in "1.4 s waiting for its prefill to begin on http://w:1". */
    static String stay(RequestTrace.Step step) {
        String doing = switch (step.stage()) {
            case INTAKE -> "being uploaded and tokenized";
            case QUEUED -> "in the router's queue";
            case DECODE_WAIT -> "waiting to be taken up";
            case PREFILL_WAIT -> "waiting for its prefill to begin";
            case PREFILL -> "in prefill";
            case TRANSFER -> "waiting for its KV pages";
            case DECODE -> "generating";
            case PREEMPTED -> "preempted";
        };
        return seconds(step.seconds()) + " " + doing + (step.worker() == null ? "" : " on " + step.worker());
    }

    static String percent(double share) {
        return Math.round(100 * share) + "%";
    }
}
