package dev.headgate.router.dispatch;

import java.util.EnumMap;
import java.util.Map;

/** For how long the head of the queue has been held up by each thing. */
final class Holds {
    private final Map<Diagnosis, Double> seconds = new EnumMap<>(Diagnosis.class);
    private Diagnosis current = Diagnosis.HEALTHY;
    private long sinceNanos;

    void set(Diagnosis hold, long nowNanos) {
        if (current != Diagnosis.HEALTHY) {
            seconds.merge(current, Seconds.between(sinceNanos, nowNanos), Double::sum);
        }
        current = hold;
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
            for (Map.Entry<Diagnosis, Double> hold : seconds.entrySet()) {
                double added = hold.getValue() - earlier.seconds.getOrDefault(hold.getKey(), 0.0);
                if (added > longest) {
                    most = hold.getKey();
                    longest = added;
                }
            }
            return most;
        }
    }
}
