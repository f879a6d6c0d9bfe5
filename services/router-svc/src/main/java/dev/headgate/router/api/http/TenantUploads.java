package dev.headgate.router.api.http;

import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Tenant;
import io.vertx.core.Future;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/**
 * Bounds the bodies that one tenant may be sending at once. Its other limits apply only once a body has arrived, so stalled
 * uploads could otherwise take all of the router's connections. Thread-safe.
 */
public final class TenantUploads {
    /** So many may overlap in an ordinary burst. */
    private static final int LEAST = 64;

    private final Map<String, AtomicInteger> arriving = new ConcurrentHashMap<>();

    /** Fails with an {@link ApiError} if the tenant has a limit on its concurrent requests, and is far beyond it. */
    public <T> Future<T> within(Tenant tenant, Supplier<Future<T>> upload) {
        AtomicInteger count = arriving.computeIfAbsent(tenant.name(), _ -> new AtomicInteger());
        int most = Math.max(LEAST, tenant.maxChoices());
        Future<T> received = count.incrementAndGet() <= most
                ? upload.get()
                : Future.failedFuture(ApiError.of(new EndReason.Failed(
                        EndReason.Cause.TENANT_CONCURRENCY,
                        "Tenant " + tenant.name() + " is already sending the bodies of " + most + " requests.",
                        Duration.ofSeconds(1))));
        return received.andThen(_ -> count.decrementAndGet());
    }
}
