package dev.headgate.router.explain;

import dev.headgate.router.dispatch.Diagnosis;
import dev.headgate.router.dispatch.Ending;
import dev.headgate.router.dispatch.Journey;
import dev.headgate.router.dispatch.Outcome;
import dev.headgate.router.dispatch.Phase;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;

/** Finds the cause of one request's fate, which its ending often only hides: a client that left was usually kept waiting. */
final class Blame {
    /** A shorter wait is ordinary. */
    static final double SLOW_SECONDS = 1;

    /** A client that leaves over a shorter one was too impatient for any server. */
    private static final double NOTICEABLE_SECONDS = 0.4;

    /** Of a request's life. A smaller wait is not why its client left, or why it was late. */
    private static final double DECISIVE_SHARE = 0.25;

    /** @param seconds spent in the stages that point to this cause */
    record Wait(Diagnosis cause, double seconds) {}

    private Blame() {}

    static Diagnosis of(Outcome outcome) {
        Journey journey = outcome.journey();
        if (!(outcome.ending() instanceof Ending.Failed failed)) {
            return forDelay(journey, false);
        }
        return switch (failed.cause()) {
            case TENANT_CONCURRENCY, TENANT_REQUEST_RATE, TENANT_TOKEN_RATE -> Diagnosis.TENANT_LIMITED;
            case OVERLOADED, QUEUE_FULL, INTAKE_FULL -> journey.ahead().bottleneck();
            case UNENFORCEABLE_SCHEMA -> Diagnosis.HEALTHY;
            case DEADLINE_UNREACHABLE, CLIENT_STALLED -> Diagnosis.CLIENT_TIMEOUTS;
            case NO_WORKER, SHUTTING_DOWN, REJECTED_BY_WORKER -> Diagnosis.WORKER_DOWN;
            case ATTEMPTS_EXHAUSTED -> fault(journey).orElse(Diagnosis.WORKER_DOWN);
            case DEADLINE_MISSED ->
                fault(journey)
                        .or(() -> decisiveWait(outcome).map(Wait::cause))
                        .orElse(waiting(journey) ? journey.ahead().bottleneck() : Diagnosis.CLIENT_TIMEOUTS);
            case CLIENT_LEFT ->
                fault(journey)
                        .or(() -> decisiveWait(outcome)
                                .filter(wait -> Math.max(
                                                wait.seconds(),
                                                waiting(journey)
                                                        ? journey.ahead().seconds()
                                                        : 0)
                                        >= NOTICEABLE_SECONDS)
                                .map(Wait::cause))
                        .orElse(Diagnosis.CLIENT_TIMEOUTS);
        };
    }

    /** For a request that was served, or is under way. */
    static Diagnosis forDelay(Journey journey, boolean underway) {
        Wait wait = longestWait(journey);
        if (underway
                && waiting(journey)
                && wait.seconds() < SLOW_SECONDS
                && journey.ahead().seconds() >= SLOW_SECONDS) {
            return fault(journey).orElse(journey.ahead().bottleneck());
        }
        return fault(journey).orElse(wait.seconds() >= SLOW_SECONDS ? wait.cause() : Diagnosis.HEALTHY);
    }

    static Wait longestWait(Journey journey) {
        Map<Diagnosis, Double> waits = new EnumMap<>(Diagnosis.class);
        journey.steps().forEach(step -> waits.merge(step.suggests(), step.seconds(), Double::sum));
        waits.put(Diagnosis.HEALTHY, 0.0);
        return waits.entrySet().stream()
                .map(wait -> new Wait(wait.getKey(), wait.getValue()))
                .max(Comparator.comparingDouble(Wait::seconds))
                .orElseThrow();
    }

    private static Optional<Wait> decisiveWait(Outcome outcome) {
        return Optional.of(longestWait(outcome.journey()))
                .filter(wait ->
                        wait.seconds() > DECISIVE_SHARE * outcome.total().toNanos() / 1e9);
    }

    /** Whether its prompt has yet to begin. */
    private static boolean waiting(Journey journey) {
        return !journey.steps().isEmpty() && journey.steps().getLast().stage().compareTo(Phase.PREFILL) < 0;
    }

    private static Optional<Diagnosis> fault(Journey journey) {
        return journey.steps().stream()
                .filter(step -> step.fault() != null)
                .map(Journey.Step::suggests)
                .min(Comparator.naturalOrder());
    }
}
