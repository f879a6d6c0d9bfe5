package dev.headgate.router.explain.report;

import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.explain.recording.Tally;
import dev.headgate.router.request.Diagnosis;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Finds the troubles in a run of samples. */
final class Episodes {
    /** Signs no further apart than this are one episode. */
    static final long GAP_MILLIS = 10_000;

    /** Troubles whose last signs are this close are judged by their rank instead. */
    static final long SAME_TIME_MILLIS = 1_500;

    private static final long SPARSE_GAP_MILLIS = 60_000;

    /** Where no single second is proof, it takes this many requests. */
    private static final int LEAST_REQUESTS = 3;

    /** A client that leaves, or a request that is slow, is ordinary until it is this share of all. */
    private static final double LEAST_SHARE = 0.2;

    /** The seconds on either side in which a wave of those is looked for, amid the ordinary ones. */
    private static final int WAVE_SAMPLES = 15;

    /** Trouble on the clients' side that is over does not hide an incident that was this many times its size. */
    private static final int OVERSHADOWING_RATIO = 5;

    private static final double LONG_WAIT_SECONDS = 5;

    private static final double MOST_WAIT_PER_WORK = 3;

    private Episodes() {}

    /** In the order in which they began. */
    static List<Episode> in(List<Sample> samples) {
        List<Episode> found = Stream.of(Diagnosis.values())
                .flatMap(cause -> stretches(cause, samples, i -> Signs.show(samples.get(i), cause)).stream())
                .flatMap(Episodes::unlessOrdinary)
                .toList();
        List<Episode> episodes = new ArrayList<>();
        // A possible root ranks before its symptoms, so it is in the list by then.
        for (Episode episode : found) {
            if (found.stream().noneMatch(other -> outweighs(other, episode) || dwarfs(other, episode))) {
                Episode root = episodes.stream()
                        .filter(other -> Symptoms.follows(episode, other))
                        .findFirst()
                        .orElse(null);
                Diagnosis cause = root == null && isUnexplained(episode) ? Diagnosis.UNKNOWN : episode.cause();
                episodes.add(new Episode(cause, episode.samples(), root));
            }
        }
        episodes.sort(Comparator.comparingLong(Episode::fromMillis));
        return episodes;
    }

    /** Prompts also queue behind others that are held up on their way, as by a slow network. Then they wait far longer than their work takes. */
    private static boolean isUnexplained(Episode episode) {
        List<Sample.Backlog> backlogs =
                episode.samples().stream().map(Sample::backlog).toList();
        double work =
                backlogs.stream().mapToDouble(Sample.Backlog::seconds).max().orElse(0);
        double wait = backlogs.stream()
                .mapToDouble(Sample.Backlog::worstWaitSeconds)
                .max()
                .orElse(0);
        return episode.cause() == Diagnosis.PREFILL_BACKLOG
                && backlogs.stream().noneMatch(Sample.Backlog::relayed)
                && wait > Math.max(LONG_WAIT_SECONDS, MOST_WAIT_PER_WORK * work);
    }

    /** The root of what keeps the router from serving now, or else of the latest trouble. */
    static Optional<Episode> foremost(List<Episode> all, Sample present) {
        long now = present.atMillis();
        List<Episode> ongoing =
                all.stream().filter(episode -> episode.ongoing(now)).toList();
        Diagnosis standstill = present.condition().standstill();
        if (standstill != null) {
            return ongoing.stream()
                    .filter(episode -> episode.cause() == standstill)
                    .findFirst()
                    .map(Episode::root);
        }
        List<Episode> harmful = all.stream()
                .filter(episode -> !isHarmless(episode, all) && !isOldNews(episode, ongoing))
                .toList();
        if (!ongoing.isEmpty() && harmful.stream().noneMatch(episode -> episode.ongoing(now))) {
            return Optional.of(ongoing.getFirst().root());
        }
        long heaviest = harmful.stream().mapToLong(Episode::weight).max().orElse(0);
        List<Episode> episodes = harmful.stream()
                .filter(episode -> episode.ongoing(now)
                        || (ongoing.isEmpty()
                                && (episode.cause().compareTo(Diagnosis.DEADLINE_TOO_SHORT) < 0
                                        || OVERSHADOWING_RATIO * episode.weight() > heaviest)))
                .toList();
        long latest = episodes.stream().mapToLong(Episode::toMillis).max().orElse(0);
        return episodes.stream()
                .filter(episode -> latest - episode.toMillis() <= SAME_TIME_MILLIS)
                .map(Episode::root)
                .min(Comparator.comparing(Episode::cause));
    }

    /** A worker that has long been down must not hide trouble that began well after it went. */
    private static boolean isOldNews(Episode episode, List<Episode> ongoing) {
        return episode.cause() == Diagnosis.WORKER_DOWN
                && ongoing.stream()
                        .anyMatch(other -> other.symptomOf() == null
                                && other.fromMillis() - episode.fromMillis() > Symptoms.AFTERMATH_MILLIS);
    }

    /** A start or a shutdown that cost no request anything. */
    private static boolean isHarmless(Episode episode, List<Episode> all) {
        return (episode.cause() == Diagnosis.STARTING || episode.cause() == Diagnosis.SHUTTING_DOWN)
                && episode.harm().total() == 0
                && all.stream()
                        .noneMatch(other ->
                                other.symptomOf() != null && other.root().isSameAs(episode));
    }

    private static List<Episode> stretches(Diagnosis cause, List<Sample> samples, IntPredicate sign) {
        long gap = comesInWaves(cause) || cause == Diagnosis.DEADLINE_TOO_SHORT ? SPARSE_GAP_MILLIS : GAP_MILLIS;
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

    private static boolean comesInWaves(Diagnosis cause) {
        return cause == Diagnosis.CLIENT_TIMEOUTS || cause == Diagnosis.UNKNOWN;
    }

    private static Stream<Episode> unlessOrdinary(Episode episode) {
        Diagnosis cause = episode.cause();
        List<Sample> samples = episode.samples();
        if (!comesInWaves(cause)) {
            boolean real = addsUp(episode) || samples.stream().anyMatch(sample -> Signs.prove(sample, cause));
            return real ? Stream.of(episode) : Stream.empty();
        }
        // Sparse traffic shows its wave only over the whole stretch.
        IntPredicate inWhole = wave(cause, samples, samples);
        return stretches(
                cause,
                samples,
                i -> Signs.show(samples.get(i), cause)
                        && (inWhole.test(i)
                                || wave(
                                                cause,
                                                samples,
                                                samples.subList(
                                                        Math.max(0, i - WAVE_SAMPLES),
                                                        Math.min(samples.size(), i + WAVE_SAMPLES)))
                                        .test(i)))
                .stream();
    }

    /** Whether signs that prove nothing singly do so together. */
    private static boolean addsUp(Episode episode) {
        Tally.Harm harm = episode.harm();
        if (episode.cause().queues()) {
            // Of those who press Stop, some do so in a short wait.
            return harm.abandoned() >= LEAST_REQUESTS
                    && (harm.patienceSeconds() >= LONG_WAIT_SECONDS * harm.abandoned()
                            || HangUps.in(episode.samples(), episode.cause()).count()
                                    >= LEAST_SHARE * Tally.of(episode.samples()).total());
        }
        long errors = episode.cause() == Diagnosis.WORKER_ERRORS
                ? episode.samples().stream()
                        .mapToLong(sample -> sample.condition().errors().count())
                        .sum()
                : 0;
        return Math.max(errors, harm.total()) >= LEAST_REQUESTS;
    }

    /** Which of the samples have a request that belongs to a wave within {@code around}. */
    private static IntPredicate wave(Diagnosis cause, List<Sample> samples, List<Sample> around) {
        int met = around.stream()
                .mapToInt(sample -> cause == Diagnosis.UNKNOWN
                        ? sample.ended().unexplained()
                        : sample.ended().harmBy(cause).total())
                .sum();
        HangUps timeouts = HangUps.in(cause == Diagnosis.UNKNOWN ? List.of() : around, Diagnosis.CANCELLED);
        int all = around.stream().mapToInt(sample -> sample.ended().total()).sum();
        if (met + timeouts.count() < Math.max(LEAST_REQUESTS, LEAST_SHARE * all)) {
            return _ -> false;
        }
        return i -> cause == Diagnosis.UNKNOWN
                || samples.get(i).ended().harmBy(cause).total() > 0
                || samples.get(i).ended().agesAtHangUp(Diagnosis.CANCELLED).stream()
                        .anyMatch(timeouts::include);
    }

    /** In a wave of timeouts, a few clients happen to be in a short queue when theirs comes. */
    private static boolean dwarfs(Episode other, Episode episode) {
        return episode.cause().queues()
                && other.cause() == Diagnosis.CLIENT_TIMEOUTS
                && other.overlaps(episode, 0)
                && other.harm().total() > episode.harm().total()
                && episode.samples().stream().noneMatch(sample -> Signs.prove(sample, episode.cause()));
    }

    /** A queue waits for prefill and for decode in turns, also while it drains. The one that it mostly waits for is the cause. */
    private static boolean outweighs(Episode other, Episode episode) {
        if (!other.cause().queues()
                || !episode.cause().queues()
                || other.cause() == episode.cause()
                || !other.overlaps(episode, GAP_MILLIS)) {
            return false;
        }
        int order = Long.compare(other.weight(), episode.weight());
        return order > 0 || (order == 0 && other.cause() == Diagnosis.DECODE_KV_EXHAUSTED);
    }
}
