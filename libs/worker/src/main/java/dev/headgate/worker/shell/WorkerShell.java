package dev.headgate.worker.shell;

import dev.headgate.engine.cache.TieredCache;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Launch;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.http.ClusterSecret;
import dev.headgate.protocol.http.Http2Network;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Route;
import dev.headgate.protocol.net.Wire;
import dev.headgate.protocol.trace.Tracing;
import dev.headgate.protocol.transport.Http2Transport;
import dev.headgate.worker.Backend;
import dev.headgate.worker.BatchLog;
import dev.headgate.worker.CacheStreams;
import dev.headgate.worker.Reports;
import dev.headgate.worker.StartupLog;
import dev.headgate.worker.Worker;
import dev.headgate.worker.boot.BackendLoader;
import io.quarkus.runtime.Quarkus;
import io.vertx.core.Vertx;
import io.vertx.ext.web.Router;
import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jboss.logging.Logger;

/** Everything of a worker process but its side of the KV transfer, which the service adds. */
public final class WorkerShell {
    private static final Logger LOG = Logger.getLogger(WorkerShell.class);
    private static final Logger BATCHES = Logger.getLogger(BatchLog.class);
    private static final Duration DRAIN_CHECK_INTERVAL = Duration.ofMillis(20);

    private final Role role;
    private final Settings settings;
    private final ClusterSecret secret;
    private final VertxLoop loop;
    private final Worker worker;
    private final BackendLoader loader;
    private final ExecutorService background = Executors.newSingleThreadExecutor(
            Thread.ofPlatform().daemon().name("kv-copy").factory());
    private final ScheduledExecutorService watchdog = Executors.newSingleThreadScheduledExecutor(
            Thread.ofPlatform().daemon().name("watchdog").factory());
    private final Optional<ProcessHandle> parent = ProcessHandle.current().parent();
    private volatile boolean failed;
    private volatile boolean stopping;

    public WorkerShell(Role role, Settings settings, Vertx vertx) {
        var identity = new LoadReport.Identity(
                LoadReport.Role.valueOf(role.name()),
                Protocol.newEpoch(),
                ProcessHandle.current().pid(),
                Launch.version());
        this.role = role;
        this.settings = settings;
        this.secret = ClusterSecret.of(settings.get(Flags.CLUSTER_SECRET));
        this.loop = new VertxLoop(vertx);
        this.worker = new Worker(
                identity,
                loop,
                background,
                Tracing.to(settings.get(Flags.OTLP_TRACES_ENDPOINT), role.label(), Launch.version()));
        this.loader = new BackendLoader(settings, identity);
    }

    public Worker worker() {
        return worker;
    }

    public VertxLoop loop() {
        return loop;
    }

    /** With connections of its own. */
    public Http2Network newNetwork() {
        return new Http2Network(loop, secret, settings.get(Flags.CLUSTER_CA));
    }

    /** Lets the other side of a transfer session read the blocks that this worker keeps pinned for it. */
    public void lend(Router router, Http2Transport.Finder blocks) {
        router.get(Http2Transport.PATH)
                .handler(request -> Http2Transport.serve(loop, request.request(), blocks, worker.blockReader()));
    }

    /** Adds the routes that every worker has, and starts loading the model. */
    public void start(Router router, Supplier<LoadReport> report) {
        // Ahead of the service's own routes, whenever those are added.
        router.route("/internal/*").order(-1).handler(request -> {
            if (secret.admit(request.request())) {
                request.next();
            }
        });
        route(router, Route.REPORTS, new Reports(loop, report).acceptor());
        var cache = new CacheStreams(worker);
        route(router, Route.CACHE, cache.watchAcceptor());
        route(router, Route.FLUSH, cache.flushAcceptor());
        router.get("/health").handler(request -> {
            LoadReport.State state = worker.state();
            request.response()
                    .setStatusCode(state == LoadReport.State.READY ? 200 : 503)
                    .putHeader("content-type", "application/json")
                    .end("{\"state\":\"" + state.name().toLowerCase(Locale.ROOT) + "\"}");
        });
        Thread.ofPlatform().daemon().name("engine").start(this::runEngine);
    }

    public void route(Router router, Route<?, ?> route, Wire.Acceptor acceptor) {
        router.post(route.path()).handler(request -> Http2Network.accept(loop, request.request(), acceptor));
    }

    /** A worker whose engine has failed exits: its streams close, and so its requests move. */
    private void runEngine() {
        Thread self = Thread.currentThread();
        try {
            Backend backend = loader.load(
                    () -> LockSupport.unpark(self),
                    this::onDeviceFailure,
                    new StartupLog(System::nanoTime, LOG::info).andThen(worker::advance));
            worker.serve(backend);
            worker.watch(
                    settings.get(Flags.WATCHDOG_TIMEOUT),
                    () -> {
                        LOG.error("The engine has been stuck for --watchdog-timeout, so this worker exits");
                        exit(1);
                    },
                    (delay, tick) -> {
                        var _ = watchdog.schedule(tick, delay.toNanos(), TimeUnit.NANOSECONDS);
                    });
            var batches =
                    new BatchLog(backend.engine(), backend.pool().shape().pages(), System::nanoTime, BATCHES::info);
            while (!stopping) {
                if (backend.engine().step()) {
                    batches.afterStep();
                } else {
                    LockSupport.park();
                }
            }
        } catch (StartupException | ModelFileException e) {
            Launch.fail(role, String.valueOf(e.getMessage()));
            exit(Launch.EXIT_REFUSED);
        } catch (Throwable e) {
            fail("The engine failed", e);
        }
    }

    /** While loading, the same failure reaches the engine's thread, and is reported there in one line. */
    private void onDeviceFailure(RuntimeException failure) {
        if (worker.backend().isPresent()) {
            fail("The device failed", failure);
        }
    }

    /** One fault may surface on several threads and ranks. Only the first is logged. */
    private synchronized void fail(String what, Throwable cause) {
        if (!failed) {
            LOG.error(what, cause);
            exit(1);
        }
    }

    private void exit(int status) {
        worker.fail();
        failed = true;
        Quarkus.asyncExit(status);
    }

    /** Blocks while requests under way finish and the disk cache is completed, unless they cannot, or nobody is left to want them. */
    void drain() {
        Duration grace = settings.get(Flags.SHUTDOWN_GRACE);
        CompletableFuture<Void> drained = worker.drain(grace).toCompletableFuture();
        LoadReport.Load load = worker.report(null).load();
        int underWay = load.runningRequests() + load.waitingRequests();
        if (underWay > 0 && !failed && !orphaned()) {
            LOG.infof("shutting down: %d requests under way have %d ms to finish", underWay, grace.toMillis());
        }
        await(drained);
        worker.backend().ifPresent(backend -> persist(backend.engine().cache(), Launch.persistTime(settings)));
    }

    private void persist(TieredCache cache, Duration limit) {
        CompletableFuture<Long> written =
                cache.persist().toCompletableFuture().orTimeout(limit.toMillis(), TimeUnit.MILLISECONDS);
        await(written);
        if (written.isCompletedExceptionally()) {
            LOG.warnf(
                    "The disk cache is incomplete: %d s were too few to write it; raise --shutdown-grace",
                    limit.toSeconds());
        } else if (written.getNow(0L) > 0) {
            LOG.warnf("The disk cache is incomplete: %d blocks could not be written", written.join());
        }
    }

    private void await(CompletableFuture<?> done) {
        while (!done.isDone() && !failed && !orphaned()) {
            LockSupport.parkNanos(DRAIN_CHECK_INTERVAL.toNanos());
        }
    }

    private boolean orphaned() {
        return settings.get(Flags.EXIT_WITH_PARENT)
                && !ProcessHandle.current().parent().equals(parent);
    }

    public void stop() throws IOException {
        stopping = true;
        loader.close();
        worker.tracing().close();
    }
}
