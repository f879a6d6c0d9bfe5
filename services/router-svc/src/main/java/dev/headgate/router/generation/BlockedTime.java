package dev.headgate.router.generation;

import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Seconds;
import java.util.EnumMap;
import java.util.Map;

/** For how long the head of the queue has been held up by each thing. */
final class BlockedTime {
    private final Map<Diagnosis, Double> seconds = new EnumMap<>(Diagnosis.class);
    private Diagnosis current = Diagnosis.HEALTHY;
    private long sinceNanos;

    void set(Diagnosis cause, long nowNanos) {
        if (current != Diagnosis.HEALTHY) {
            seconds.merge(current, Seconds.between(sinceNanos, nowNanos), Double::sum);
        }
        current = cause;
        sinceNanos = nowNanos;
    }

    Reading read(long nowNanos) {
        set(current, nowNanos);
        return new Reading(new EnumMap<>(seconds));
    }

    record Reading(Map<Diagnosis, Double> seconds) {
        /** What held it up for longest since an earlier reading. */
        Diagnosis mostSince(Reading earlier) {
            Diagnosis most = Diagnosis.PREFILL_BACKLOG;
            double longest = 0;
            for (Map.Entry<Diagnosis, Double> cause : seconds.entrySet()) {
                double added = cause.getValue() - earlier.seconds.getOrDefault(cause.getKey(), 0.0);
                if (added > longest) {
                    most = cause.getKey();
                    longest = added;
                }
            }
            return most;
        }
    }
}
