package dev.headgate.router.explain.report;

import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.explain.recording.Tally;
import dev.headgate.router.request.Diagnosis;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A stretch of trouble with one cause.
 *
 * @param samples all from the first that shows it to the last
 * @param symptomOf the trouble that brought it about, if any did
 */
record Episode(
        Diagnosis cause, List<Sample> samples, @Nullable Episode symptomOf) {
    /** Sparse signs flicker, so such trouble counts as over only after this long without one. */
    private static final long QUIET_MILLIS = 3_000;

    long fromMillis() {
        return samples.getFirst().atMillis();
    }

    long toMillis() {
        return samples.getLast().atMillis();
    }

    boolean ongoing(long nowMillis) {
        boolean isState = cause.compareTo(Diagnosis.NOT_SERVING) <= 0;
        return nowMillis - toMillis() < (isState ? 1 : QUIET_MILLIS);
    }

    Episode root() {
        return symptomOf == null ? this : symptomOf.root();
    }

    boolean isSameAs(Episode other) {
        return cause == other.cause && fromMillis() == other.fromMillis();
    }

    /** To its cause's account. For timeouts, that is every client which left with no wait. */
    Tally.Harm harm() {
        return harm(Tally.of(samples), cause);
    }

    static Tally.Harm harm(Tally ended, Diagnosis cause) {
        return cause == Diagnosis.CLIENT_TIMEOUTS
                ? ended.harmBy(cause).plus(ended.harmBy(Diagnosis.CANCELLED))
                : ended.harmBy(cause);
    }

    /** Seconds that show it, and requests that it harmed. */
    long weight() {
        return samples.stream().filter(sample -> Signs.show(sample, cause)).count() + harm().total();
    }

    boolean overlaps(Episode other, long slackMillis) {
        return fromMillis() <= other.toMillis() + slackMillis && other.fromMillis() <= toMillis() + slackMillis;
    }
}
