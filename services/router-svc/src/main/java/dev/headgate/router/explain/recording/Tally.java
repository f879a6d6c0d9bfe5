package dev.headgate.router.explain.recording;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Obstacle;
import dev.headgate.router.request.RequestTrace;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The requests that ended in some span of time. It is stored as JSON.
 *
 * @param harm those that were not served, by their real cause
 * @param endings the same, by the code in their log lines
 * @param limits refusals by tenant and limit
 * @param promptTokens of those that got a token, as are the cached and the repeated ones
 * @param unexplained those that were slow or late for no known reason, served or not
 * @param hungUpAfter the seconds that some of the abandoned ones had lasted, by cause
 * @param examples the latest request with each cause
 */
public record Tally(
        int served,
        Map<Diagnosis, Harm> harm,
        Map<String, Integer> endings,
        Map<String, Integer> limits,
        long promptTokens,
        long cachedTokens,
        long repeatedTokens,
        long wastedTokens,
        int unexplained,
        Map<Diagnosis, List<Double>> hungUpAfter,
        Map<Diagnosis, Example> examples) {
    static final Tally EMPTY = new Tally(0, Map.of(), Map.of(), Map.of(), 0, 0, 0, 0, 0, Map.of(), Map.of());

    /** Bounds a sample. Further tenants are counted, but not named. */
    private static final int MOST_LIMITS = 8;

    private static final int MOST_AGES = 16;

    /**
     * @param ownSeconds what its own prefill was predicted to take
     * @param step where most of its time went for this cause; null if it was refused at once
     * @param obstacle the one that it met or faced
     */
    public record Example(
            String id,
            double deadlineSeconds,
            double ownSeconds,
            RequestTrace.@Nullable Step step,
            @Nullable Obstacle obstacle) {
        static Example of(Flight flight) {
            RequestTrace trace = flight.journey();
            Optional<RequestTrace.Step> step = Blame.longestStep(trace, flight.cause());
            return new Example(
                    flight.id(),
                    trace.deadlineSeconds(),
                    trace.ownSeconds(),
                    step.orElse(null),
                    step.map(RequestTrace.Step::obstacle).orElse(trace.ahead().obstacle()));
        }
    }

    /**
     * @param abandonedEarly those of the abandoned that had no token yet
     * @param patienceSeconds the sum of the abandoned ones' lives
     * @param longestWaitSeconds that any of them had had, or faced
     */
    public record Harm(
            int refused,
            int abandoned,
            int abandonedEarly,
            int failed,
            double patienceSeconds,
            double longestWaitSeconds) {
        static final Harm NONE = new Harm(0, 0, 0, 0, 0, 0);

        public int total() {
            return refused + abandoned + failed;
        }

        public Harm plus(Harm other) {
            return new Harm(
                    refused + other.refused,
                    abandoned + other.abandoned,
                    abandonedEarly + other.abandonedEarly,
                    failed + other.failed,
                    patienceSeconds + other.patienceSeconds,
                    Math.max(longestWaitSeconds, other.longestWaitSeconds));
        }
    }

    public Tally {
        harm = Map.copyOf(harm);
        endings = Map.copyOf(endings);
        limits = Map.copyOf(limits);
        // A record of an earlier release has neither.
        hungUpAfter = requireNonNullElse(hungUpAfter, Map.of());
        examples = requireNonNullElse(examples, Map.of());
    }

    public static Tally of(Flight flight, int computedTokens) {
        boolean prefilled = flight.firstTokenSeconds() != null || flight.result() == Flight.Result.SERVED;
        double wait = Math.max(
                Blame.longestWait(flight.journey()).seconds(),
                flight.journey().ahead().seconds());
        Harm harm = switch (requireNonNullElse(flight.result(), Flight.Result.SERVED)) {
            case SERVED -> Harm.NONE;
            case REFUSED -> new Harm(1, 0, 0, 0, 0, wait);
            case ABANDONED -> new Harm(0, 1, prefilled ? 0 : 1, 0, flight.seconds(), wait);
            case FAILED -> new Harm(0, 0, 0, 1, 0, wait);
        };
        return new Tally(
                1 - harm.total(),
                harm.total() == 0 ? Map.of() : Map.of(flight.cause(), harm),
                harm.total() == 0 ? Map.of() : Map.of(requireNonNull(flight.ending()), 1),
                flight.cause() == Diagnosis.TENANT_LIMITED
                        ? Map.of(flight.tenant() + " (" + flight.ending() + ")", 1)
                        : Map.of(),
                prefilled ? flight.promptTokens() : 0,
                flight.cachedTokens(),
                flight.journey().repeatedTokens(),
                prefilled ? 0 : computedTokens,
                flight.cause() == Diagnosis.UNKNOWN ? 1 : 0,
                harm.abandoned() == 0
                        ? Map.of()
                        : Map.of(flight.cause(), List.of(Math.round(1000 * flight.seconds()) / 1e3)),
                flight.cause().isOrdinary() ? Map.of() : Map.of(flight.cause(), Example.of(flight)));
    }

    public static Tally of(List<Sample> samples) {
        return samples.stream().map(Sample::ended).reduce(EMPTY, Tally::plus);
    }

    Tally plus(Tally other) {
        Map<Diagnosis, Harm> bothHarm = new HashMap<>(harm);
        other.harm.forEach((cause, more) -> bothHarm.merge(cause, more, Harm::plus));
        Map<String, Integer> bothEndings = new HashMap<>(endings);
        other.endings.forEach((code, count) -> bothEndings.merge(code, count, Integer::sum));
        Map<String, Integer> bothLimits = new HashMap<>(limits);
        other.limits.forEach((limit, count) -> {
            if (bothLimits.size() < MOST_LIMITS || bothLimits.containsKey(limit)) {
                bothLimits.merge(limit, count, Integer::sum);
            }
        });
        Map<Diagnosis, List<Double>> ages = new HashMap<>(hungUpAfter);
        other.hungUpAfter.forEach((cause, more) -> ages.merge(
                cause,
                more,
                (first, later) -> Stream.concat(first.stream(), later.stream())
                        .limit(MOST_AGES)
                        .toList()));
        Map<Diagnosis, Example> latest = new HashMap<>(examples);
        latest.putAll(other.examples);
        return new Tally(
                served + other.served,
                bothHarm,
                bothEndings,
                bothLimits,
                promptTokens + other.promptTokens,
                cachedTokens + other.cachedTokens,
                repeatedTokens + other.repeatedTokens,
                wastedTokens + other.wastedTokens,
                unexplained + other.unexplained,
                Map.copyOf(ages),
                Map.copyOf(latest));
    }

    public List<Double> agesAtHangUp(Diagnosis cause) {
        return hungUpAfter.getOrDefault(cause, List.of());
    }

    public int endedWith(EndReason.Cause cause) {
        return endings.getOrDefault(cause.code(), 0);
    }

    public Harm harmBy(Diagnosis cause) {
        return harm.getOrDefault(cause, Harm.NONE);
    }

    public Harm allHarm() {
        return harm.values().stream().reduce(Harm.NONE, Harm::plus);
    }

    public int total() {
        return served + allHarm().total();
    }
}
