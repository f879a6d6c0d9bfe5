package dev.headgate.engine.cache;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * What lies behind one engine's pool.
 *
 * @param host the host tier's memory, which is empty if there is none
 * @param writeBack whether a page is copied only when it is about to be evicted
 * @param disk needs a host tier, through which everything reaches it
 * @param warnings hears of a tier's trouble, at most once a minute
 */
public record Tiers(
        Background background,
        MemorySegment host,
        boolean writeBack,
        @Nullable Disk disk,
        Consumer<String> warnings) {
    /** An upper bound of the heap that indexes one page of the host tier. */
    public static final int HEAP_BYTES_PER_HOST_PAGE = 88;

    /** @param space the worker's {@link dev.headgate.protocol.cache.Fingerprint#space()} */
    public record Disk(Path folder, long capacityBytes, long space) {}

    public static Tiers none() {
        return new Tiers(Background.ofPlatform(), MemorySegment.NULL, false, null, _ -> {});
    }

    /** The smallest host tier that holds a prefix of one page. */
    public static long leastHostBytes(CacheLayout layout) {
        return (1L + HostTier.cellsPerState(layout)) * layout.blockBytes(Block.Kind.PAGE);
    }
}
