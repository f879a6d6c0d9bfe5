package dev.headgate.router.explain.recording;

import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Obstacle;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.RequestTrace;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Finds the cause of one request's fate in where its time went. Its ending often only hides that: a client that left was
 * usually kept waiting.
 */
public final class Blame {
    /** A shorter wait is ordinary. */
    public static final double SLOW_SECONDS = 1;

    /** A client that leaves over a shorter one was too impatient for any server. */
    private static final double NOTICEABLE_SECONDS = 0.4;

    /** Of a request's life. A smaller wait is not why its client left, or why it was late. */
    private static final double DECISIVE_SHARE = 0.25;

    /** Of its deadline. A prompt that was predicted to take less did not miss it for its own length. */
    private static final double TIGHT_SHARE = 0.5;

    /** @param seconds spent in the stages that point to this cause */
    public record Wait(Diagnosis cause, double seconds) {}

    private Blame() {}

    /**
     * @param stalled whether the router stalled in its life
     * @param standstill why no worker is in service, if none is
     */
    static Diagnosis of(Outcome outcome, boolean stalled, Supplier<Diagnosis> standstill) {
        RequestTrace trace = outcome.trace();
        if (!(outcome.reason() instanceof EndReason.Failed failed)) {
            return stalled && outcome.total().toSeconds() >= 2 * SLOW_SECONDS
                    ? Diagnosis.ROUTER_STALLED
                    : forDelay(trace, false);
        }
        Diagnosis cause = switch (failed.cause()) {
            case TENANT_CONCURRENCY, TENANT_REQUEST_RATE, TENANT_TOKEN_RATE -> Diagnosis.TENANT_LIMITED;
            case INTAKE_FULL -> Diagnosis.INTAKE_FULL;
            case OVERLOADED, QUEUE_FULL -> trace.ahead().bottleneck();
            case UNENFORCEABLE_SCHEMA, REJECTED_BY_ENGINE -> Diagnosis.REJECTED;
            // A stuck worker comes to look slow.
            case DEADLINE_UNREACHABLE ->
                trace.ahead().obstacle() == Obstacle.STUCK_WORKER
                        ? Diagnosis.WORKER_DOWN
                        : decisiveWait(outcome)
                                .map(Wait::cause)
                                .filter(Diagnosis::disrupts)
                                .orElse(Diagnosis.DEADLINE_TOO_SHORT);
            case CLIENT_STALLED -> Diagnosis.CLIENT_TIMEOUTS;
            case SHUTTING_DOWN -> Diagnosis.SHUTTING_DOWN;
            case NO_WORKER -> standstill.get();
            case ATTEMPTS_EXHAUSTED, STREAM_BROKEN, REJECTED_BY_WORKER ->
                fault(trace).orElse(Diagnosis.WORKER_ERRORS);
            case DEADLINE_MISSED ->
                fault(trace).or(() -> decisiveWait(outcome).map(Wait::cause)).orElseGet(() -> withoutAWait(trace));
            case CLIENT_LEFT ->
                fault(trace)
                        .or(() -> decisiveWait(outcome)
                                .filter(wait -> isNoticeable(wait, trace))
                                .map(Wait::cause))
                        .orElse(Diagnosis.CANCELLED);
        };
        boolean ownAffair = cause == Diagnosis.TENANT_LIMITED
                || cause == Diagnosis.REJECTED
                || cause == Diagnosis.SHUTTING_DOWN
                || cause == Diagnosis.NOT_SERVING;
        return stalled && !ownAffair ? Diagnosis.ROUTER_STALLED : cause;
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

    public static Wait longestWait(RequestTrace trace) {
        Map<Diagnosis, Double> waits = new EnumMap<>(Diagnosis.class);
        trace.steps().forEach(step -> waits.merge(step.suggests(), step.seconds(), Double::sum));
        waits.put(Diagnosis.HEALTHY, 0.0);
        return waits.entrySet().stream()
                .map(wait -> new Wait(wait.getKey(), wait.getValue()))
                .max(Comparator.comparingDouble(Wait::seconds))
                .orElseThrow();
    }

    /** The longest of the stages that point to a cause. */
    public static Optional<RequestTrace.Step> longestStep(RequestTrace trace, Diagnosis cause) {
        return trace.steps().stream()
                .filter(step -> step.suggests() == cause)
                .max(Comparator.comparingDouble(RequestTrace.Step::seconds));
    }

    /** For a missed deadline. It may have been given up early, for the wait that lay ahead. */
    private static Diagnosis withoutAWait(RequestTrace trace) {
        if (waiting(trace) && trace.steps().getLast().obstacle() != null) {
            return trace.steps().getLast().suggests();
        }
        if (waiting(trace) && trace.ahead().requests() > 0) {
            return trace.ahead().bottleneck();
        }
        double intake = trace.steps().isEmpty() ? 0 : trace.steps().getFirst().seconds();
        return intake + trace.ownSeconds() >= TIGHT_SHARE * trace.deadlineSeconds()
                ? Diagnosis.DEADLINE_TOO_SHORT
                : Diagnosis.UNKNOWN;
    }

    private static boolean isNoticeable(Wait wait, RequestTrace trace) {
        return wait.cause() == Diagnosis.UNKNOWN
                ? wait.seconds() >= SLOW_SECONDS
                : Math.max(wait.seconds(), waiting(trace) ? trace.ahead().seconds() : 0) >= NOTICEABLE_SECONDS;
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
