package dev.headgate.router.explain;

import static dev.headgate.router.explain.Words.count;
import static dev.headgate.router.explain.Words.number;
import static dev.headgate.router.explain.Words.seconds;
import static dev.headgate.router.explain.Words.time;

import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestTrace;
import java.util.ArrayList;
import java.util.List;

/**
 * Explains one request.
 *
 * @param samples the cluster during its life
 * @param traffic the requests that ended around then
 */
record RequestReport(Flight flight, List<Sample> samples, Tally traffic, Policy.Mode admission) {
    private static final int MOST_NAMED = 5;

    Explanation explain() {
        return new Explanation(
                flight.cause(),
                flight.result() == null,
                (fate() + " " + reason()).strip(),
                evidence(),
                new Advice(samples, traffic, admission).against(flight.cause()),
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

    private String reason() {
        RequestTrace trace = flight.journey();
        Blame.Wait wait = Blame.longestWait(trace);
        boolean waited = wait.cause() == flight.cause()
                && wait.seconds() >= Math.min(Blame.SLOW_SECONDS, trace.ahead().seconds());
        String held = waited
                ? "It waited " + seconds(wait.seconds())
                : "It faced a wait of " + seconds(trace.ahead().seconds());
        return switch (flight.cause()) {
            case PREFILL_BACKLOG ->
                trace.steps().isEmpty()
                        ? "Too many bodies were waiting to be tokenized."
                        : held + " behind other prompts.";
            case DECODE_KV_EXHAUSTED -> held + " for free capacity on a decode worker.";
            case TRANSFER_STALLED -> "Its KV pages were late or failed on their way from prefill to decode.";
            case WORKER_DOWN -> "A worker that it needed was not in service.";
            case TENANT_LIMITED -> "Tenant " + flight.tenant() + " was at its own limit.";
            case CLIENT_TIMEOUTS ->
                "It was allowed less time than it took, of which " + seconds(wait.seconds()) + " went on waiting.";
            case HEALTHY -> "Nothing held it up.";
        };
    }

    private List<String> evidence() {
        RequestTrace trace = flight.journey();
        List<String> evidence = new ArrayList<>();
        evidence.add("It arrived at " + time(flight.arrivedMillis()) + " from tenant " + flight.tenant()
                + (flight.model() == null ? "" : " for model " + flight.model()) + ", with "
                + count(flight.promptTokens(), "prompt token") + ", of which " + number(flight.cachedTokens())
                + " were cached, and got " + count(flight.outputTokens(), "token") + ".");
        if (trace.deadlineSeconds() > 0) {
            evidence.add("Ahead of it: " + count(trace.ahead().requests(), "prompt") + ", and "
                    + seconds(trace.ahead().seconds()) + " of waiting. Its deadline was "
                    + seconds(trace.deadlineSeconds()) + ".");
        }
        Double predicted = flight.predictedSeconds();
        Double actual = flight.firstTokenSeconds();
        if (predicted != null) {
            evidence.add("Its first token was predicted after " + seconds(predicted)
                    + (actual == null
                            ? flight.result() == Flight.Result.SERVED
                                    ? ", and the reply came whole."
                                    : ", and never came."
                            : ", and came after " + seconds(actual) + "."));
        }
        trace.steps().stream()
                .filter(step -> step.fault() != null)
                .forEach(step -> evidence.add("Attempt " + step.attempt() + " ended after "
                        + seconds(step.startSeconds() + step.seconds()) + ": " + step.fault() + "."));
        samples.stream()
                .flatMap(sample -> sample.down().keySet().stream())
                .distinct()
                .sorted()
                .limit(MOST_NAMED)
                .forEach(worker -> evidence.add("Meanwhile the " + worker + " was down, which lengthens every queue."));
        return evidence;
    }

    private static double millis(double seconds) {
        return Math.round(seconds * 10_000) / 10.0;
    }
}
