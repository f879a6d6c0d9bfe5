package dev.headgate.worker;

import dev.headgate.engine.Engine;
import dev.headgate.engine.Job;
import dev.headgate.engine.JobEvent;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Startup;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.trace.Tracing;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One start of one worker. Any thread may read its state. */
public final class Worker {
    private static final Duration DRAIN_CHECK_INTERVAL = Duration.ofMillis(50);

    private final LoadReport.Identity identity;
    private final Loop loop;
    private final Executor background;
    private final Tracing tracing;
    private volatile boolean draining;
    private volatile boolean failed;
    private volatile @Nullable Watchdog watchdog;
    private volatile @Nullable Backend backend;
    private volatile Startup startup = new Startup(Startup.Phase.LOAD, 0);

    /** @param background runs copies and checksums, in the order given */
    public Worker(LoadReport.Identity identity, Loop loop, Executor background, Tracing tracing) {
        this.tracing = tracing;
        this.identity = identity;
        this.loop = loop;
        this.background = background;
    }

    public LoadReport.Identity identity() {
        return identity;
    }

    public Loop loop() {
        return loop;
    }

    public Executor background() {
        return background;
    }

    public Tracing tracing() {
        return tracing;
    }

    public LoadReport.State state() {
        if (backend == null) {
            return LoadReport.State.STARTING;
        }
        Watchdog watching = watchdog;
        if (failed || (watching != null && watching.stuck())) {
            return LoadReport.State.DOWN;
        }
        return draining ? LoadReport.State.DRAINING : LoadReport.State.READY;
    }

    public Optional<Backend> backend() {
        return Optional.ofNullable(backend);
    }

    /** Any thread may tell how far the start has come. */
    public void advance(Startup reached) {
        startup = reached;
    }

    public void serve(Backend loaded) {
        backend = loaded;
    }

    /** Reports the worker down while its engine is stuck, and gives up on it after {@code timeout}. Needs a backend. */
    public void watch(Duration timeout, Runnable onHopeless) {
        watch(timeout, onHopeless, loop::schedule);
    }

    /** The same, ticking on a thread that a blocked loop does not stop. */
    public void watch(Duration timeout, Runnable onHopeless, BiConsumer<Duration, Runnable> scheduler) {
        var started = new Watchdog(scheduler, backend().orElseThrow().engine(), timeout, onHopeless);
        watchdog = started;
        scheduler.accept(Duration.ZERO, started::tick);
    }

    /** Where the pool's blocks may be read for a peer. A read from a GPU waits for it, which the loop must not. */
    public Executor blockReader() {
        return read -> {
            if (backend().orElseThrow().pool().memory().parts().getFirst().onGpu()) {
                background.execute(read);
            } else {
                read.run();
            }
        };
    }

    /** The engine or its device is beyond use. */
    public void fail() {
        failed = true;
    }

    /** Refuses new work, and completes once the rest has ended or {@code grace} has passed. */
    public CompletionStage<Void> drain(Duration grace) {
        draining = true;
        var drained = new CompletableFuture<Void>();
        long endNanos = loop.nanoTime() + grace.toNanos();
        // Even an idle worker stays until its routers have heard, or they would take it for a crash.
        loop.schedule(Reports.CHECK_INTERVAL.plus(DRAIN_CHECK_INTERVAL), () -> awaitIdle(drained, endNanos));
        return drained.minimalCompletionStage();
    }

    private void awaitIdle(CompletableFuture<Void> drained, long endNanos) {
        if (backend().map(loaded -> loaded.engine().idle()).orElse(true)
                || state() == LoadReport.State.DOWN
                || loop.nanoTime() - endNanos >= 0) {
            drained.complete(null);
        } else {
            loop.schedule(DRAIN_CHECK_INTERVAL, () -> awaitIdle(drained, endNanos));
        }
    }

    /** Why a request that is meant for {@code epoch} cannot be taken. If there is no reason, there is a backend. */
    public Optional<Failure> refusal(String epoch) {
        if (!identity.epoch().equals(epoch)) {
            return Optional.of(new Failure(Failure.Cause.UNAVAILABLE, "the worker has restarted"));
        }
        LoadReport.State state = state();
        if (state != LoadReport.State.READY) {
            return Optional.of(new Failure(
                    Failure.Cause.UNAVAILABLE, "the worker is " + state.name().toLowerCase(Locale.ROOT)));
        }
        return Optional.empty();
    }

    /** Submits a job whose events arrive on the loop. */
    public Engine.Submission submit(Job job, Consumer<JobEvent> listener) {
        return backend().orElseThrow().engine().submit(job, loop, listener);
    }

    public LoadReport report(LoadReport.@Nullable Transfers transfers) {
        LoadReport.State current = state();
        Backend loaded = backend;
        Watchdog watching = watchdog;
        return loaded == null
                ? new LoadReport(
                        identity, current, null, null, LoadReport.Load.IDLE, List.of(), transfers, null, startup, 0)
                : new LoadReport(
                        identity,
                        current,
                        loaded.capacity(),
                        loaded.engine().cost(),
                        loaded.engine().load(),
                        loaded.engine().cache().use(),
                        transfers,
                        null,
                        null,
                        watching == null ? 0 : watching.reportedSeconds());
    }
}
