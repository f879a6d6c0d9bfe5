package dev.headgate.router.request;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * A request's limits, in seconds from its arrival. Either may be infinite.
 *
 * @param start by when its prefill must begin. The default, "30 s plus its own prefill", is kept this way, so that a
 *     wrong estimate of a long prompt cannot throw away work that is nearly done.
 */
public record Deadline(double start, double firstToken) {
    public static final Deadline NONE = new Deadline(Double.POSITIVE_INFINITY, Double.POSITIVE_INFINITY);

    /** Forecasts err. A request is admitted with this much of its time planned, and dropped only if as far over. */
    public static final double CAUTION = 0.85;

    private static final double DEFAULT_START = 30;

    /** How long before a client's own timer a refusal leaves, so that the client hears it. */
    private static final double MAX_LEAD = 0.25;

    private static final double MAX_LEAD_SHARE = 0.05;

    public static Deadline of(Policy policy, RequestContext context) {
        Duration absolute = context.deadline() == null ? policy.ttftDeadline() : context.deadline();
        return new Deadline(
                absolute == null ? DEFAULT_START : Double.POSITIVE_INFINITY,
                Math.min(orNever(absolute), orNever(context.clientTimeout())));
    }

    public double nearest() {
        return Math.min(start, firstToken);
    }

    /** When its first token is due, if its own prefill takes {@code own}. */
    public double allowance(double own) {
        return Math.min(firstToken, start + own);
    }

    /** When a request that has no token yet is refused, whatever the forecast says. */
    public double cutoff() {
        return firstToken - Math.min(MAX_LEAD, MAX_LEAD_SHARE * firstToken);
    }

    private static double orNever(@Nullable Duration limit) {
        return limit == null ? Double.POSITIVE_INFINITY : Seconds.of(limit);
    }
}
