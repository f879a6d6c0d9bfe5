package dev.headgate.router.dispatch;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Who asks, and how long they will wait for a first token.
 *
 * @param deadline replaces the operator's
 * @param clientTimeout when the client will give up, which can only shorten the deadline
 * @param elapsed since the request reached the server
 * @param follows whether it is a further output or prompt of a request that has its first token, and so cannot be refused any more
 */
public record Terms(
        Tenant tenant,
        @Nullable Duration deadline,
        @Nullable Duration clientTimeout,
        Duration elapsed,
        boolean follows) {
    public static final Terms DEFAULT = new Terms(Tenant.DEFAULT, null, null, Duration.ZERO);

    public Terms(Tenant tenant, @Nullable Duration deadline, @Nullable Duration clientTimeout, Duration elapsed) {
        this(tenant, deadline, clientTimeout, elapsed, false);
    }

    public static Terms following(Tenant tenant) {
        return new Terms(tenant, null, null, Duration.ZERO, true);
    }
}
