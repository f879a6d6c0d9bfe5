package dev.headgate.runtime.cpu;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Runs the tasks of one kernel on the calling thread and its helpers.
 *
 * <p>Each thread begins with its own share of consecutive tasks, so that it reads weights as one stream. It then claims
 * what is left of the others, so a helper that has lost its core delays nothing that it has not begun.
 * Helpers spin between the kernels of a step, which are microseconds apart, and park soon after the last.
 */
final class ComputePool implements AutoCloseable {
    private static final long SPIN_NANOS = 20_000;
    private static final long YIELD_NANOS = 300_000;

    @FunctionalInterface
    interface Task {
        /** {@code thread} is below {@link #threads()}, and picks scratch memory. */
        void run(int index, int thread);
    }

    private final List<Thread> helpers = new ArrayList<>();
    private final AtomicInteger parked = new AtomicInteger();
    private volatile Job current = new Job(0, 1, (_, _) -> {});
    private volatile boolean closed;

    ComputePool(int threads) {
        for (int thread = 1; thread < threads; thread++) {
            int id = thread;
            helpers.add(Thread.ofPlatform().daemon().name("compute-" + id).start(() -> help(id)));
        }
    }

    int threads() {
        return helpers.size() + 1;
    }

    void run(int tasks, Task task) {
        if (tasks == 1) {
            task.run(0, 0);
            return;
        }
        var job = new Job(tasks, threads(), task);
        current = job;
        if (parked.get() > 0) {
            helpers.forEach(LockSupport::unpark);
        }
        job.work(0);
        for (long start = System.nanoTime(); job.unfinished.get() > 0; ) {
            pause(System.nanoTime() - start);
        }
        if (job.failure != null) {
            throw new IllegalStateException("a kernel failed: " + job.failure, job.failure);
        }
    }

    private void help(int thread) {
        while (!closed) {
            Job job = current;
            job.work(thread);
            awaitJobAfter(job);
        }
    }

    private void awaitJobAfter(Job last) {
        long start = System.nanoTime();
        while (current == last && !closed) {
            long waited = System.nanoTime() - start;
            if (waited < YIELD_NANOS) {
                pause(waited);
            } else {
                parked.incrementAndGet();
                if (current == last) {
                    LockSupport.park();
                }
                parked.decrementAndGet();
            }
        }
    }

    /** Yields once a wait grows long: the thread that we wait for, or another service, may need this core. */
    @SuppressWarnings("ThreadPriorityCheck")
    private static void pause(long waitedNanos) {
        if (waitedNanos < SPIN_NANOS) {
            Thread.onSpinWait();
        } else {
            Thread.yield();
        }
    }

    @Override
    public void close() {
        closed = true;
        helpers.forEach(LockSupport::unpark);
    }

    private static final class Job {
        /** So that no two counters share a cache line. */
        private static final int COUNTER_STRIDE = 16;

        private final int tasks;
        private final int shares;
        private final Task task;
        /** How many of each share have been claimed. */
        private final AtomicIntegerArray claimed;

        private final AtomicInteger unfinished;
        private volatile @Nullable Throwable failure;

        Job(int tasks, int threads, Task task) {
            this.tasks = tasks;
            this.shares = Math.min(tasks, threads);
            this.task = task;
            this.claimed = new AtomicIntegerArray(shares * COUNTER_STRIDE);
            this.unfinished = new AtomicInteger(tasks);
        }

        private int startOf(int share) {
            return (int) ((long) share * tasks / shares);
        }

        void work(int thread) {
            int done = 0;
            for (int turn = 0; turn < shares; turn++) {
                int share = (thread + turn) % shares;
                int first = startOf(share);
                int count = startOf(share + 1) - first;
                int counter = share * COUNTER_STRIDE;
                // Reading first leaves a finished share's cache line shared among the threads that look at it.
                for (int index;
                        claimed.get(counter) < count && (index = claimed.getAndIncrement(counter)) < count;
                        done++) {
                    try {
                        task.run(first + index, thread);
                    } catch (Throwable e) {
                        failure = e;
                    }
                }
            }
            unfinished.addAndGet(-done);
        }
    }
}
