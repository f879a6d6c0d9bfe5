package dev.headgate.router.explain.report;

import static dev.headgate.router.explain.report.Words.count;
import static dev.headgate.router.explain.report.Words.number;
import static dev.headgate.router.explain.report.Words.seconds;
import static dev.headgate.router.explain.report.Words.time;

import dev.headgate.router.explain.recording.Blame;
import dev.headgate.router.explain.recording.Flight;
import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.explain.recording.Tally;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Obstacle;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestTrace;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * Explains one request.
 *
 * @param around the cluster from {@link #BEFORE} its arrival until {@link #AFTER} its end, as far as that is remembered
 */
public record RequestReport(Flight flight, List<Sample> around, Policy.Mode admission) {
    /** Long enough to show what the prompts have in common. */
    public static final Duration BEFORE = Duration.ofMinutes(10);

    /** Long enough to show whether other clients left as this one did. */
    public static final Duration AFTER = Duration.ofSeconds(30);

    /** A worker that dies is known to be down within this long, and a request is in the sample that closes next. */
    private static final long LAG_MILLIS = 2_500;

    public Explanation explain() {
        Diagnosis cause = cause();
        var account = new Account();
        noteOwnFacts(account);
        List<Sample> samples = cause == Diagnosis.CLIENT_TIMEOUTS ? nearby() : during();
        if (!samples.isEmpty()) {
            new Scene(cause, flight.result() == null, samples, Tally.of(flight, 0), Tally.of(around), admission)
                    .describe(account);
        }
        return new Explanation(
                cause,
                flight.result() == null,
                Headlines.past(cause),
                fate() + " " + reason(cause),
                account.evidence(),
                account.advice(),
                List.of(),
                flight.journey().steps().stream()
                        .map(step -> new Explanation.Stage(
                                step.stage(),
                                millis(step.startSeconds()),
                                millis(step.seconds()),
                                step.attempt(),
                                step.worker(),
                                step.fault()))
                        .toList(),
                flight.model());
    }

    private List<Sample> during() {
        return between(flight.arrivedMillis() - (flight.cause().disrupts() ? LAG_MILLIS : 0), endMillis() + LAG_MILLIS);
    }

    private List<Sample> nearby() {
        return between(endMillis() - AFTER.toMillis(), endMillis() + AFTER.toMillis());
    }

    private long endMillis() {
        return flight.arrivedMillis() + (long) (1000 * flight.seconds());
    }

    private List<Sample> between(long fromMillis, long toMillis) {
        return around.stream()
                .filter(sample -> sample.atMillis() >= fromMillis && sample.atMillis() <= toMillis)
                .toList();
    }

    /** Two things show only after a request has ended: that its worker had died, and that others left at the same age. */
    public Diagnosis cause() {
        if (flight.cause() == Diagnosis.CANCELLED
                && HangUps.in(nearby(), Diagnosis.CANCELLED).include(flight.seconds())) {
            return Diagnosis.CLIENT_TIMEOUTS;
        }
        boolean died = flight.cause() == Diagnosis.WORKER_ERRORS
                && flight.journey().steps().stream()
                        .filter(step -> step.fault() != null)
                        .anyMatch(step -> during().stream()
                                .flatMap(sample -> sample.down().keySet().stream())
                                .anyMatch(worker -> worker.endsWith(" " + step.worker())));
        return died ? Diagnosis.WORKER_DOWN : flight.cause();
    }

    private String fate() {
        String life = seconds(flight.seconds());
        return switch (flight.result()) {
            case null -> "The request has been under way for " + life + ".";
            case SERVED -> "The request was served in " + life + ".";
            case REFUSED -> "The request was refused after " + life + " (" + flight.ending() + ").";
            case ABANDONED -> "The client left after " + life + " (" + flight.ending() + ").";
            case FAILED -> "The request failed after " + life + " (" + flight.ending() + ").";
        };
    }

    private String reason(Diagnosis cause) {
        RequestTrace trace = flight.journey();
        Blame.Wait wait = Blame.longestWait(trace);
        boolean waited = wait.cause() == cause
                && wait.seconds() >= Math.min(Blame.SLOW_SECONDS, trace.ahead().seconds());
        String held = waited
                ? "It waited " + seconds(wait.seconds())
                : "It faced a wait of " + seconds(trace.ahead().seconds());
        Optional<RequestTrace.Step> step = Blame.longestStep(trace, cause);
        Obstacle obstacle =
                step.map(RequestTrace.Step::obstacle).orElse(trace.ahead().obstacle());
        return switch (cause) {
            case ROUTER_RESTARTED, ROUTER_STALLED -> "The router stalled meanwhile.";
            case WORKER_DOWN ->
                "A worker that it needed was " + (obstacle == Obstacle.STUCK_WORKER ? "stuck." : "down.");
            case SHUTTING_DOWN -> "The router, or a worker that it needed, was shutting down.";
            case STARTING -> "The server was still starting.";
            case NOT_SERVING -> "No worker was in service for it.";
            case WORKER_ERRORS ->
                obstacle == Obstacle.OPEN_BREAKER
                        ? held + " for a worker that kept failing."
                        : "An attempt failed on a worker that stayed in service.";
            case TRANSFER_STALLED -> "Its KV pages were late or failed on their way from prefill to decode.";
            case INTAKE_FULL -> "The router had no room for its body.";
            case DECODE_KV_EXHAUSTED ->
                held + " for "
                        + (obstacle == Obstacle.KV_PAGES
                                ? "KV pages on a decode worker."
                                : "a place under --max-running-requests, or an engine's slot.");
            case PREFILL_BACKLOG ->
                held
                        + (trace.ahead().requests() > 0
                                ? " behind other prompts."
                                : " behind prompts that came later, or not through this router.");
            case DEADLINE_TOO_SHORT -> "Its deadline was shorter than its own prompt needs.";
            case TENANT_LIMITED -> "Tenant " + flight.tenant() + " was at its own limit.";
            case CLIENT_TIMEOUTS -> "Its client allowed less time than it takes.";
            case UNKNOWN ->
                "Nothing was ahead of it"
                        + step.or(this::longestStep)
                                .map(longest -> ", yet it spent " + Words.stay(longest))
                                .orElse("") + ".";
            case CANCELLED -> "It was cancelled by its client, which no queue had kept waiting.";
            case REJECTED -> "Its worker found fault with the request itself, and the client was told why.";
            case HEALTHY ->
                "It waited in no queue."
                        + longestStep()
                                .filter(longest -> longest.seconds() >= Blame.SLOW_SECONDS)
                                .map(longest -> " It spent " + Words.stay(longest) + ".")
                                .orElse("");
        };
    }

    private Optional<RequestTrace.Step> longestStep() {
        return flight.journey().steps().stream().max(Comparator.comparingDouble(RequestTrace.Step::seconds));
    }

    private void noteOwnFacts(Account account) {
        RequestTrace trace = flight.journey();
        account.note("It arrived at " + time(flight.arrivedMillis()) + " from tenant " + flight.tenant()
                + (flight.model() == null ? "" : " for model " + flight.model()) + ", with "
                + count(flight.promptTokens(), "prompt token") + ", of which " + number(flight.cachedTokens())
                + " were cached, and got " + count(flight.outputTokens(), "token") + ".");
        Double predicted = flight.predictedSeconds();
        Double actual = flight.firstTokenSeconds();
        if (predicted != null) {
            account.note("Ahead of it on arrival: " + count(trace.ahead().requests(), "prompt") + ", and "
                    + seconds(trace.ahead().seconds()) + " of waiting. Its deadline was "
                    + seconds(trace.deadlineSeconds()) + ".");
            String then = actual != null
                    ? "came after " + seconds(actual)
                    : flight.result() == Flight.Result.SERVED
                            ? "the reply came whole"
                            : flight.result() == null ? "" : "never came";
            account.note("Its first token was predicted after " + seconds(predicted)
                    + (then.isEmpty() ? "." : ", and " + then + "."));
        }
        trace.steps().stream()
                .filter(step -> step.fault() != null)
                .forEach(step -> account.note("Attempt " + step.attempt() + " ended after "
                        + seconds(step.startSeconds() + step.seconds()) + ": " + step.fault() + "."));
    }

    private static double millis(double seconds) {
        return Math.round(seconds * 10_000) / 10.0;
    }
}
