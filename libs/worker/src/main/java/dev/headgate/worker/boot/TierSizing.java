package dev.headgate.worker.boot;

import static dev.headgate.launch.Units.formatBytes;

import dev.headgate.engine.cache.Tiers;
import dev.headgate.engine.disk.DiskStore;
import dev.headgate.launch.Flags;
import dev.headgate.launch.HostMemory;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.protocol.FileFailures;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.Optional;

/**
 * Sizes the host and disk tiers, or explains with the numbers why they do not fit.
 *
 * @param availableBytes host memory, on the host and in the container, before this worker took any
 */
record TierSizing(Settings settings, long availableBytes, long heapBytes) {
    private static final double RATIO_WITH_DISK = 2;
    private static final long DEFAULT_DISK_BYTES = 10_000_000_000L;
    private static final double INDEX_SHARE_OF_HEAP = 0.25;

    static TierSizing of(Settings settings) {
        return new TierSizing(
                settings, HostMemory.availableBytes(), Runtime.getRuntime().maxMemory());
    }

    /** Refuses what it can before the weights are downloaded. */
    void checkEarly(CacheLayout layout) {
        if (settings.get(Flags.HICACHE_SIZE) > 0) {
            requireHostMemory(layout, settings.get(Flags.HICACHE_SIZE) / workers(), PoolSizing.RUNTIME_BYTES);
        }
        Path folder = settings.get(Flags.HICACHE_DIR).orElse(null);
        if (folder == null) {
            if (settings.get(Flags.HICACHE_DISK_SIZE).isPresent()) {
                throw new StartupException("--hicache-disk-size needs --hicache-dir");
            }
            return;
        }
        long least = DiskStore.leastCapacity(layout.blockBytes(Block.Kind.PAGE), layout.blockBytes(Block.Kind.TAIL));
        if (diskBytes() < least) {
            throw new StartupException("--hicache-disk-size is " + formatBytes(diskBytes())
                    + ", and one page of this model needs " + formatBytes(least));
        }
        try {
            DiskStore.prepare(folder);
        } catch (IOException e) {
            throw new StartupException("--hicache-dir " + folder + " cannot be used: " + FileFailures.reason(e), e);
        }
    }

    /**
     * This worker's host tier, in whole pages; 0 if it has none.
     *
     * @param otherBytes the host memory that its weights and pool take
     */
    long hostBytes(PoolShape pool, long otherBytes) {
        long size = settings.get(Flags.HICACHE_SIZE);
        if (size == 0 && ratio().isEmpty()) {
            return 0;
        }
        long bytes = size > 0 ? size / workers() : (long) (ratio().orElseThrow() * pool.bytes());
        requireHostMemory(pool.layout(), bytes, otherBytes + PoolSizing.RUNTIME_BYTES);
        return bytes - bytes % pool.layout().blockBytes(Block.Kind.PAGE);
    }

    long diskBytes() {
        return settings.get(Flags.HICACHE_DISK_SIZE).orElse(DEFAULT_DISK_BYTES);
    }

    private void requireHostMemory(CacheLayout layout, long bytes, long otherBytes) {
        String asked = settings.get(Flags.HICACHE_SIZE) > 0
                ? "--hicache-size " + formatBytes(settings.get(Flags.HICACHE_SIZE))
                : "--hicache-ratio "
                        + BigDecimal.valueOf(ratio().orElseThrow())
                                .stripTrailingZeros()
                                .toPlainString();
        if (bytes < Tiers.leastHostBytes(layout)) {
            throw new StartupException(asked + " gives a worker " + formatBytes(bytes)
                    + " of host cache, and one page of this model needs " + formatBytes(Tiers.leastHostBytes(layout)));
        }
        long pages = bytes / layout.blockBytes(Block.Kind.PAGE);
        double indexBytes = (double) pages * Tiers.HEAP_BYTES_PER_HOST_PAGE;
        double restBytes = otherBytes + indexBytes;
        requireMemory(
                asked,
                workers(),
                bytes,
                restBytes,
                settings.get(Flags.HOST_MEMORY).orElse(availableBytes));
        // A worker that restarts finds the host as it is now.
        requireMemory(asked, 1, bytes, restBytes, availableBytes);
        if (indexBytes > INDEX_SHARE_OF_HEAP * heapBytes) {
            throw new StartupException(asked + " gives a worker " + pages + " pages, whose index takes "
                    + formatBytes((long) indexBytes) + ", over a quarter of its " + formatBytes(heapBytes)
                    + " heap; raise -Xmx in HEADGATE_JAVA_OPTS");
        }
    }

    private static void requireMemory(String asked, int workers, long cacheBytes, double restBytes, long available) {
        double total = workers * (cacheBytes + restBytes);
        if (total > available) {
            throw new StartupException("not enough memory for " + asked + ": "
                    + (workers == 1 ? "a worker" : workers + " workers, each") + " with " + formatBytes(cacheBytes)
                    + " of host cache and at least " + formatBytes((long) restBytes) + " besides, would take "
                    + formatBytes((long) total) + ", and " + formatBytes(available) + " is available");
        }
    }

    private Optional<Double> ratio() {
        return settings.get(Flags.HICACHE_RATIO)
                .or(() -> settings.get(Flags.HICACHE_DIR).map(_ -> RATIO_WITH_DISK));
    }

    private int workers() {
        return settings.get(Flags.WORKERS_PER_HOST);
    }
}
