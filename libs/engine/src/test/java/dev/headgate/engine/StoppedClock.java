package dev.headgate.engine;

import dev.headgate.engine.cache.Background;
import dev.headgate.protocol.net.Cancellable;
import java.time.Duration;
import java.util.concurrent.Executor;

/** A background whose timers never fire, and whose threads are all one executor. */
record StoppedClock(Executor tasks) implements Background {
    @Override
    public Executor thread(String name) {
        return tasks;
    }

    @Override
    public Cancellable after(Duration delay, Runnable task) {
        return () -> {};
    }

    @Override
    public long nanoTime() {
        return 0;
    }
}
