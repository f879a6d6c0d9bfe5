package dev.headgate.e2e.engines;

import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** One lock for the state of all fakes, since a prefill half and a decode half wait for each other. */
final class Monitor {
    private static final Object LOCK = new Object();

    private Monitor() {}

    static void change(Runnable change) {
        synchronized (LOCK) {
            LOCK.notifyAll();
            change.run();
        }
    }

    static <T> T get(Supplier<T> value) {
        synchronized (LOCK) {
            return value.get();
        }
    }

    /** Returns whether the condition came true in time. */
    static boolean await(BooleanSupplier condition, Duration limit) {
        long deadlineNanos = System.nanoTime() + limit.toNanos();
        synchronized (LOCK) {
            while (!condition.getAsBoolean()) {
                long leftNanos = deadlineNanos - System.nanoTime();
                if (leftNanos <= 0) {
                    return false;
                }
                try {
                    TimeUnit.NANOSECONDS.timedWait(LOCK, leftNanos);
                } catch (InterruptedException e) {
                    Thread.currentThread().interrupt();
                    throw new CancellationException();
                }
            }
            return true;
        }
    }
}
