package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Collectives;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.LongConsumer;

/** What one device has taken from the driver, to be given back in reverse order. Only the loading thread adds to it. */
final class Context implements AutoCloseable {
    /** A kernel, ready to be queued. */
    @FunctionalInterface
    interface Kernel {
        void launch(Cuda.Grid grid, long stream, long... arguments);
    }

    static final int WARP = 32;
    private static final int MAX_THREADS = 1024;

    final Cuda cuda;
    final Collectives collectives;
    private final Deque<Runnable> releases = new ArrayDeque<>();
    private final Map<KernelSource, Long> modules = new HashMap<>();
    private final List<MemorySegment> pinnedForBlocks = new CopyOnWriteArrayList<>();
    private volatile boolean closed;

    Context(Cuda cuda, Collectives collectives) {
        this.collectives = collectives;
        this.cuda = cuda;
    }

    /** Whole warps, enough for one thread to have {@code each} of {@code items}. */
    static int threadsFor(long items, int each) {
        return Math.clamp(Math.ceilDiv(items, (long) each * WARP) * WARP, WARP, MAX_THREADS);
    }

    static long argument(float value) {
        return Float.floatToRawIntBits(value);
    }

    long allocate(long bytes) {
        return owned(cuda.allocate(bytes), cuda::free);
    }

    MemorySegment allocatePinned(long bytes) {
        MemorySegment pinned = cuda.allocatePinned(bytes);
        releases.push(() -> cuda.freePinned(pinned));
        return pinned;
    }

    void usePinned(MemorySegment pinned) {
        pinnedForBlocks.add(pinned);
    }

    boolean isPinned(MemorySegment host) {
        // By address: JDK 25's asOverlappingSlice gives too long a slice when the other segment starts later.
        return host.isNative()
                && pinnedForBlocks.stream().anyMatch(pinned -> {
                    long start = host.address() - pinned.address();
                    return start >= 0 && start <= pinned.byteSize() - host.byteSize();
                });
    }

    long createStream() {
        return owned(cuda.createStream(), cuda::destroyStream);
    }

    Kernel kernel(KernelSource source, String name) {
        long module = modules.computeIfAbsent(source, _ -> owned(cuda.loadModule(source), cuda::unloadModule));
        long function = cuda.function(module, name);
        return (grid, stream, arguments) -> cuda.launch(function, grid, stream, arguments);
    }

    long owned(long handle, LongConsumer release) {
        releases.push(() -> release.accept(handle));
        return handle;
    }

    void checkOpen() {
        if (closed) {
            throw new IllegalStateException("the device is closed");
        }
    }

    @Override
    public void close() {
        closed = true;
        while (!releases.isEmpty()) {
            releases.pop().run();
        }
        // After the graphs, which hold on to a communicator.
        collectives.close();
        cuda.close();
    }
}
