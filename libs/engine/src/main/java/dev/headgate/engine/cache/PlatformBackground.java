package dev.headgate.engine.cache;

import dev.headgate.protocol.net.Cancellable;
import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

final class PlatformBackground implements Background {
    private static final long IDLE_SECONDS = 60;

    private final ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1);

    PlatformBackground() {
        timer.setRemoveOnCancelPolicy(true);
        configure(timer, "cache-timer");
    }

    @Override
    public Executor thread(String name) {
        // Each user bounds what it queues.
        return configure(
                new ThreadPoolExecutor(1, 1, IDLE_SECONDS, TimeUnit.SECONDS, new LinkedBlockingQueue<>()), name);
    }

    @Override
    public Cancellable after(Duration delay, Runnable task) {
        ScheduledFuture<?> scheduled = timer.schedule(task, delay.toNanos(), TimeUnit.NANOSECONDS);
        return () -> scheduled.cancel(false);
    }

    @Override
    public long nanoTime() {
        return System.nanoTime();
    }

    private static Executor configure(ThreadPoolExecutor executor, String name) {
        executor.setThreadFactory(Thread.ofPlatform().daemon().name(name).factory());
        executor.setKeepAliveTime(IDLE_SECONDS, TimeUnit.SECONDS);
        executor.allowCoreThreadTimeOut(true);
        return executor;
    }
}
