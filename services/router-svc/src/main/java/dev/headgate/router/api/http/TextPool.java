package dev.headgate.router.api.http;

import io.vertx.core.Context;
import io.vertx.core.Future;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * The threads that parse, render and tokenize. Each size of body has a lane of its own, so a request waits only behind
 * others of about its size. Every queued task holds a lease on the {@link BodyBudget}, which bounds the queues. Idle
 * threads exit, so there is nothing to close.
 */
public final class TextPool {
    private static final int SMALL_BYTES = 32 << 10;
    private static final int MEDIUM_BYTES = 512 << 10;
    private static final int IDLE_SECONDS = 60;

    private final Executor small = lane("small", 2);
    private final Executor medium = lane("medium", 1);
    private final Executor large = lane("large", 1);

    /** The result is delivered on {@code context}. */
    public <T> Future<T> run(Context context, int bodyBytes, Supplier<T> task) {
        Executor lane = bodyBytes <= SMALL_BYTES ? small : bodyBytes <= MEDIUM_BYTES ? medium : large;
        return Future.fromCompletionStage(CompletableFuture.supplyAsync(task, lane), context);
    }

    private static Executor lane(String name, int threads) {
        var lane = new ThreadPoolExecutor(
                threads,
                threads,
                IDLE_SECONDS,
                TimeUnit.SECONDS,
                new LinkedBlockingQueue<>(),
                Thread.ofPlatform().daemon().name("text-" + name + "-", 0).factory());
        lane.allowCoreThreadTimeOut(true);
        return lane;
    }
}
