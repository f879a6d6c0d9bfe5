package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.decode.RequestStreams;
import dev.headgate.engine.Engine;
import dev.headgate.engine.cache.Background;
import dev.headgate.engine.cache.Tiers;
import dev.headgate.engine.draft.Speculation;
import dev.headgate.engine.grammar.Grammars;
import dev.headgate.prefill.TransferSessions;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Startup;
import dev.headgate.protocol.message.TierUse;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Route;
import dev.headgate.protocol.trace.Tracing;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.Span;
import dev.headgate.worker.Backend;
import dev.headgate.worker.BatchLog;
import dev.headgate.worker.CacheStreams;
import dev.headgate.worker.Reports;
import dev.headgate.worker.Worker;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.stream.IntStream;

/** One start of a worker: the real engine and streams, with steps that take virtual time. */
final class SimWorker {
    final URI url;
    final LoadReport.Role role;
    final Host host;
    final Engine engine;
    final KvPool pool;
    final RequestStreams streams;
    final Worker worker;
    final MemorySegment hostCache;
    final List<String> batchLines = new ArrayList<>();
    private final BatchLog batchLog;
    final List<String> warnings = new ArrayList<>();

    /** A step that computes this token kills the process. */
    int fatalToken = -1;

    /** How much longer than usual its steps take. */
    double slowdown = 1;

    final WorkerSpec spec;
    private Duration stepTime = Duration.ZERO;
    private boolean stepping;
    private long thawNanos;

    SimWorker(Cluster cluster, URI url, LoadReport.Role role, WorkerSpec spec) {
        this.url = url;
        this.role = role;
        this.spec = spec;
        this.host = new Host(cluster.world);
        String epoch = HexFormat.of().toHexDigits(cluster.world.random.nextLong());
        var memory = MemorySegment.ofArray(new byte[Math.toIntExact(spec.pool().bytes())]);
        this.pool = new KvPool(spec.pool(), memory);
        this.hostCache =
                MemorySegment.ofArray(new byte[Math.toIntExact(spec.hostPages * pool.blockBytes(Block.Kind.PAGE))]);
        var fingerprint = new Fingerprint(
                spec.protocol, "config", spec.weights, "hash", spec.pool().layout());
        var disk = new Tiers.Disk(cluster.disk.folder(), spec.diskBytes, fingerprint.space());
        this.engine = new Engine(
                program(new HashModel(pool)),
                pool,
                new Tiers(
                        new Threads(cluster, host),
                        hostCache,
                        spec.writeBack,
                        spec.diskBytes == 0 ? null : disk,
                        warnings::add),
                spec.limits(),
                Grammars.without(HashModel.VOCABULARY),
                new Speculation(chain -> new FallibleGuesser(chain, cluster.world), spec.draftTokens),
                spec.pace(cluster.world),
                () -> host.execute(this::step));
        this.worker = new Worker(
                new LoadReport.Identity(role, epoch, 0, "sim"),
                host,
                host.thread(() -> cluster.world.upTo(cluster.faults.latency)),
                Tracing.OFF);
        var backend = new Backend(engine, pool, fingerprint, spec.limits(), 1, null);
        if (spec.loadTime.isZero()) {
            serve(backend);
        } else {
            worker.advance(Startup.of(Startup.Phase.LOAD, 0.4));
            host.schedule(spec.loadTime, () -> serve(backend));
        }

        this.batchLog = new BatchLog(engine, spec.pages, host::nanoTime, batchLines::add);
        cluster.transport.register(epoch, memory);
        var cacheStreams = new CacheStreams(worker);
        cluster.network.serve(host, url, Route.CACHE, cacheStreams.watchAcceptor());
        cluster.network.serve(host, url, Route.FLUSH, cacheStreams.flushAcceptor());
        if (role == LoadReport.Role.PREFILL) {
            streams = null;
            cluster.network.serve(host, url, Route.ROOM, new TransferSessions(worker, cluster.transport).acceptor());
        } else {
            streams = new RequestStreams(
                    worker, cluster.network.from(host), cluster.transport, spec.localPrefillTokens, _ -> {});
            cluster.network.serve(host, url, Route.GENERATE, streams.acceptor());
        }
        cluster.network.serve(
                host,
                url,
                Route.REPORTS,
                new Reports(host, () -> worker.report(streams == null ? null : streams.transfers())).acceptor());
    }

    private void serve(Backend backend) {
        worker.serve(backend);
        if (spec.watched) {
            worker.watch(Duration.ofMinutes(5), host::kill);
        }
    }

    /** Its engine hangs in the next step, while the rest of the process goes on. */
    void freeze(Duration duration) {
        thawNanos = host.nanoTime() + duration.toNanos();
    }

    /** As SIGTERM does. */
    void stop() {
        var _ = worker.drain(Duration.ofSeconds(30)).thenRun(host::kill);
    }

    /** Writes at the end of the step, which is the worst moment for pages that were given up during it. */
    private Program program(HashModel model) {
        return spans -> {
            assertThat(spans.stream().mapToInt(Span::count).sum())
                    .isLessThanOrEqualTo(spec.limits().maxStepTokens());
            assertThat(engine.load().runningRequests()).isLessThanOrEqualTo(spec.runningRequests);
            stepTime = Duration.ofNanos((long) (slowdown * spec.stepTime(spans).toNanos()));
            return () -> {
                if (spans.stream().anyMatch(this::isFatal)) {
                    host.kill();
                }
                return model.run(spans);
            };
        };
    }

    private boolean isFatal(Span span) {
        return IntStream.range(span.from(), span.end()).anyMatch(position -> span.tokens()[position] == fatalToken);
    }

    /** Flips a bit in half of the pages and tails. Only for an idle worker, whose pool is all cache. */
    void damageCache(World world) {
        assertThat(engine.idle()).isTrue();
        IntStream.range(0, pool.shape().pages())
                .filter(_ -> world.chance(0.5))
                .forEach(slot -> VirtualTransport.flipBit(world, pool.block(Block.Kind.PAGE, slot)));
        IntStream.range(0, pool.shape().tails())
                .filter(_ -> world.chance(0.5))
                .forEach(slot -> VirtualTransport.flipBit(world, pool.block(Block.Kind.TAIL, slot)));
    }

    /** Flips a bit in about half of the host tier's pages, also while they are being copied. */
    void damageHostCache(World world) {
        IntStream.range(0, spec.hostPages / 2).forEach(_ -> VirtualTransport.flipBit(world, hostCache));
    }

    TierUse tier(Tier tier) {
        return engine.cache().use().stream()
                .filter(use -> use.tier() == tier)
                .findFirst()
                .orElseThrow();
    }

    private record Threads(Cluster cluster, Host host) implements Background {
        private static final Duration STALL = Duration.ofSeconds(8);

        @Override
        public Executor thread(String name) {
            boolean disk = List.of("cache-disk", "cache-read", "cache-prefetch").contains(name);
            World world = cluster.world;
            return host.thread(() ->
                    disk && world.chance(cluster.faults.stalledDisk) ? STALL : world.upTo(cluster.faults.latency));
        }

        @Override
        public Cancellable after(Duration delay, Runnable task) {
            return host.schedule(delay, task);
        }

        @Override
        public long nanoTime() {
            return host.nanoTime();
        }
    }

    private void step() {
        if (!stepping && engine.launch()) {
            stepping = true;
            host.schedule(stepTime.plusNanos(Math.max(0, thawNanos - host.nanoTime())), () -> {
                engine.complete();
                batchLog.afterStep();
                stepping = false;
                step();
            });
        }
    }
}
