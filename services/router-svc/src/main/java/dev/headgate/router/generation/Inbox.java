package dev.headgate.router.generation;

import static java.util.Objects.requireNonNull;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * What clients ask of the dispatcher, in order. Only one such task is on the loop at a time, so that tokens and heartbeats do not
 * wait behind a burst of thousands. The limits on connections and bodies bound it.
 */
final class Inbox implements Executor {
    private final Executor loop;
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
    private final AtomicInteger unfinished = new AtomicInteger();

    Inbox(Executor loop) {
        this.loop = loop;
    }

    @Override
    public void execute(Runnable task) {
        tasks.add(task);
        if (unfinished.getAndIncrement() == 0) {
            loop.execute(this::runNext);
        }
    }

    private void runNext() {
        try {
            requireNonNull(tasks.poll()).run();
        } finally {
            if (unfinished.decrementAndGet() > 0) {
                loop.execute(this::runNext);
            }
        }
    }
}
