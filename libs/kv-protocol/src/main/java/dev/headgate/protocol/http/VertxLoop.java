package dev.headgate.protocol.http;

import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import io.netty.channel.EventLoop;
import io.vertx.core.Context;
import io.vertx.core.Vertx;
import io.vertx.core.impl.VertxInternal;
import io.vertx.core.impl.VertxThread;
import io.vertx.core.spi.transport.Transport;
import java.time.Duration;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** A {@link Loop} on one Vert.x event loop. */
public final class VertxLoop implements Loop {
    /** Netty's default share of a busy loop's time for its sockets, against its tasks. */
    private static final int IO_PERCENT = 50;

    private final Context context;

    public VertxLoop(Vertx vertx) {
        // getOrCreateContext() would return the caller's context, which may be a worker's or one request's.
        this(((VertxInternal) vertx).createEventLoopContext());
    }

    private VertxLoop(Context context) {
        this.context = context;
    }

    /** On a thread that serves no client's connection, so that a flood of requests cannot hold up its heartbeats. */
    public static VertxLoop dedicated(Vertx vertx, String name) {
        var internal = (VertxInternal) vertx;
        ThreadFactory threads = task -> {
            var thread = new VertxThread(task, name, /* worker= */ false, 0, TimeUnit.SECONDS);
            thread.setDaemon(true);
            return thread;
        };
        EventLoop own = internal.transport()
                .eventLoopGroup(Transport.IO_EVENT_LOOP_GROUP, 1, threads, IO_PERCENT)
                .next();
        return new VertxLoop(internal.createEventLoopContext(
                own, internal.getWorkerPool(), Thread.currentThread().getContextClassLoader()));
    }

    public Vertx vertx() {
        return context.owner();
    }

    @Override
    public void execute(Runnable task) {
        context.runOnContext(_ -> task.run());
    }

    @Override
    public long nanoTime() {
        return System.nanoTime();
    }

    @Override
    public Cancellable schedule(Duration delay, Runnable task) {
        var timer = new Timer(task);
        timer.id = vertx().setTimer(Math.max(1, Math.ceilDiv(delay.toNanos(), 1_000_000)), _ -> execute(timer));
        return timer;
    }

    private final class Timer implements Runnable, Cancellable {
        private @Nullable Runnable task;
        private long id;

        Timer(Runnable task) {
            this.task = task;
        }

        @Override
        public void run() {
            if (task != null) {
                task.run();
            }
        }

        @Override
        public void cancel() {
            task = null;
            vertx().cancelTimer(id);
        }
    }
}
