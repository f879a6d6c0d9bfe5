package dev.headgate.router.generation;

import dev.headgate.protocol.net.Loop;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.Policy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/** The pools of all models, which share one loop, and their figures taken together. Any thread may use it. */
public final class Pools {
    /** A pool is never closed, since its metrics and its history outlive its workers. */
    public static final int MAX_MODELS = 256;

    private final Loop loop;
    private final Policy policy;
    private final RandomGenerator random;
    private final Consumer<Outcome> outcomes;
    private final List<Pool> pools = new CopyOnWriteArrayList<>();
    private final List<Consumer<Pool>> watchers = new ArrayList<>();
    private volatile boolean draining;

    public Pools(Loop loop, Policy policy, RandomGenerator random, Consumer<Outcome> outcomes) {
        this.loop = loop;
        this.policy = policy;
        this.random = random;
        this.outcomes = outcomes;
    }

    public synchronized Pool open(String model, boolean relayed) {
        var pool = new Pool(model, relayed, new Dispatcher(loop, policy, random, outcomes));
        if (draining) {
            var _ = pool.dispatcher().drain(Duration.ZERO);
        }
        pools.add(pool);
        watchers.forEach(watcher -> watcher.accept(pool));
        return pool;
    }

    /** Tells of each pool, present or future. */
    public synchronized void watch(Consumer<Pool> watcher) {
        watchers.add(watcher);
        pools.forEach(watcher);
    }

    /** Refuses new requests, and completes once none is left. Those that outlast {@code grace} are ended. */
    public synchronized CompletionStage<Void> drain(Duration grace) {
        draining = true;
        return CompletableFuture.allOf(dispatchers()
                .map(dispatcher -> dispatcher.drain(grace).toCompletableFuture())
                .toArray(CompletableFuture<?>[]::new));
    }

    public boolean draining() {
        return draining;
    }

    public Policy policy() {
        return policy;
    }

    public List<Pool> all() {
        return Collections.unmodifiableList(pools);
    }

    public Optional<Pool> find(String model) {
        return pools.stream().filter(pool -> pool.model().equals(model)).findFirst();
    }

    /** Call on the loop. It finds at most two, which is enough to tell that a prefix is ambiguous. */
    public List<RequestProgress> findRequests(String idPrefix) {
        return dispatchers()
                .flatMap(dispatcher -> dispatcher
                        .requestIds()
                        .filter(id -> id.startsWith(idPrefix))
                        .flatMap(id -> dispatcher.find(id).stream()))
                .limit(2)
                .toList();
    }

    /** The one whose requests wait longest. */
    public Optional<Pool> busiest() {
        return pools.stream()
                .max(Comparator.comparingDouble(pool -> pool.dispatcher().backlogSeconds()
                        + pool.dispatcher().monitor().snapshot().worstWaitSeconds()));
    }

    /** The longest of any model. */
    public double backlogSeconds() {
        return dispatchers().mapToDouble(Dispatcher::backlogSeconds).max().orElse(0);
    }

    public int queuedRequests() {
        return dispatchers().mapToInt(Dispatcher::queuedRequests).sum();
    }

    public int runningRequests() {
        return dispatchers().mapToInt(Dispatcher::runningRequests).sum();
    }

    /** The server's own, which a request may replace. */
    public double deadlineSeconds() {
        return QueueSnapshot.idle(policy).deadlineSeconds();
    }

    public QueueSnapshot snapshot() {
        return dispatchers()
                .map(dispatcher -> dispatcher.monitor().snapshot())
                .reduce(QueueSnapshot::plus)
                .orElseGet(() -> QueueSnapshot.idle(policy));
    }

    public double oldestSeconds(Phase phase) {
        return snapshot().oldestSeconds(phase, loop.nanoTime());
    }

    public QueueMonitor.Faults faults() {
        return dispatchers()
                .map(dispatcher -> dispatcher.monitor().faults())
                .reduce(QueueMonitor.Faults.NONE, QueueMonitor.Faults::plus);
    }

    private Stream<Dispatcher> dispatchers() {
        return pools.stream().map(Pool::dispatcher);
    }
}
