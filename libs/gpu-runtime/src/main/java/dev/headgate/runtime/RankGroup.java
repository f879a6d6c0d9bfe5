package dev.headgate.runtime;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Runs a worker's ranks as one program, each on a thread of its own. The caller is never inside a collective, so it
 * hears of a rank's failure at once, whatever the others are waiting for. The group is of no use after one.
 */
public final class RankGroup implements AutoCloseable {
    private final List<Collectives> ends;
    private final List<ExecutorService> threads;
    private final AtomicReference<@Nullable RankFailure> failure = new AtomicReference<>();
    private volatile CompletableFuture<?> awaited = CompletableFuture.completedFuture(null);

    public RankGroup(List<Collectives> ends) {
        this.ends = List.copyOf(ends);
        this.threads = ends.stream()
                .map(end -> Executors.newSingleThreadExecutor(Thread.ofPlatform()
                        .daemon()
                        .name("rank-" + end.rank().index())
                        .factory()))
                .toList();
    }

    /**
     * Compiles on all ranks at once. A single rank runs on the caller's thread, then and later.
     *
     * @throws RankFailure as the program does too
     */
    public Program compile(IntFunction<Program> ofRank) {
        return ends.size() == 1 ? ofRank.apply(0) : new Joint(await(onEach(ofRank)));
    }

    /** @throws RankFailure as soon as one fails */
    public <T> List<T> onAll(IntFunction<T> ofRank) {
        return await(onEach(ofRank));
    }

    private <T> CompletableFuture<List<T>> onEach(IntFunction<T> work) {
        List<CompletableFuture<T>> results = IntStream.range(0, ends.size())
                .mapToObj(rank -> CompletableFuture.supplyAsync(() -> run(rank, work), threads.get(rank)))
                .toList();
        return CompletableFuture.allOf(results.toArray(CompletableFuture<?>[]::new))
                .thenApply(_ -> results.stream().map(CompletableFuture::join).toList());
    }

    private <T> T run(int rank, IntFunction<T> work) {
        try {
            return work.apply(rank);
        } catch (RuntimeException | Error e) {
            var first = new RankFailure(ends.get(rank).rank(), e);
            if (failure.compareAndSet(null, first)) {
                awaited.completeExceptionally(first);
                // NCCL's abort on one GPU may wait for that on another.
                ends.forEach(
                        end -> Thread.ofPlatform().daemon().name("rank-abort").start(end::abort));
            }
            throw e;
        }
    }

    private <T> T await(CompletableFuture<T> result) {
        awaited = result;
        requireNoFailure();
        try {
            return result.join();
        } catch (CompletionException e) {
            requireNoFailure();
            throw e;
        }
    }

    private void requireNoFailure() {
        RankFailure first = failure.get();
        if (first != null) {
            throw first;
        }
    }

    @Override
    public void close() {
        threads.forEach(ExecutorService::shutdown);
    }

    /** The first rank's samples count. */
    private final class Joint implements Program {
        private final List<Program> programs;

        Joint(List<Program> programs) {
            this.programs = programs;
        }

        @Override
        public Launch launch(List<Span> spans) {
            requireNoFailure();
            var launched = new CompletableFuture<Boolean>();
            CompletableFuture<List<List<Sample>>> samples = onEach(rank -> {
                Launch launch = programs.get(rank).launch(spans);
                if (rank == 0) {
                    launched.complete(true);
                }
                return launch.await();
            });
            // So that graphLaunches counts this step on return, as it does with one rank.
            await(launched);
            return () -> await(samples).getFirst();
        }

        @Override
        public long graphLaunches() {
            return programs.getFirst().graphLaunches();
        }
    }
}
