package dev.headgate.router;

import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.generation.Pools;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jboss.logging.Logger;

/** Holds the process back until the requests under way have had their last bytes. */
final class Shutdown {
    private static final Logger LOG = Logger.getLogger(Shutdown.class);

    /** For the errors that go out at the end of the grace. */
    private static final Duration LAST_WRITES = Duration.ofSeconds(1);

    private Shutdown() {}

    /** Blocks. */
    static void drain(Pools pools, ApiRoutes routes, Duration grace) {
        int underWay = pools.queuedRequests() + pools.runningRequests();
        if (underWay > 0) {
            LOG.infof("shutting down: %d requests under way have %d ms to finish", underWay, grace.toMillis());
        }
        try {
            pools.drain(grace)
                    .thenCompose(_ -> routes.repliesWritten())
                    .toCompletableFuture()
                    .get(grace.plus(LAST_WRITES).toNanos(), TimeUnit.NANOSECONDS);
        } catch (TimeoutException _) {
            LOG.warn("shutting down although some clients are still sending, or have not read their replies");
        } catch (ExecutionException e) {
            LOG.error("The drain failed", e);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }
}
