package dev.headgate.router.explain;

import dev.headgate.router.request.Diagnosis;
import java.util.Comparator;
import java.util.List;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * A stretch of trouble with one cause.
 *
 * @param samples all from the first that shows it to the last
 * @param symptomOf the trouble that brought it about, if any did
 */
record Episode(
        Diagnosis cause, List<Sample> samples, @Nullable Episode symptomOf) {
    /** Sparse signs flicker, so trouble counts as over only after this long without one. */
    private static final long QUIET_MILLIS = 3_000;

    long fromMillis() {
        return samples.getFirst().atMillis();
    }

    long toMillis() {
        return samples.getLast().atMillis();
    }

    boolean ongoing(long nowMillis) {
        return nowMillis - toMillis() < QUIET_MILLIS;
    }

    Episode root() {
        return symptomOf == null ? this : symptomOf.root();
    }

    /** Of the cluster's requests, for a cause that makes them queue: past or predicted. */
    double longestWaitSeconds() {
        return Math.max(
                harm().longestWaitSeconds(),
                most(sample -> Math.max(sample.backlog().worstWaitSeconds(), sample.longestPreemptionSeconds())));
    }

    Tally.Harm harm() {
        return Tally.of(samples).harmBy(cause);
    }

    /** Seconds that show it, and requests that it harmed. */
    long weight() {
        return samples.stream().filter(sample -> sample.shows(cause)).count() + harm().total();
    }

    boolean overlaps(Episode other, long slackMillis) {
        return fromMillis() <= other.toMillis() + slackMillis && other.fromMillis() <= toMillis() + slackMillis;
    }

    Sample peak(ToDoubleFunction<Sample> value) {
        return samples.stream().max(Comparator.comparingDouble(value)).orElseThrow();
    }

    double most(ToDoubleFunction<Sample> value) {
        return value.applyAsDouble(peak(value));
    }
}
