package dev.headgate.worker.transport;

import dev.headgate.protocol.cache.PoolMemory;
import dev.headgate.runtime.cuda.CudaMemory;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;

/** A pool on a GPU. What the host transports carry is staged through the device's pinned buffers. */
public final class DevicePoolMemory implements PoolMemory {
    /** A page can be megabytes, and every room may be reading several. This many are on their way at once. */
    private static final int TURNS = 8;

    private final CudaMemory device;
    private final List<CompletionStage<?>> lastInTurn =
            new ArrayList<>(Collections.nCopies(TURNS, CompletableFuture.completedFuture(null)));
    private int nextTurn;

    public DevicePoolMemory(CudaMemory device) {
        this.device = device;
    }

    CudaMemory device() {
        return device;
    }

    @Override
    public void copy(long fromOffset, long toOffset, long bytes) {
        device.copy(fromOffset, toOffset, bytes);
    }

    @Override
    public int[] checksums(long[] offsets, long[] lengths) {
        return device.checksums(offsets, lengths);
    }

    @Override
    public MemorySegment read(long offset, long bytes) {
        MemorySegment host = buffer(bytes);
        save(offset, host);
        return host;
    }

    @Override
    public void save(long offset, MemorySegment host) {
        device.read(offset, host);
    }

    @Override
    public void restore(long offset, MemorySegment host) {
        device.write(offset, host);
    }

    @Override
    public synchronized CompletionStage<?> write(long offset, long bytes, Source source, Executor copier) {
        CompletionStage<?> written = lastInTurn
                .get(nextTurn)
                .handle((_, _) -> bytes)
                .thenComposeAsync(
                        size -> {
                            MemorySegment host = buffer(size);
                            return source.fill(host).thenRunAsync(() -> restore(offset, host), copier);
                        },
                        copier);
        lastInTurn.set(nextTurn, written);
        nextTurn = (nextTurn + 1) % TURNS;
        return written;
    }

    private static MemorySegment buffer(long bytes) {
        return MemorySegment.ofArray(new byte[Math.toIntExact(bytes)]);
    }
}
