package dev.headgate.runtime;

import java.util.concurrent.Phaser;

/** A barrier for a worker's ranks, which any of them can break for good. */
public final class Meeting {
    private final Phaser phaser;

    public Meeting(int ranks) {
        this.phaser = new Phaser(ranks);
    }

    /** A rank that fails ends this wait through {@link #cancel}. One that hangs is for the worker's watchdog. */
    public void attend() {
        if (phaser.arriveAndAwaitAdvance() < 0) {
            throw new IllegalStateException("another rank failed");
        }
    }

    public void cancel() {
        phaser.forceTermination();
    }
}
