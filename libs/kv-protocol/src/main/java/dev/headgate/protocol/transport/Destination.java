package dev.headgate.protocol.transport;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.PoolMemory;
import dev.headgate.protocol.message.Exposure;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.Function;

/** Where in decode's pool a block is to land. */
public record Destination(PoolMemory memory, long offset, long bytes, Executor copier) {
    /** For a transport that delivers into host memory. */
    public CompletionStage<?> fillFrom(PoolMemory.Source source) {
        return memory.write(offset, bytes, source, copier);
    }

    /** One copy, from {@code offset} in a part of prefill's pool. */
    public record Run(int part, long offset, PoolMemory.Piece to) {}

    /**
     * For a transport that addresses both pools. It re-slices the block where the two workers' rank counts differ, and
     * reads each byte once, however many ranks hold it.
     *
     * @param mover starts a copy, and does not throw
     */
    public CompletionStage<?> fillInRuns(Block block, Exposure source, Function<Run, CompletionStage<?>> mover) {
        long partBytes = bytes / source.parts();
        long first = block.offset() / source.parts();
        if (first < 0 || first > source.partBytes() - partBytes) {
            return CompletableFuture.failedFuture(new IOException("the block lies outside the pool"));
        }
        List<CompletableFuture<?>> moves = new ArrayList<>();
        for (int part = 0; part < source.parts(); part++) {
            long from = first;
            for (PoolMemory.Piece piece : memory.locate(offset + part * partBytes, partBytes)) {
                moves.add(mover.apply(new Run(part, from, piece)).toCompletableFuture());
                from += piece.bytes();
            }
        }
        // Even a failure waits for all, so no copy can land after the result.
        return CompletableFuture.allOf(moves.toArray(CompletableFuture<?>[]::new))
                .thenCompose(_ -> memory.replicate(offset, bytes, copier));
    }
}
