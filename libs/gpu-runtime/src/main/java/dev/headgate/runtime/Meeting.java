package dev.headgate.runtime;

import java.util.concurrent.Phaser;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;

/** A barrier for a worker's ranks, which any of them can break for good. */
public final class Meeting {
    private final Phaser phaser;
    private final Lock inSession = new ReentrantLock(true);

    public Meeting(int ranks) {
        this.phaser = new Phaser(ranks);
    }

    /** A rank that fails ends this wait through {@link #cancel}. One that hangs is for the worker's watchdog. */
    public void attend() {
        if (phaser.arriveAndAwaitAdvance() < 0) {
            throw new IllegalStateException("another rank failed");
        }
    }

    /** Every rank runs its {@code work} while all the others are here too. */
    public void together(Shard rank, Runnable work) {
        if (rank.index() > 0) {
            attend();
            work.run();
            attend();
            return;
        }
        inSession.lock();
        try {
            attend();
            work.run();
            attend();
        } finally {
            inSession.unlock();
        }
    }

    /** Runs {@code call} while no rank is at work in {@link #together}. */
    public <T> T between(Supplier<T> call) {
        inSession.lock();
        try {
            return call.get();
        } finally {
            inSession.unlock();
        }
    }

    public void cancel() {
        phaser.forceTermination();
    }
}
