package dev.headgate.router.dispatch;

import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.random.RandomGenerator;

/** Holds each forecast against its request's deadline, and words the refusals. */
final class Admission {
    /** Forecasts err. A request is admitted with this much of its time planned, and dropped only if as far over. */
    static final double CAUTION = 0.85;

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

    Admission(RandomGenerator random, long nowNanos) {
        this.random = random;
        this.nextProbeNanos = nowNanos;
    }

    /**
     * @param idle whether it can start now, with no other prompt before it
     * @param routers how many share the workers; each is taken to see the same mix of tenants
     */
    Optional<Ending.Failed> onArrival(
            Request request, Forecast.Estimate estimate, boolean idle, int routers, long nowNanos) {
        Deadline deadline = request.deadline;
        if (estimate.own() > deadline.firstToken()) {
            return idle && takeProbe(nowNanos) ? Optional.empty() : Optional.of(unreachable(request, estimate.own()));
        }
        demand.offer(request.tenant(), routers * estimate.clusterSeconds(), nowNanos);
        longestRecentPrefill = Math.max(estimate.own(), longestRecentPrefill * LONGEST_KEPT_PER_ARRIVAL);
        if (idle) {
            return Optional.empty();
        }
        double queued =
                Math.max(estimate.queued(), estimate.tenantBacklog() / demand.shareLeftFor(request.tenant(), nowNanos));
        // Judged by their own size, short prompts would fill every gap and long ones would never get in.
        double own = Math.max(estimate.own(), Math.min(longestRecentPrefill, SIZE_BLIND_SHARE * deadline.firstToken()));
        double allowed = Math.min(CAUTION * deadline.start(), CAUTION * deadline.firstToken() - own);
        double excess = request.age(nowNanos) + queued - allowed;
        if (excess <= 0) {
            return Optional.empty();
        }
        return Optional.of(new Ending.Failed(
                Ending.Cause.OVERLOADED,
                text(
                        "The server is overloaded: about %.1f s of work is ahead of this request, too much for its"
                                + " deadline of %.1f s.",
                        queued, request.allowance(estimate.own())),
                retryAfter(excess, queued)));
    }

    boolean isCrowdedOut(Tenant tenant, long nowNanos) {
        return demand.isCrowdedOut(tenant, nowNanos);
    }

    /** Whether a request without a token will be late even if the forecast is pessimistic. */
    static boolean hopeless(Request request, double queued, double own, long nowNanos) {
        double age = request.age(nowNanos);
        return (!request.started && age + CAUTION * queued > request.deadline.start())
                || age + CAUTION * (queued + own) > request.deadline.firstToken();
    }

    /** @param own the whole of its prefill */
    Ending.Failed missed(Request request, double own, double backlog) {
        if (own > request.deadline.firstToken()) {
            return unreachable(request, own);
        }
        return new Ending.Failed(
                Ending.Cause.DEADLINE_MISSED,
                text("The first token can no longer come within the deadline of %.1f s.", request.allowance(own)),
                retryAfter(0, backlog));
    }

    Ending.Failed queueFull(int limit, double backlog) {
        return new Ending.Failed(
                Ending.Cause.QUEUE_FULL,
                "The queue is full: " + limit + " requests are waiting.",
                retryAfter(0, backlog));
    }

    /** Were every such request refused, an estimate that is too slow would never be corrected. */
    private boolean takeProbe(long nowNanos) {
        if (nowNanos - nextProbeNanos < 0) {
            return false;
        }
        nextProbeNanos = nowNanos + PROBE_INTERVAL.toNanos();
        return true;
    }

    private static Ending.Failed unreachable(Request request, double own) {
        return new Ending.Failed(
                Ending.Cause.DEADLINE_UNREACHABLE,
                text(
                        "This prompt needs about %.3f s even on an idle server, and its deadline is %.3f s. Allow more"
                                + " time, or shorten the prompt.",
                        own, request.deadline.firstToken()),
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
