package dev.headgate.router.generation;

import dev.headgate.router.request.Obstacle;
import dev.headgate.router.request.Seconds;
import java.util.EnumMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** For how long the head of the queue has been held up by each thing. */
final class BlockedTime {
    private final Map<Obstacle, Double> seconds = new EnumMap<>(Obstacle.class);
    private @Nullable Obstacle current;
    private long sinceNanos;

    /** @param obstacle null while the queue is empty */
    void set(@Nullable Obstacle obstacle, long nowNanos) {
        if (current != null) {
            seconds.merge(current, Seconds.between(sinceNanos, nowNanos), Double::sum);
        }
        current = obstacle;
        sinceNanos = nowNanos;
    }

    Reading read(long nowNanos) {
        set(current, nowNanos);
        return new Reading(new EnumMap<>(seconds));
    }

    record Reading(Map<Obstacle, Double> seconds) {
        /** What held it up for longest since an earlier reading, if anything did. A stuck worker is found late, so it outweighs all. */
        @Nullable
        Obstacle mostSince(Reading earlier) {
            Obstacle most = null;
            double longest = 0;
            for (Map.Entry<Obstacle, Double> obstacle : seconds.entrySet()) {
                double added = obstacle.getValue() - earlier.seconds.getOrDefault(obstacle.getKey(), 0.0);
                if (added > 0 && obstacle.getKey() == Obstacle.STUCK_WORKER) {
                    return Obstacle.STUCK_WORKER;
                }
                if (added > longest) {
                    most = obstacle.getKey();
                    longest = added;
                }
            }
            return most;
        }
    }
}
