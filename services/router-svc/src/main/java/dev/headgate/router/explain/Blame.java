package dev.headgate.router.explain;

import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.RequestTrace;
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
        RequestTrace trace = outcome.trace();
        if (!(outcome.reason() instanceof EndReason.Failed failed)) {
            return forDelay(trace, false);
        }
        return switch (failed.cause()) {
            case TENANT_CONCURRENCY, TENANT_REQUEST_RATE, TENANT_TOKEN_RATE -> Diagnosis.TENANT_LIMITED;
            case OVERLOADED, QUEUE_FULL, INTAKE_FULL -> trace.ahead().bottleneck();
            case UNENFORCEABLE_SCHEMA, REJECTED_BY_ENGINE -> Diagnosis.HEALTHY;
            case DEADLINE_UNREACHABLE, CLIENT_STALLED -> Diagnosis.CLIENT_TIMEOUTS;
            case NO_WORKER, SHUTTING_DOWN, REJECTED_BY_WORKER -> Diagnosis.WORKER_DOWN;
            case ATTEMPTS_EXHAUSTED, STREAM_BROKEN -> fault(trace).orElse(Diagnosis.WORKER_DOWN);
            case DEADLINE_MISSED ->
                fault(trace)
                        .or(() -> decisiveWait(outcome).map(Wait::cause))
                        .orElse(waiting(trace) ? trace.ahead().bottleneck() : Diagnosis.CLIENT_TIMEOUTS);
            case CLIENT_LEFT ->
                fault(trace)
                        .or(() -> decisiveWait(outcome)
                                .filter(wait -> Math.max(
                                                wait.seconds(),
                                                waiting(trace) ? trace.ahead().seconds() : 0)
                                        >= NOTICEABLE_SECONDS)
                                .map(Wait::cause))
                        .orElse(Diagnosis.CLIENT_TIMEOUTS);
        };
    }

    /** For a request that was served, or is under way. */
    static Diagnosis forDelay(RequestTrace trace, boolean underway) {
        Wait wait = longestWait(trace);
        if (underway
                && waiting(trace)
                && wait.seconds() < SLOW_SECONDS
                && trace.ahead().seconds() >= SLOW_SECONDS) {
            return fault(trace).orElse(trace.ahead().bottleneck());
        }
        return fault(trace).orElse(wait.seconds() >= SLOW_SECONDS ? wait.cause() : Diagnosis.HEALTHY);
    }

    static Wait longestWait(RequestTrace trace) {
        Map<Diagnosis, Double> waits = new EnumMap<>(Diagnosis.class);
        trace.steps().forEach(step -> waits.merge(step.suggests(), step.seconds(), Double::sum));
        waits.put(Diagnosis.HEALTHY, 0.0);
        return waits.entrySet().stream()
                .map(wait -> new Wait(wait.getKey(), wait.getValue()))
                .max(Comparator.comparingDouble(Wait::seconds))
                .orElseThrow();
    }

    private static Optional<Wait> decisiveWait(Outcome outcome) {
        return Optional.of(longestWait(outcome.trace()))
                .filter(wait ->
                        wait.seconds() > DECISIVE_SHARE * outcome.total().toNanos() / 1e9);
    }

    /** Whether its prompt has yet to begin. */
    private static boolean waiting(RequestTrace trace) {
        return !trace.steps().isEmpty() && trace.steps().getLast().stage().compareTo(Phase.PREFILL) < 0;
    }

    private static Optional<Diagnosis> fault(RequestTrace trace) {
        return trace.steps().stream()
                .filter(step -> step.fault() != null)
                .map(RequestTrace.Step::suggests)
                .min(Comparator.naturalOrder());
    }
}
