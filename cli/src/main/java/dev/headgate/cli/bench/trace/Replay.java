package dev.headgate.cli.bench.trace;

import dev.headgate.cli.bench.BenchException;
import dev.headgate.cli.bench.Completion;
import dev.headgate.cli.bench.Server;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;

/**
 * Sends each line at its time, without retries.
 *
 * @param speed how many times faster than it was recorded
 * @param concurrency with this many requests open, the next waits for one to end
 */
record Replay(Server server, long seed, double speed, int concurrency) {
    private static final int TOO_MANY_REQUESTS = 429;

    sealed interface Outcome {}

    record Served(int promptTokens, int cachedTokens, double firstTokenMillis) implements Outcome {}

    record Refused() implements Outcome {}

    record Failed(String message) implements Outcome {}

    /** @param lagSeconds the furthest that it fell behind the trace's times */
    record Result(List<Outcome> outcomes, double seconds, double lagSeconds) {
        <T extends Outcome> List<T> all(Class<T> kind) {
            return outcomes.stream().filter(kind::isInstance).map(kind::cast).toList();
        }
    }

    Result play(List<TraceRequest> lines) throws InterruptedException {
        var open = new Semaphore(concurrency);
        ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
        try {
            List<CompletableFuture<Outcome>> calls = new ArrayList<>();
            long startNanos = System.nanoTime();
            long lagNanos = 0;
            for (TraceRequest line : lines) {
                long dueNanos =
                        startNanos + (long) ((line.atMillis() - lines.getFirst().atMillis()) / speed * 1e6);
                Thread.sleep(Duration.ofNanos(dueNanos - System.nanoTime()));
                open.acquire();
                lagNanos = Math.max(lagNanos, System.nanoTime() - dueNanos);
                calls.add(CompletableFuture.supplyAsync(() -> send(line), threads)
                        .whenComplete((_, _) -> open.release()));
            }
            List<Outcome> outcomes = calls.stream().map(CompletableFuture::join).toList();
            return new Result(outcomes, (System.nanoTime() - startNanos) / 1e9, lagNanos / 1e9);
        } finally {
            threads.shutdownNow();
        }
    }

    private Outcome send(TraceRequest line) {
        try {
            Completion done = server.digest(
                    server.generate(line.prompt(seed), line.outputTokens()), line.inputTokens(), line.outputTokens());
            return new Served(done.promptTokens(), done.cachedTokens(), done.firstTokenMillis());
        } catch (BenchException e) {
            return e.httpStatus() == TOO_MANY_REQUESTS ? new Refused() : new Failed(String.valueOf(e.getMessage()));
        }
    }
}
