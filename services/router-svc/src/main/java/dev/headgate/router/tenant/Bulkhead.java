package dev.headgate.router.tenant;

import io.smallrye.faulttolerance.api.TypedGuard;
import jakarta.enterprise.util.TypeLiteral;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Fault Tolerance's bulkhead as permits that a hang-up can return. Cancellation does not pass through a guard, so the
 * guarded call is only a future, which completes when its permit is released.
 */
final class Bulkhead {
    private final TypedGuard<CompletionStage<Void>> guard;
    private final Queue<CompletableFuture<Void>> permits = new ArrayDeque<>();

    /** Requests that were let in under a higher limit. */
    private int excess;

    /** @param held permits that requests already have */
    Bulkhead(int limit, int held) {
        guard = TypedGuard.create(new TypeLiteral<CompletionStage<Void>>() {})
                // On an event loop the guard would post the call for later, and we need its decision now.
                .withThreadOffload(true)
                .withThreadOffloadExecutor(Runnable::run)
                .withBulkhead()
                .limit(limit)
                .queueSize(1) // The least that it takes.
                .done()
                .build();
        for (int i = 0; i < held; i++) {
            excess += tryAcquire() ? 0 : 1;
        }
    }

    /** Never waits. The lock keeps a release on another thread from letting this call in after it has been refused. */
    synchronized boolean tryAcquire() {
        var released = new CompletableFuture<Void>();
        var entered = new AtomicBoolean();
        guard.get(() -> {
            entered.set(true);
            return released;
        });
        if (entered.get()) {
            permits.add(released);
        } else {
            // Refused or queued. If queued, it leaves the moment it gets its turn.
            released.complete(null);
        }
        return entered.get();
    }

    synchronized void release() {
        if (excess > 0) {
            excess--;
        } else {
            permits.remove().complete(null);
        }
    }
}
