package dev.headgate.router.workers.headgate;

import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.Claim;
import dev.headgate.protocol.message.Flush;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Rivals;
import dev.headgate.protocol.message.TierUse;
import dev.headgate.protocol.message.ToCache;
import dev.headgate.protocol.message.ToDecode;
import dev.headgate.protocol.message.ToWorker;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Network;
import dev.headgate.protocol.net.Route;
import dev.headgate.router.workers.ClaimBoard;
import dev.headgate.router.workers.Outages;
import dev.headgate.router.workers.Worker;
import dev.headgate.router.workers.WorkerHealth;
import java.time.Duration;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The router's end of the streams to one of Headgate's workers. */
public final class HeadgateWorker implements Worker, ClaimBoard {
    private static final Duration RECONNECT_DELAY = Duration.ofMillis(250);

    /** Deleting millions of files takes this long. */
    private static final Duration FLUSH_PATIENCE = Duration.ofMinutes(5);

    /** Of all workers together, at 12 to 24 bytes each. A block beyond them is served, but not predicted. */
    private static final int MOST_MIRRORED_BLOCKS = 12_000_000;

    private static final String NOT_HEADGATE = "it does not speak HTTP/2, so it is not a worker of Headgate's;"
            + " list other engines with --worker-urls, or add --pd-disaggregation";

    /** @param routerId a random number, by which workers tell this router from others */
    public static Worker.Factory factory(Loop loop, Network network, long routerId) {
        Set<Worker> connected = new HashSet<>();
        return health -> new HeadgateWorker(health, loop, network, routerId, connected);
    }

    private final WorkerHealth health;
    private final Loop loop;
    private final Network network;
    private final long routerId;
    private final Set<Worker> connected;
    private final CacheMirror cache;
    private Cancellable connection = () -> {};
    private @Nullable Channel<LoadReport, ToWorker> reports;
    private long reportNanos;
    private Claim claimed = Claim.NONE;
    private long claimedNanos;

    private HeadgateWorker(WorkerHealth health, Loop loop, Network network, long routerId, Set<Worker> connected) {
        this.health = health;
        this.loop = loop;
        this.network = network;
        this.routerId = routerId;
        this.connected = connected;
        this.cache = new CacheMirror(() -> MOST_MIRRORED_BLOCKS / connected.size());
    }

    @Override
    public WorkerHealth health() {
        return health;
    }

    @Override
    public void connect() {
        connected.add(this);
        var channel = Channel.connect(loop, network, health.url(), Route.REPORTS, new Channel.Listener<LoadReport>() {
            @Override
            public void onMessage(LoadReport report) {
                reportNanos = loop.nanoTime();
                health.onReport(report);
                if (health.state() == LoadReport.State.DOWN) {
                    cache.forget();
                } else if (report.state() == LoadReport.State.READY) {
                    cache.follow(loop, network, health.url());
                }
            }

            @Override
            public void onLost(String reason) {
                cache.forget();
                health.onUnreachable(Outages.Kind.LOST, reason.contains("not SETTINGS") ? NOT_HEADGATE : reason);
                connection = loop.schedule(RECONNECT_DELAY, HeadgateWorker.this::connect);
            }
        });
        connection = channel::close;
        reports = channel;
        claimed = Claim.NONE;
        channel.send(new ToWorker.Subscribe(Protocol.VERSION, routerId));
    }

    @Override
    public void disconnect() {
        connected.remove(this);
        connection.cancel();
        cache.forget();
    }

    @Override
    public Cancellable start(Assignment assignment, Listener listener) {
        Worker prefill = assignment.prefill();
        var channel = Channel.connect(loop, network, health.url(), Route.GENERATE, listener);
        channel.send(new ToDecode.Start(
                incarnation(),
                assignment.generation(),
                prefill == null ? null : prefill.incarnation(),
                assignment.useDisk()));
        return channel::close;
    }

    @Override
    public boolean letsOvertake() {
        return true;
    }

    @Override
    public CompletableFuture<Optional<String>> flush(Tier deepest) {
        var problem = new CompletableFuture<Optional<String>>();
        var channel = Channel.connect(loop, network, health.url(), Route.FLUSH, new Channel.Listener<Flush.Answer>() {
            @Override
            public void onMessage(Flush.Answer answer) {
                problem.complete(Optional.ofNullable(answer.problem()));
            }

            @Override
            public void onLost(String reason) {
                problem.complete(Optional.of(reason));
            }
        });
        Cancellable timer = loop.schedule(
                FLUSH_PATIENCE,
                () -> problem.complete(Optional.of("not done within " + FLUSH_PATIENCE.toMinutes() + " minutes")));
        channel.send(new Flush(deepest));
        return problem.whenComplete((_, _) -> {
            channel.close();
            timer.cancel();
        });
    }

    @Override
    public Reuse cachedPrefix(TokenChain tokens) {
        return Reuse.best(layout(), tokens.reusablePages(), new Reuse.Holdings() {
            @Override
            public @Nullable Tier find(Block.Kind kind, int page) {
                return cache.find(tokens.key(kind, page));
            }

            @Override
            public double secondsPerByte(Tier tier) {
                return HeadgateWorker.this.secondsPerByte(tier);
            }

            @Override
            public double computeSeconds(int fromToken) {
                return cost().prefillSeconds(fromToken, tokens.length());
            }
        });
    }

    @Override
    public void prefetch(TokenChain tokens, Reuse prefix) {
        int pages = prefix.tokens() / tokens.pageTokens();
        cache.prefetch(new ToCache.Prefetch(
                IntStream.range(0, pages)
                        .mapToObj(page -> tokens.key(Block.Kind.PAGE, page))
                        .filter(key -> cache.find(key) == Tier.DISK)
                        .toList(),
                layout().tail() == null ? null : tokens.key(Block.Kind.TAIL, pages - 1)));
    }

    @Override
    public double secondsToFetch(int tokens) {
        CacheLayout layout = layout();
        long bytes = tokens / layout.pageTokens() * layout.blockBytes(Block.Kind.PAGE);
        return (bytes + layout.blockBytes(Block.Kind.TAIL)) * secondsPerByte(Tier.PEER);
    }

    @Override
    public Optional<ClaimBoard> claimBoard() {
        return Optional.of(this);
    }

    @Override
    public Rivals read() {
        LoadReport report = health.lastReport();
        Rivals others = report == null ? null : report.rivals();
        return others == null ? Rivals.NONE : others.after((loop.nanoTime() - reportNanos) / 1e9);
    }

    @Override
    public boolean wantsClaim() {
        return read().routers() > 0 || !claimed.equals(Claim.NONE);
    }

    /** Sends nothing while what the others know still holds. */
    @Override
    public void post(Claim latest) {
        Claim.Queued known = claimed.queued().after((loop.nanoTime() - claimedNanos) / 1e9);
        if (reports != null
                && !(latest.with(claimed.queued()).equals(claimed)
                        && latest.queued().resembles(known))) {
            reports.send(new ToWorker.Book(latest));
            claimed = latest;
            claimedNanos = loop.nanoTime();
        }
    }

    private CacheLayout layout() {
        return capacity().fingerprint().layout();
    }

    /** Infinite for a tier that it lacks. */
    private double secondsPerByte(Tier tier) {
        for (TierUse use : report().tiers()) {
            if (use.tier() == tier) {
                return use.secondsPerByte();
            }
        }
        return Double.POSITIVE_INFINITY;
    }
}
