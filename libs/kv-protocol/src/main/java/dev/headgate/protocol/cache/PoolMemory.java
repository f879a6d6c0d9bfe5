package dev.headgate.protocol.cache;

import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;

/** The bytes of a pool, on the host or on a device. Any thread may use the parts that no running step touches. */
public interface PoolMemory {
    /** Fills host memory, and completes once it has or no longer can. */
    @FunctionalInterface
    interface Source {
        CompletionStage<?> fill(MemorySegment host);
    }

    /** A run of bytes in one rank's memory. */
    record Piece(RankMemory memory, long offset, long bytes) {}

    static RankMemory of(MemorySegment host) {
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

    /** A memory for each of the parts into which blocks are cut, in their order. Other ranks may hold copies. */
    List<RankMemory> parts();

    /** Where a range lies among {@link #parts}, in order. Whoever writes there then calls {@link #replicate}. */
    List<Piece> locate(long offset, long bytes);

    /** Brings the other ranks' copies of a range up to date. */
    CompletionStage<?> replicate(long offset, long bytes, Executor copier);
}
