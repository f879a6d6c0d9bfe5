package dev.headgate.runtime.cuda;

import dev.headgate.runtime.ElementType;
import java.lang.foreign.MemorySegment;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;

/**
 * Streams for the work between steps: loading, copies and checksums. Each has a pinned buffer, and none waits for the
 * stream that computes. A call returns when its work is done.
 */
final class CopyStreams {
    /**
     * For the engine's thread, the KV transfer's, the event loop and the cache's four, so that none waits for another.
     */
    private static final int COUNT = 7;

    static final int STAGING_BYTES = 8 << 20;
    static final int LIST_BYTES = 1 << 20;

    /** @param list for a kernel's offsets and small results */
    record CopyStream(long stream, MemorySegment staging, MemorySegment list) {}

    private final Context context;
    private final Consumer<CudaException> onFailure;
    private final Semaphore available = new Semaphore(COUNT);
    private final Queue<CopyStream> free = new ConcurrentLinkedQueue<>();

    CopyStreams(Context context, Consumer<CudaException> onFailure) {
        this.context = context;
        this.onFailure = onFailure;
        for (int i = 0; i < COUNT; i++) {
            free.add(new CopyStream(
                    context.createStream(), context.allocatePinned(STAGING_BYTES), context.allocatePinned(LIST_BYTES)));
        }
    }

    /** Has {@code queue} put work on a stream, waits for that, and lets {@code collect} read the stream's buffers. */
    void run(Consumer<CopyStream> queue, Consumer<CopyStream> collect) {
        context.checkOpen();
        available.acquireUninterruptibly();
        CopyStream copyStream = free.remove();
        try {
            queue.accept(copyStream);
            context.cuda.synchronize(copyStream.stream());
            collect.accept(copyStream);
        } catch (CudaException e) {
            onFailure.accept(e);
            throw e;
        } finally {
            free.add(copyStream);
            available.release();
        }
    }

    void run(Consumer<CopyStream> queue) {
        run(queue, _ -> {});
    }

    /** Copies values to the device, converting them on the way. */
    void upload(long address, ElementType deviceType, MemorySegment values, ElementType type) {
        long count = values.byteSize() / type.bytes();
        long batch = STAGING_BYTES / deviceType.bytes();
        for (long done = 0; done < count; done += batch) {
            long size = Math.min(batch, count - done);
            MemorySegment part = values.asSlice(done * type.bytes(), size * type.bytes());
            long to = address + done * deviceType.bytes();
            run(copyStream -> {
                MemorySegment staged = copyStream.staging().asSlice(0, size * deviceType.bytes());
                if (type == deviceType) {
                    staged.copyFrom(part);
                } else {
                    for (long i = 0; i < size; i++) {
                        deviceType.set(staged, i, type.get(part, i));
                    }
                }
                context.cuda.upload(to, staged, copyStream.stream());
            });
        }
    }
}
