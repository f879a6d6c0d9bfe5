package dev.headgate.protocol.cache;

import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;

/** The bytes of a pool, on the host or on a device. Any thread may use the parts that no running step touches. */
public interface PoolMemory {
    /** Fills host memory, and completes once it has or no longer can. */
    @FunctionalInterface
    interface Source {
        CompletionStage<?> fill(MemorySegment host);
    }

    static PoolMemory of(MemorySegment host) {
        return new HostPoolMemory(host);
    }

    void copy(long fromOffset, long toOffset, long bytes);

    /** The CRC-32C of each range. */
    int[] checksums(long[] offsets, long[] lengths);

    /** The bytes themselves if the host can address them, and otherwise a copy. */
    MemorySegment read(long offset, long bytes);

    /** Fills {@code host} from the pool. */
    void save(long offset, MemorySegment host);

    /** Copies {@code host} into the pool. */
    void restore(long offset, MemorySegment host);

    /** Writes what {@code source} gives, in place or through a buffer that {@code copier} then moves. */
    CompletionStage<?> write(long offset, long bytes, Source source, Executor copier);
}
