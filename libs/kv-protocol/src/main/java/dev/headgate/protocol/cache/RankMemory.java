package dev.headgate.protocol.cache;

import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;

/** One rank's pool: a single run of bytes, which a transport may address itself. */
public interface RankMemory extends PoolMemory {
    long address();

    long bytes();

    boolean onGpu();

    /** Lets native code on the calling thread use {@link #address}. */
    default void bindThread() {}

    /** From the same place in another rank's pool. */
    default void copyFrom(RankMemory other, long offset, long bytes) {
        restore(offset, other.read(offset, bytes));
    }

    @Override
    default List<RankMemory> parts() {
        return List.of(this);
    }

    @Override
    default List<Piece> locate(long offset, long bytes) {
        return List.of(new Piece(this, Objects.checkFromIndexSize(offset, bytes, bytes()), bytes));
    }

    @Override
    default CompletionStage<?> replicate(long offset, long bytes, Executor copier) {
        return CompletableFuture.completedFuture(null);
    }

    /** The CRC-32C of each range. A device runs {@code meanwhile} while it works, so that ranks can work together. */
    default int[] checksums(long[] offsets, long[] lengths, Runnable meanwhile) {
        meanwhile.run();
        return checksums(offsets, lengths);
    }
}
