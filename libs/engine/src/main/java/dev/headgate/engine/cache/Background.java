package dev.headgate.engine.cache;

import dev.headgate.protocol.net.Cancellable;
import java.time.Duration;
import java.util.concurrent.Executor;

/** The threads and the clock of the tiers, which a simulation replaces. Any thread may call it. */
public interface Background {
    /** Another thread, which runs its tasks in order. */
    Executor thread(String name);

    /** The task must not block. */
    Cancellable after(Duration delay, Runnable task);

    long nanoTime();

    /** Daemon threads that exist only while there is work, and so need no closing. */
    static Background ofPlatform() {
        return new PlatformBackground();
    }
}
