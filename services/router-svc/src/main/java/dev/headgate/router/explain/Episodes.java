package dev.headgate.router.explain;

import dev.headgate.router.request.Diagnosis;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Finds the troubles in a run of samples, and tells causes from symptoms. */
final class Episodes {
    /** Signs no further apart than this are one episode. */
    private static final long GAP_MILLIS = 10_000;

    private static final long TIMEOUTS_GAP_MILLIS = 60_000;

    /** A client that leaves is ordinary. It takes this many, and this share of all endings, to be trouble. */
    private static final int LEAST_TIMEOUTS = 3;

    private static final double LEAST_TIMEOUT_SHARE = 0.2;

    /** The seconds on either side in which a wave of timeouts is looked for, amid ordinary hang-ups. */
    private static final int WAVE_SAMPLES = 15;

    /** Trouble on the clients' side that is over does not hide an incident that was this many times its size. */
    private static final int OVERSHADOWING_RATIO = 5;

    /** A hung worker's streams break up to this long before or after it is declared down. */
    private static final long DETECTION_MILLIS = 5_000;

    /** A queue that begins to grow this soon after a fault does is put down to the fault. */
    private static final long AFTERMATH_MILLIS = 60_000;

    /** Troubles whose last signs are this close are judged by their rank instead. */
    private static final long SAME_TIME_MILLIS = 1_500;

    private Episodes() {}

    /** In the order in which they began. */
    static List<Episode> in(List<Sample> samples) {
        List<Episode> found = Stream.of(Diagnosis.values())
                .flatMap(cause -> stretches(cause, samples, i -> samples.get(i).shows(cause)).stream())
                .flatMap(Episodes::unlessOrdinary)
                .toList();
        List<Episode> episodes = new ArrayList<>();
        // A possible root ranks before its symptoms, so it is in the list by then.
        for (Episode episode : found) {
            if (found.stream().noneMatch(other -> outweighs(other, episode))) {
                Episode root = episodes.stream()
                        .filter(other -> explains(other, episode))
                        .findFirst()
                        .orElse(null);
                episodes.add(new Episode(episode.cause(), episode.samples(), root));
            }
        }
        episodes.sort(Comparator.comparingLong(Episode::fromMillis));
        return episodes;
    }

    /** The root of the latest trouble. */
    static Optional<Episode> foremost(List<Episode> all, long nowMillis) {
        long heaviest = all.stream().mapToLong(Episode::weight).max().orElse(0);
        List<Episode> episodes = all.stream()
                .filter(episode -> episode.ongoing(nowMillis)
                        || episode.cause().compareTo(Diagnosis.TENANT_LIMITED) < 0
                        || OVERSHADOWING_RATIO * episode.weight() > heaviest)
                .toList();
        long latest = episodes.stream().mapToLong(Episode::toMillis).max().orElse(0);
        return episodes.stream()
                .filter(episode -> latest - episode.toMillis() <= SAME_TIME_MILLIS)
                .map(Episode::root)
                .min(Comparator.comparing(Episode::cause));
    }

    private static List<Episode> stretches(Diagnosis cause, List<Sample> samples, IntPredicate sign) {
        long gap = cause == Diagnosis.CLIENT_TIMEOUTS ? TIMEOUTS_GAP_MILLIS : GAP_MILLIS;
        int[] signs = IntStream.range(0, samples.size()).filter(sign).toArray();
        List<Episode> stretches = new ArrayList<>();
        int first = 0;
        for (int last = 0; last < signs.length; last++) {
            if (last + 1 == signs.length
                    || samples.get(signs[last + 1]).atMillis()
                                    - samples.get(signs[last]).atMillis()
                            > gap) {
                stretches.add(new Episode(cause, samples.subList(signs[first], signs[last] + 1), null));
                first = last + 1;
            }
        }
        return stretches;
    }

    private static Stream<Episode> unlessOrdinary(Episode episode) {
        Diagnosis cause = episode.cause();
        List<Sample> samples = episode.samples();
        if (cause != Diagnosis.CLIENT_TIMEOUTS) {
            boolean real = episode.harm().total() >= LEAST_TIMEOUTS
                    || samples.stream().anyMatch(sample -> sample.proves(cause));
            return real ? Stream.of(episode) : Stream.empty();
        }
        if (manyTimeouts(samples)) {
            return Stream.of(episode);
        }
        return stretches(
                cause,
                samples,
                i -> samples.get(i).shows(cause)
                        && manyTimeouts(samples.subList(
                                Math.max(0, i - WAVE_SAMPLES), Math.min(samples.size(), i + WAVE_SAMPLES))))
                .stream();
    }

    private static boolean manyTimeouts(List<Sample> samples) {
        int timeouts = 0;
        int endings = 0;
        for (Sample sample : samples) {
            timeouts += sample.ended().harmBy(Diagnosis.CLIENT_TIMEOUTS).total();
            endings += sample.ended().total();
        }
        return timeouts >= LEAST_TIMEOUTS && timeouts >= LEAST_TIMEOUT_SHARE * endings;
    }

    /** A queue waits for prefill and for decode in turns. The one that it mostly waits for is the cause. */
    private static boolean outweighs(Episode other, Episode episode) {
        if (!queueing(other.cause())
                || !queueing(episode.cause())
                || other.cause() == episode.cause()
                || !other.overlaps(episode, 0)) {
            return false;
        }
        int order = Long.compare(other.weight(), episode.weight());
        return order > 0 || (order == 0 && other.cause() == Diagnosis.DECODE_KV_EXHAUSTED);
    }

    static boolean queueing(Diagnosis cause) {
        return cause == Diagnosis.PREFILL_BACKLOG || cause == Diagnosis.DECODE_KV_EXHAUSTED;
    }

    /** A busy cluster takes long to work off what a fault left. A queue that grows again has a cause of its own. */
    private static boolean drainsAfter(Episode fault, Episode queue) {
        Sample peak = queue.peak(sample -> sample.backlog().seconds());
        return peak.atMillis() <= fault.toMillis() + GAP_MILLIS
                && queue.samples().getLast().backlog().seconds()
                        < peak.backlog().seconds();
    }

    private static boolean explains(Episode root, Episode symptom) {
        long delay = symptom.fromMillis() - root.fromMillis();
        boolean fault = root.cause() == Diagnosis.WORKER_DOWN || root.cause() == Diagnosis.TRANSFER_STALLED;
        return switch (symptom.cause()) {
            // KV transfers that go on failing after the worker is back have a cause of their own.
            case TRANSFER_STALLED ->
                root.cause() == Diagnosis.WORKER_DOWN
                        && Math.abs(delay) <= DETECTION_MILLIS
                        && symptom.toMillis() <= root.toMillis() + DETECTION_MILLIS;
            case PREFILL_BACKLOG, DECODE_KV_EXHAUSTED ->
                fault
                        && delay >= -SAME_TIME_MILLIS
                        && delay <= AFTERMATH_MILLIS
                        && symptom.overlaps(root, 0)
                        && (symptom.toMillis() <= root.toMillis() + AFTERMATH_MILLIS || drainsAfter(root, symptom));
            case CLIENT_TIMEOUTS ->
                (fault || queueing(root.cause()))
                        && delay >= -GAP_MILLIS
                        && symptom.toMillis() >= root.fromMillis()
                        && symptom.overlaps(root, SAME_TIME_MILLIS)
                        && symptom.toMillis() <= root.toMillis() + GAP_MILLIS;
            case WORKER_DOWN, TENANT_LIMITED, HEALTHY -> false;
        };
    }
}
