package dev.headgate.router.request;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Who asks, and how long they will wait for a first token.
 *
 * @param deadline replaces the operator's
 * @param clientTimeout when the client will give up, which can only shorten the deadline
 * @param elapsed since the request reached the server
 */
public record RequestContext(
        Tenant tenant,
        @Nullable Duration deadline,
        @Nullable Duration clientTimeout,
        Duration elapsed) {
    public static final RequestContext DEFAULT = new RequestContext(Tenant.DEFAULT, null, null, Duration.ZERO);
}
