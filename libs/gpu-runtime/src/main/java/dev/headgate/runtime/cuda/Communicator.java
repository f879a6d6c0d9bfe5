package dev.headgate.runtime.cuda;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** NCCL's handle for one rank. A blocking communicator may be freed only while no call is using it. */
final class Communicator<T> {
    private static final long PATIENCE_SECONDS = 1;

    private final Lock calling = new ReentrantLock();

    /** Null once it has been freed. */
    private @Nullable T handle;

    Communicator(T handle) {
        this.handle = handle;
    }

    void call(Consumer<T> function) {
        calling.lock();
        try {
            if (handle == null) {
                throw new CudaException("another rank failed");
            }
            function.accept(handle);
        } finally {
            calling.unlock();
        }
    }

    /** Does nothing if a call does not return. That call waits for a rank that has failed, and ends with the process. */
    void free(Consumer<T> function) {
        try {
            if (!calling.tryLock(PATIENCE_SECONDS, TimeUnit.SECONDS)) {
                return;
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            return;
        }
        try {
            T freed = handle;
            handle = null;
            if (freed != null) {
                function.accept(freed);
            }
        } finally {
            calling.unlock();
        }
    }
}
