package dev.headgate.router.cluster;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.generation.Pool;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.workers.WorkerStatus;
import java.time.Duration;
import java.util.function.Predicate;

/** Whether the router can serve, by the workers' last reports. Any thread may ask. */
public final class Readiness {
    /** A listed worker that has not even answered by now is dead, and must not keep traffic from the others. */
    private static final Duration PATIENCE_WITH_SILENT_WORKERS = Duration.ofSeconds(30);

    private final Pools pools;
    private final Directory directory;
    private final Predicate<Pool> loaded;
    private final Loop loop;
    private final long createdNanos;
    private volatile boolean started;

    /** @param loaded whether the router has the tokenizer of a model on Headgate's own workers */
    public Readiness(Pools pools, Directory directory, Predicate<Pool> loaded, Loop loop) {
        this.pools = pools;
        this.directory = directory;
        this.loaded = loaded;
        this.loop = loop;
        this.createdNanos = loop.nanoTime();
    }

    /** At first it waits for every worker. From then on it is enough that one model can be served. */
    public LoadReport.State state() {
        if (pools.draining()) {
            return LoadReport.State.DRAINING;
        }
        boolean decodeReady = pools.all().stream().anyMatch(pool -> pool.fleet().canServe());
        if (!started
                && decodeReady
                && pools.all().stream().allMatch(pool -> pool.relayed() || loaded.test(pool))
                && directory.snapshot().stream().allMatch(this::hasStarted)) {
            started = true;
        }
        if (!started) {
            return LoadReport.State.STARTING;
        }
        return decodeReady ? LoadReport.State.READY : LoadReport.State.DOWN;
    }

    /** One that was drained or lost before the first probe came is not waited for. */
    private boolean hasStarted(WorkerStatus worker) {
        return worker.state() != LoadReport.State.STARTING
                || (worker.report() == null && loop.nanoTime() - createdNanos > PATIENCE_WITH_SILENT_WORKERS.toNanos());
    }
}
