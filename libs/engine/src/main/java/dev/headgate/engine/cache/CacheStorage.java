package dev.headgate.engine.cache;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.Tier;
import java.util.Map;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * The parts of one engine's cache, as those who move blocks among them need them.
 *
 * @param engine runs a task on the engine's thread, between two steps
 */
record CacheStorage(
        KvPool pool,
        SlotPool pages,
        SlotPool states,
        HostTier host,
        @Nullable DiskTier disk,
        Map<Tier, TierMeter> meters,
        Background background,
        Executor engine) {
    CacheLayout layout() {
        return pool.shape().layout();
    }

    SlotPool device(Block.Kind kind) {
        return kind == Block.Kind.PAGE ? pages : states;
    }

    TierMeter meter(Tier tier) {
        return requireNonNull(meters.get(tier));
    }

    /** The nearest of the worker's own tiers that has the block. */
    @Nullable
    Tier find(Block.Kind kind, PrefixHash key) {
        if (device(kind).find(key) != SlotPool.NONE) {
            return Tier.DEVICE;
        }
        if (host.contains(kind, key)) {
            return Tier.HOST;
        }
        return onDisk(key) ? Tier.DISK : null;
    }

    boolean onDisk(PrefixHash key) {
        return disk != null && disk.store.contains(key);
    }

    void countLoaded(Tier tier, Block.Kind kind) {
        meter(tier).loadedTokens.addAndGet(kind == Block.Kind.PAGE ? layout().pageTokens() : 0);
    }
}
