package dev.headgate.engine.cache;

import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.handover.PeerBlocks;
import dev.headgate.protocol.message.Cost;
import dev.headgate.protocol.message.Held;
import dev.headgate.protocol.net.Cancellable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Brings a sequence's prefix into the device's prefix cache from the tiers behind it. The sequence is then admitted like
 * any other, so whatever did not arrive is simply computed.
 */
public final class Loader {
    private static final int MOST_LOADS = 16;

    /** A load is given up this long after all those under way could have been computed. */
    private static final double PATIENCE_SECONDS = 2;

    /**
     * Where a sequence's blocks may come from, besides the host tier.
     *
     * @param borrowing whether another worker can compute the rest. Pages past the last recurrent state then need not
     *     be read from it.
     */
    public record Sources(boolean disk, @Nullable PeerBlocks peer, boolean borrowing) {}

    /** @param savedSeconds how long the loaded blocks would take to compute */
    public record Plan(TokenChain chain, PagedCache.Match reuse, double savedSeconds, Sources sources) {}

    private final CacheStorage storage;
    private final PagedCache cache;
    private final Supplier<Cost> cost;
    private final BlockFetcher fetcher;
    private final List<Load> loads = new ArrayList<>();

    Loader(CacheStorage storage, PagedCache cache, Supplier<Cost> cost) {
        this.storage = storage;
        this.cache = cache;
        this.cost = cost;
        this.fetcher = new BlockFetcher(storage);
    }

    /** Empty if the device has all that is worth having. */
    public Optional<Plan> plan(TokenChain chain, Sources sources) {
        if (!storage.host().exists() && sources.peer() == null) {
            return Optional.empty();
        }
        var holdings = new Holdings(chain, sources, cost.get());
        Reuse reuse = Reuse.best(storage.layout(), chain.reusablePages(), holdings);
        int resumable = reuse.tokens() / chain.pageTokens();
        int pages = resumable;
        while (sources.borrowing()
                && pages < chain.reusablePages()
                && inMemory(holdings.find(Block.Kind.PAGE, pages))) {
            pages++;
        }
        PagedCache.Match onDevice = cache.match(chain);
        if (reuse.deepest() == Tier.DEVICE && pages <= onDevice.pages()) {
            return Optional.empty();
        }
        double saved = holdings.computeSeconds(onDevice.resumablePages() * chain.pageTokens())
                - holdings.computeSeconds(pages * chain.pageTokens());
        return Optional.of(new Plan(chain, new PagedCache.Match(pages, resumable), saved, sources));
    }

    private static boolean inMemory(@Nullable Tier tier) {
        return tier == Tier.DEVICE || tier == Tier.HOST;
    }

    /**
     * Reserves pages for the whole sequence and starts a fresh plan, or does nothing for now.
     *
     * @param onEnd runs on the engine's thread, unless the load is closed first
     */
    public Optional<Load> start(Plan plan, int sparePages, Runnable onEnd) {
        if (loads.size() >= MOST_LOADS) {
            return Optional.empty();
        }
        // The host's blocks are pinned first, or blocks that are offloaded from the device could evict them.
        var load = new Load(plan, onEnd);
        Optional<PagedCache.Lease> lease = cache.reserve(plan.chain(), plan.reuse(), sparePages);
        if (lease.isEmpty()) {
            load.unpin();
            return Optional.empty();
        }
        load.begin(lease.get());
        return Optional.of(load);
    }

    private final class Holdings implements Reuse.Holdings {
        private final TokenChain chain;
        private final Held held;
        private final boolean disk;
        private final Cost speed;
        private final double[] secondsPerByte;

        Holdings(TokenChain chain, Sources sources, Cost speed) {
            PeerBlocks peer = sources.peer();
            this.disk = sources.disk();
            this.chain = chain;
            this.held = peer == null ? Held.NOTHING : peer.held();
            this.speed = speed;
            this.secondsPerByte = Stream.of(Tier.values())
                    .mapToDouble(tier -> storage.meter(tier).secondsPerByte())
                    .toArray();
        }

        @Override
        public @Nullable Tier find(Block.Kind kind, int page) {
            Tier nearest = storage.find(kind, chain.key(kind, page));
            Tier own = nearest == Tier.DISK && !disk ? null : nearest;
            boolean peerIsFaster = held.find(kind, page) != null
                    && (own == null || (own == Tier.DISK && secondsPerByte(Tier.PEER) < secondsPerByte(own)));
            return peerIsFaster ? Tier.PEER : own;
        }

        @Override
        @SuppressWarnings("EnumOrdinal")
        public double secondsPerByte(Tier tier) {
            return secondsPerByte[tier.ordinal()];
        }

        @Override
        public double computeSeconds(int fromToken) {
            return speed.prefillSeconds(fromToken, chain.length());
        }
    }

    /** Holds its sequence's reservation until it is closed, which keeps whatever has arrived. */
    public final class Load implements AutoCloseable {
        private final Plan plan;
        private final Runnable onEnd;
        private final List<LoadTarget.Part> parts = new ArrayList<>();
        private final List<HostTier.Entry> pins = new ArrayList<>();
        private final List<BlockFetcher.Pinned> fromHost = new ArrayList<>();
        private final Map<Tier, Integer> loadedTokens = new EnumMap<>(Tier.class);
        private Runnable finish = () -> {};
        private boolean closed;
        private boolean overdue;
        private int damaged;

        private Load(Plan plan, Runnable onEnd) {
            this.plan = plan;
            this.onEnd = onEnd;
            var holdings = new Holdings(plan.chain(), plan.sources(), cost.get());
            IntStream.range(0, plan.reuse().pages()).forEach(page -> want(Block.Kind.PAGE, page, holdings));
            if (storage.layout().tail() != null && plan.reuse().resumablePages() > 0) {
                want(Block.Kind.TAIL, plan.reuse().resumablePages() - 1, holdings);
            }
        }

        private void want(Block.Kind kind, int page, Holdings holdings) {
            // Only the disk can have lost a block since the plan was made, and reading it will show that.
            Tier tier = requireNonNullElse(holdings.find(kind, page), Tier.DISK);
            var part = new LoadTarget.Part(kind, page, plan.chain().key(kind, page), tier);
            if (tier == Tier.HOST) {
                HostTier host = storage.host();
                HostTier.Entry entry = host.pin(kind, part.key()).orElseThrow();
                pins.add(entry);
                fromHost.add(new BlockFetcher.Pinned(part, host.pieces(entry), host.seal(entry)));
            }
            if (tier != Tier.DEVICE) {
                parts.add(part);
            }
        }

        private void begin(PagedCache.Lease lease) {
            loads.add(this);
            double patience = PATIENCE_SECONDS
                    + loads.stream()
                            .mapToDouble(load -> load.plan.savedSeconds())
                            .sum();
            var target = new LoadTarget(storage.pool(), lease.slots());
            Map<Tier, CompletableFuture<?>> fetches = new EnumMap<>(Tier.class);
            fetches.put(Tier.HOST, fetcher.fromHost(fromHost, target));
            fetches.put(Tier.DISK, fetcher.fromDisk(from(Tier.DISK), target));
            PeerBlocks peer = plan.sources().peer();
            if (peer != null) {
                fetches.put(Tier.PEER, fetcher.fromPeer(from(Tier.PEER), peer, target));
            }
            Cancellable timer = storage.background()
                    .after(
                            Duration.ofNanos((long) (patience * 1e9)),
                            () -> storage.engine().execute(() -> giveUp(fetches, patience)));
            finish = () -> {
                timer.cancel();
                keep(target.close(), lease);
                lease.close();
            };
            var _ = CompletableFuture.allOf(fetches.values().toArray(CompletableFuture<?>[]::new))
                    .whenComplete((_, _) -> storage.engine().execute(this::end));
        }

        private List<LoadTarget.Part> from(Tier tier) {
            return parts.stream().filter(part -> part.tier() == tier).toList();
        }

        private void giveUp(Map<Tier, CompletableFuture<?>> fetches, double patience) {
            fetches.forEach((tier, fetch) -> {
                if (!closed && !fetch.isDone()) {
                    overdue = true;
                    long bytes = from(tier).stream()
                            .mapToLong(part -> storage.pool().blockBytes(part.kind()))
                            .sum();
                    storage.meter(tier).stalled(2 * patience / bytes);
                    storage.meter(tier)
                            .warn("A load from the " + tier.label() + " tier took too long, and is computed instead.");
                }
            });
            end();
        }

        private void end() {
            if (!closed) {
                close();
                onEnd.run();
            }
        }

        /** Whether it was given up for taking too long. */
        public boolean overdue() {
            return overdue;
        }

        public Map<Tier, Integer> loadedTokens() {
            return loadedTokens;
        }

        /** The blocks that had gone or changed. */
        public int damaged() {
            return damaged;
        }

        @Override
        public void close() {
            if (!closed) {
                closed = true;
                loads.remove(this);
                finish.run();
                unpin();
            }
        }

        private void keep(LoadTarget.Result result, PagedCache.Lease lease) {
            result.written().forEach((part, seal) -> {
                storage.countLoaded(part.tier(), part.kind());
                switch (part.kind()) {
                    case PAGE -> {
                        lease.adopt(part.page(), seal);
                        loadedTokens.merge(part.tier(), plan.chain().pageTokens(), Integer::sum);
                    }
                    case TAIL -> lease.saveTail((part.page() + 1) * plan.chain().pageTokens(), false);
                }
            });
            damaged = result.damaged().size();
            result.damaged().stream()
                    .filter(part -> part.tier() == Tier.HOST)
                    .forEach(part -> storage.host().forget(part.kind(), part.key()));
        }

        /** Last page first, so that a prefix is evicted from its end. */
        private void unpin() {
            pins.reversed().forEach(storage.host()::release);
        }
    }
}
