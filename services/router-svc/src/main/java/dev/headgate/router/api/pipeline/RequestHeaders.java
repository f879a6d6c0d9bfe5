package dev.headgate.router.api.pipeline;

import dev.headgate.protocol.trace.Tracing;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import io.vertx.core.MultiMap;
import java.time.Duration;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** What is known of a request before its body: whose it is, when it came, and how long its client will wait. */
record RequestHeaders(
        Tenant tenant,
        @Nullable Duration deadline,
        @Nullable Duration clientTimeout,
        @Nullable String traceParent,
        long arrivedNanos) {
    private static final String DEADLINE = "x-ttft-deadline-ms";

    /** OpenAI's clients send it unasked, so a value that we cannot use is not the caller's mistake. */
    private static final String CLIENT_TIMEOUT = "x-stainless-read-timeout";

    private static final Pattern NUMBER = Pattern.compile("\\d{1,18}(\\.\\d{1,20})?");
    private static final long MAX_MILLIS = Duration.ofDays(7).toMillis();

    static RequestHeaders read(Tenant tenant, MultiMap headers) {
        String deadlineText = headers.get(DEADLINE);
        Duration deadline = duration(deadlineText, 1);
        if (deadlineText != null && deadline == null) {
            throw ApiError.badRequest(
                    "invalid_value",
                    DEADLINE,
                    "The header '" + DEADLINE + "' must be a number of milliseconds from 1 to " + MAX_MILLIS + ".");
        }
        return new RequestHeaders(
                tenant,
                deadline,
                duration(headers.get(CLIENT_TIMEOUT), 1000),
                headers.get(Tracing.HEADER),
                System.nanoTime());
    }

    /** The upload and the tokenizing count against the deadline too. */
    RequestContext context() {
        return new RequestContext(tenant, deadline, clientTimeout, Duration.ofNanos(System.nanoTime() - arrivedNanos));
    }

    private static @Nullable Duration duration(@Nullable String text, int millisPerUnit) {
        if (text == null || !NUMBER.matcher(text.strip()).matches()) {
            return null;
        }
        double millis = Double.parseDouble(text) * millisPerUnit;
        return millis >= 1 && millis <= MAX_MILLIS ? Duration.ofMillis(Math.round(millis)) : null;
    }
}
