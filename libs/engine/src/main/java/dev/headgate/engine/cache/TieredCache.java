package dev.headgate.engine.cache;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.index.KeyListener;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.Cost;
import dev.headgate.protocol.message.TierUse;
import dev.headgate.protocol.message.ToCache;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** An engine's whole cache. Any thread may call it; only the engine's may use {@link #device} and {@link #loader}. */
public final class TieredCache implements AutoCloseable {
    /** Flushes and prefetches that wait for the engine or the disk. More are refused. */
    private static final int MOST_ERRANDS = 64;

    private final List<CacheWatch> watches = new CopyOnWriteArrayList<>();
    private final AtomicLong deviceBytes = new AtomicLong();
    private final AtomicLong hostBytes = new AtomicLong();
    private final Semaphore errands = new Semaphore(MOST_ERRANDS);
    private final CacheStorage storage;
    private final HostOffloader hostOffloader;
    private final PagedCache device;
    private final Loader loader;
    private final Prefetcher prefetcher;

    /** @param engine runs a task on the engine's thread, between two steps */
    public TieredCache(KvPool pool, Tiers tiers, Supplier<Cost> cost, Executor engine) {
        long pageBytes = pool.blockBytes(Block.Kind.PAGE);
        Map<Tier, TierMeter> meters = new EnumMap<>(Tier.class);
        Stream.of(Tier.values())
                .forEach(
                        tier -> meters.put(tier, new TierMeter(tier, pageBytes, tiers.background(), tiers.warnings())));
        Tiers.Disk disk = tiers.disk();
        this.storage = new CacheStorage(
                pool,
                new SlotPool(pool.shape().pages(), counting(Tier.DEVICE, deviceBytes, pageBytes)),
                new SlotPool(
                        pool.shape().tails(), counting(Tier.DEVICE, deviceBytes, pool.blockBytes(Block.Kind.TAIL))),
                new HostTier(
                        tiers.host(),
                        pool.shape().layout(),
                        counting(Tier.HOST, hostBytes, pageBytes),
                        requireNonNull(meters.get(Tier.DISK)).droppedBlocks),
                disk == null
                        ? null
                        : new DiskTier(
                                disk, tiers.background(), requireNonNull(meters.get(Tier.DISK)), telling(Tier.DISK)),
                meters,
                tiers.background(),
                engine);
        this.hostOffloader = new HostOffloader(storage, tiers.writeBack());
        this.device = new PagedCache(storage, hostOffloader);
        this.loader = new Loader(storage, device, cost);
        this.prefetcher = new Prefetcher(storage);
    }

    public PagedCache device() {
        return device;
    }

    public Loader loader() {
        return loader;
    }

    public List<TierUse> use() {
        List<TierUse> tiers = new ArrayList<>();
        tiers.add(storage.meter(Tier.DEVICE)
                .use(deviceBytes.get(), storage.pool().shape().bytes()));
        if (storage.host().exists()) {
            tiers.add(
                    storage.meter(Tier.HOST).use(hostBytes.get(), storage.host().capacityBytes()));
        }
        DiskTier disk = storage.disk();
        if (disk != null) {
            tiers.add(storage.meter(Tier.DISK).use(disk.store.usedBytes(), disk.store.capacityBytes()));
        }
        tiers.add(storage.meter(Tier.PEER).use(0, 0));
        return tiers;
    }

    /**
     * Reports all that the tiers hold, and from then on each change.
     *
     * @param onChange runs, on any thread, when there is something to take after there was nothing
     */
    public CacheWatch watch(Runnable onChange) {
        var watch = new CacheWatch(onChange, watches::remove);
        watches.add(watch);
        storage.engine().execute(() -> {
            storage.pages().replay((key, entered) -> watch.add(Tier.DEVICE, key, entered));
            storage.states().replay((key, entered) -> watch.add(Tier.DEVICE, key, entered));
            storage.host().replay((key, entered) -> watch.add(Tier.HOST, key, entered));
        });
        DiskTier disk = storage.disk();
        if (disk != null) {
            disk.keeper.execute(() -> disk.store.replay((key, entered) -> watch.add(Tier.DISK, key, entered)));
        }
        return watch;
    }

    public void prefetch(ToCache.Prefetch wanted) {
        if (errands.tryAcquire()) {
            storage.engine().execute(() -> {
                errands.release();
                prefetcher.prefetch(wanted);
            });
        }
    }

    /** Forgets what is cached, in every tier down to {@code deepest}. Running sequences keep what they hold. */
    public CompletionStage<Void> flush(Tier deepest) {
        if (!errands.tryAcquire()) {
            return CompletableFuture.failedFuture(new IllegalStateException("too many flushes are under way"));
        }
        return CompletableFuture.completedFuture(deepest)
                .thenComposeAsync(this::clear, storage.engine())
                .whenComplete((_, _) -> errands.release());
    }

    private CompletableFuture<Void> clear(Tier deepest) {
        storage.pages().forgetAll();
        storage.states().forgetAll();
        if (deepest != Tier.DEVICE) {
            storage.host().clear();
        }
        DiskTier disk = storage.disk();
        return disk == null || deepest.compareTo(Tier.DISK) < 0
                ? CompletableFuture.completedFuture(null)
                : disk.clear();
    }

    /** For a clean stop, once: writes what the disk lacks, and completes with the number of blocks that it could not. */
    public CompletionStage<Long> persist() {
        if (storage.disk() == null) {
            return CompletableFuture.completedFuture(0L);
        }
        var done = new CompletableFuture<Long>();
        AtomicLong dropped = storage.meter(Tier.DISK).droppedBlocks;
        long before = dropped.get();
        storage.engine().execute(() -> hostOffloader.persist(() -> done.complete(dropped.get() - before)));
        return done;
    }

    /** Stops using the disk. */
    @Override
    public void close() {
        DiskTier disk = storage.disk();
        if (disk != null) {
            disk.close();
        }
    }

    private KeyListener telling(Tier tier) {
        return (key, entered) -> watches.forEach(watch -> watch.add(tier, key, entered));
    }

    private KeyListener counting(Tier tier, AtomicLong total, long bytes) {
        KeyListener watchers = telling(tier);
        return (key, entered) -> {
            total.addAndGet(entered ? bytes : -bytes);
            watchers.changed(key, entered);
        };
    }
}
