package dev.headgate.protocol.cache;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/** Host buffers on the way into a pool that a source cannot fill in place. */
public final class Staging {
    /**
     * A page can be megabytes, and every transfer session may be reading several. This many are on their way at once.
     */
    private static final int TURNS = 8;

    private final List<CompletionStage<?>> lastInTurn =
            new ArrayList<>(Collections.nCopies(TURNS, CompletableFuture.completedFuture(null)));
    private int nextTurn;

    /** Has {@code source} fill a buffer, which {@code store} then takes on the copier. */
    public synchronized CompletionStage<?> write(
            long bytes, PoolMemory.Source source, Consumer<MemorySegment> store, Executor copier) {
        CompletionStage<?> written = lastInTurn
                .get(nextTurn)
                .handle((_, _) -> bytes)
                .thenComposeAsync(
                        size -> {
                            MemorySegment host = buffer(size);
                            return source.fill(host).thenRunAsync(() -> store.accept(host), copier);
                        },
                        copier);
        lastInTurn.set(nextTurn, written);
        nextTurn = (nextTurn + 1) % TURNS;
        return written;
    }

    public static MemorySegment buffer(long bytes) {
        return MemorySegment.ofArray(new byte[Math.toIntExact(bytes)]);
    }
}
