package dev.headgate.router.admission;

import dev.headgate.router.placement.Job;
import dev.headgate.router.request.Deadline;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Seconds;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.random.RandomGenerator;

/** Holds each forecast against its request's deadline, and words the refusals. */
final class DeadlineCheck {
    /** At most this share of a deadline is set aside for a prompt longer than the request's own. */
    private static final double SIZE_BLIND_SHARE = 0.25;

    private static final double LONGEST_KEPT_PER_ARRIVAL = 0.99;
    private static final Duration PROBE_INTERVAL = Duration.ofSeconds(10);
    private static final double LEAST_RETRY_SECONDS = 0.1;

    /** OpenAI's clients ignore a longer wait, and would come back at once. */
    private static final double MOST_RETRY_SECONDS = 60;

    private final RandomGenerator random;
    private final Demand demand = new Demand();
    private double longestRecentPrefill;
    private long nextProbeNanos;

    DeadlineCheck(RandomGenerator random, long nowNanos) {
        this.random = random;
        this.nextProbeNanos = nowNanos;
    }

    /**
     * @param laterSeconds how long the further prompts of its request will keep prefill busy
     * @param idle whether it can start now, with no other prompt before it
     * @param routers how many share the workers; each is taken to see the same mix of tenants
     */
    Optional<EndReason.Failed> onArrival(
            Job job, Forecast.Estimate estimate, double laterSeconds, boolean idle, int routers, long nowNanos) {
        Deadline deadline = job.deadline();
        if (estimate.own() > deadline.firstToken()) {
            return idle && takeProbe(nowNanos) ? Optional.empty() : Optional.of(unreachable(job, estimate.own()));
        }
        demand.offer(job.tenant(), routers * (estimate.clusterSeconds() + laterSeconds), nowNanos);
        longestRecentPrefill = Math.max(estimate.own(), longestRecentPrefill * LONGEST_KEPT_PER_ARRIVAL);
        if (idle) {
            return Optional.empty();
        }
        double queued =
                Math.max(estimate.queued(), estimate.tenantBacklog() / demand.shareLeftFor(job.tenant(), nowNanos));
        // Judged by their own size, short prompts would fill every gap and long ones would never get in.
        double own = Math.max(
                estimate.own() + laterSeconds,
                Math.min(longestRecentPrefill, SIZE_BLIND_SHARE * deadline.firstToken()));
        double allowed = Math.min(Deadline.CAUTION * deadline.start(), Deadline.CAUTION * deadline.firstToken() - own);
        double excess = job.age(nowNanos) + queued - allowed;
        if (excess <= 0) {
            return Optional.empty();
        }
        return Optional.of(new EndReason.Failed(
                EndReason.Cause.OVERLOADED,
                text(
                                "The server is overloaded: about %.1f s of work is ahead of this request, too much for its"
                                        + " deadline of %.1f s.",
                                queued, deadline.allowance(estimate.own()))
                        + (laterSeconds > 0
                                ? text(" Its own prompts need %.1f s.", estimate.own() + laterSeconds)
                                : ""),
                retryAfter(laterSeconds > 0 ? Math.min(excess, queued) : excess, queued)));
    }

    boolean isCrowdedOut(Tenant tenant, long nowNanos) {
        return demand.isCrowdedOut(tenant, nowNanos);
    }

    /** Whether a request without a token will be late even if the forecast is pessimistic. */
    static boolean hopeless(Job job, double queued, double own, long nowNanos) {
        double age = job.age(nowNanos);
        return (!job.begun() && age + Deadline.CAUTION * queued > job.deadline().start())
                || age + Deadline.CAUTION * (queued + own) > job.deadline().firstToken();
    }

    /** @param own the whole of its prefill */
    EndReason.Failed missed(Job job, double own, double backlog) {
        if (own > job.deadline().firstToken()) {
            return unreachable(job, own);
        }
        return new EndReason.Failed(
                EndReason.Cause.DEADLINE_MISSED,
                text(
                        "The first token can no longer come within the deadline of %.1f s.",
                        job.deadline().allowance(own)),
                retryAfter(0, backlog));
    }

    EndReason.Failed queueFull(String waiting, double backlog) {
        return new EndReason.Failed(
                EndReason.Cause.QUEUE_FULL, "The queue is full: " + waiting + " are waiting.", retryAfter(0, backlog));
    }

    /** Were every such request refused, an estimate that is too slow would never be corrected. */
    private boolean takeProbe(long nowNanos) {
        if (nowNanos - nextProbeNanos < 0) {
            return false;
        }
        nextProbeNanos = nowNanos + PROBE_INTERVAL.toNanos();
        return true;
    }

    private static EndReason.Failed unreachable(Job job, double own) {
        return new EndReason.Failed(
                EndReason.Cause.DEADLINE_UNREACHABLE,
                text(
                        "This prompt needs about %.3f s even on an idle server, and its deadline is %.3f s. Allow more"
                                + " time, or shorten the prompt.",
                        own, job.deadline().firstToken()),
                null);
    }

    /** Spread over the middle of the backlog: refused clients return one by one, and before the queue runs dry. */
    private Duration retryAfter(double excess, double backlog) {
        double seconds = Math.max(LEAST_RETRY_SECONDS, backlog) * random.nextDouble(0.25, 0.75);
        return Seconds.toDuration(Math.min(LEAST_RETRY_SECONDS + excess + seconds, MOST_RETRY_SECONDS));
    }

    @SuppressWarnings("AnnotateFormatMethod")
    private static String text(String format, Object... values) {
        return String.format(Locale.ROOT, format, values);
    }
}
