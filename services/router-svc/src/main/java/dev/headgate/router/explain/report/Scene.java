package dev.headgate.router.explain.report;

import static dev.headgate.router.explain.report.Words.fullness;
import static dev.headgate.router.explain.report.Words.seconds;

import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.explain.recording.Tally;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Policy;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.ToDoubleFunction;
import java.util.function.ToLongFunction;

/**
 * The time of one trouble, or the life of one request.
 *
 * @param samples at least one
 * @param ended the requests that it is about
 * @param traffic a span that is long enough to show what the prompts have in common
 */
record Scene(
        Diagnosis cause, boolean ongoing, List<Sample> samples, Tally ended, Tally traffic, Policy.Mode admission) {
    static final int MOST_NAMED = 5;

    /** Notes what speaks for the cause and what follows from that, and returns the summary. */
    String describe(Account account) {
        var outages = new OutageFindings(this, account);
        var queues = new QueueFindings(this, account);
        var clients = new ClientFindings(this, account);
        return switch (cause) {
            case ROUTER_RESTARTED -> outages.restart();
            case ROUTER_STALLED -> outages.stall();
            case WORKER_DOWN -> outages.workersDown();
            case SHUTTING_DOWN -> outages.shutdown();
            case STARTING -> outages.start();
            case NOT_SERVING -> outages.noWorker();
            case WORKER_ERRORS -> outages.errors();
            case TRANSFER_STALLED -> outages.transfers();
            case INTAKE_FULL -> queues.intake();
            case DECODE_KV_EXHAUSTED, PREFILL_BACKLOG -> queues.queue();
            case DEADLINE_TOO_SHORT -> clients.deadlines();
            case TENANT_LIMITED -> clients.tenants();
            case CLIENT_TIMEOUTS -> clients.timeouts();
            case UNKNOWN -> clients.unexplained();
            case CANCELLED, REJECTED, HEALTHY -> "";
        };
    }

    Tally.Harm harm() {
        return Episode.harm(ended, cause);
    }

    Optional<Tally.Example> example() {
        return Optional.ofNullable(ended.examples().get(cause));
    }

    Sample last() {
        return samples.getLast();
    }

    Sample peak(ToDoubleFunction<Sample> value) {
        return Collections.max(samples, Comparator.comparingDouble(value));
    }

    double most(ToDoubleFunction<Sample> value) {
        return value.applyAsDouble(peak(value));
    }

    long sum(ToLongFunction<Sample> value) {
        return samples.stream().mapToLong(value).sum();
    }

    /** The queue with the longest wait. */
    Sample.Backlog queue() {
        return peak(sample -> sample.backlog().severity()).backlog();
    }

    /** Past or predicted. */
    double longestWaitSeconds() {
        return Math.max(
                harm().longestWaitSeconds(),
                most(sample -> Math.max(sample.backlog().worstWaitSeconds(), sample.longestPreemptionSeconds())));
    }

    String waits() {
        double longest = longestWaitSeconds();
        return longest < 0.1
                ? "No queue formed."
                : "The longest wait, past or predicted, was " + seconds(longest) + ".";
    }

    /** That of the requests concerned, which may not be the server's. */
    double deadlineSeconds() {
        return example()
                .map(Tally.Example::deadlineSeconds)
                .filter(deadline -> deadline > 0)
                .orElse(last().setup().deadlineSeconds());
    }

    boolean clientsSetTheDeadline() {
        return deadlineSeconds() != last().setup().deadlineSeconds();
    }

    String deadlines() {
        return "The server's deadline is " + seconds(last().setup().deadlineSeconds())
                + (clientsSetTheDeadline() ? ", but the client asked for " + seconds(deadlineSeconds()) + "." : ".");
    }

    /** The quickest cure for a lack of capacity is a worker that is there already. */
    void noteDrained(Sample when, Account account) {
        when.condition()
                .absentFor(Diagnosis.NOT_SERVING)
                .limit(MOST_NAMED)
                .forEach(absence -> account.note("The " + absence.worker() + " was drained.")
                        .so("Put a drained worker back in service with POST /workers."));
    }

    String poolUse() {
        return "Decode's KV pools were " + fullness(most(Sample::decodePoolUse)) + ".";
    }
}
