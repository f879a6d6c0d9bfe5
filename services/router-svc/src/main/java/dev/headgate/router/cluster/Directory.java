package dev.headgate.router.cluster;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.cache.Tier;
import dev.headgate.router.generation.Pool;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.models.RelayedModel;
import dev.headgate.router.models.ServedModel;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.request.Generator;
import dev.headgate.router.workers.Fleet;
import dev.headgate.router.workers.Listing;
import dev.headgate.router.workers.Members;
import dev.headgate.router.workers.Worker;
import dev.headgate.router.workers.WorkerStatus;
import dev.headgate.router.workers.engine.Adapter;
import dev.headgate.router.workers.engine.Engines;
import dev.headgate.router.workers.engine.ModelCard;
import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** All workers, each in the fleet of its model. Call it on the dispatcher's loop, unless a method says otherwise. */
public final class Directory implements Members {
    private final Pools pools;
    private final ModelRegistry registry;
    private final UnaryOperator<Generator> limits;
    private final Worker.Factory ownWorkers;
    private final Engines engines;
    private final Map<String, RelayedModel> relayed = new HashMap<>();

    /** @param limits what stands between the API and a model's dispatcher */
    public Directory(
            Pools pools,
            ModelRegistry registry,
            UnaryOperator<Generator> limits,
            Worker.Factory ownWorkers,
            Function<Engines.Catalog, Engines> engines) {
        this.pools = pools;
        this.registry = registry;
        this.limits = limits;
        this.ownWorkers = ownWorkers;
        this.engines = engines.apply(new Catalog());
    }

    /** For a model on Headgate's own workers, once its tokenizer has loaded. Any thread may call it. */
    public void serve(Pool pool, ServedModel model) {
        registry.add(new ModelRegistry.Entry(model, limits.apply(pool.dispatcher())));
    }

    /**
     * Where one of Headgate's own workers would go.
     *
     * @param model null for that of {@code --model-path}
     */
    public Optional<Pool> ownPool(@Nullable String model) {
        return pools.all().stream()
                .filter(pool ->
                        !pool.relayed() && (model == null || pool.model().equals(model)))
                .findFirst();
    }

    @Override
    public boolean add(Listing listing) {
        return listing.kind().isEngine()
                ? engines.add(listing)
                : ownPool(listing.model()).orElseThrow().fleet().add(listing.url(), listing.kind(), ownWorkers);
    }

    @Override
    public boolean drain(URI url) {
        return engines.drain(url) || fleets().anyMatch(fleet -> fleet.setDrained(url, true));
    }

    @Override
    public boolean remove(URI url) {
        return engines.remove(url) || fleets().anyMatch(fleet -> fleet.remove(url));
    }

    @Override
    public List<WorkerStatus> statusesOf(URI url) {
        return Stream.concat(
                        fleets().flatMap(fleet -> fleet.statusOf(url).stream()),
                        unplaced().stream().filter(engine -> engine.url().equals(url)))
                .toList();
    }

    @Override
    public boolean isFull() {
        return snapshot().size() >= Fleet.MAX_WORKERS;
    }

    /** Any thread may ask. An engine is there once for each of its models. */
    public List<WorkerStatus> snapshot() {
        return Stream.concat(fleets().flatMap(fleet -> fleet.snapshot().stream()), unplaced().stream())
                .toList();
    }

    /** The engines that serve no model yet. Any thread may ask. */
    public List<WorkerStatus> unplaced() {
        return engines.unplaced();
    }

    /** Empties every worker's cache down to {@code deepest}. Completes on the loop, with what went wrong on each. */
    public CompletableFuture<Map<URI, Optional<String>>> flush(Tier deepest) {
        Map<URI, Optional<String>> problems = new TreeMap<>();
        return CompletableFuture.allOf(fleets().flatMap(fleet -> fleet.workers().stream())
                        .map(worker -> worker.flush(deepest)
                                .thenAccept(
                                        problem -> problems.put(worker.health().url(), problem)))
                        .toArray(CompletableFuture<?>[]::new))
                .thenApply(_ -> problems);
    }

    public void disconnect() {
        engines.close();
        fleets().forEach(fleet -> fleet.workers().forEach(Worker::disconnect));
    }

    private Stream<Fleet> fleets() {
        return pools.all().stream().map(Pool::fleet);
    }

    private final class Catalog implements Engines.Catalog {
        @Override
        public Optional<String> join(String model, Listing engine, Worker.Factory worker) {
            if (ownPool(model).isPresent()) {
                return Optional.of(
                        "Headgate's own workers serve " + model + "; give this one another name, as NAME=URL");
            }
            if (!relayed.containsKey(model) && pools.all().size() >= Pools.MAX_MODELS) {
                return Optional.of("a router serves at most " + Pools.MAX_MODELS + " models");
            }
            relayed.computeIfAbsent(
                    model,
                    _ -> new RelayedModel(
                            model, limits.apply(pools.open(model, true).dispatcher())));
            fleetOf(model).add(engine.url(), engine.kind(), worker);
            return Optional.empty();
        }

        @Override
        public void describe(String model, Listing engine, ModelCard card, Adapter adapter, Set<EngineRoute> lacked) {
            RelayedModel served = requireNonNull(relayed.get(model));
            served.offer(
                    engine.url(),
                    new RelayedModel.Offer(
                            card.shortName(),
                            card.adapters(),
                            adapter.takesAdapterSuffix(),
                            adapter.cutsPrompts(),
                            lacked));
            registry.add(served);
        }

        @Override
        public void setDrained(String model, Listing engine, boolean drained) {
            fleetOf(model).setDrained(engine.url(), drained);
        }

        @Override
        public void leave(String model, Listing engine) {
            fleetOf(model).remove(engine.url());
            RelayedModel served = requireNonNull(relayed.get(model));
            if (served.withdraw(engine.url())) {
                registry.remove(served);
            }
        }

        private Fleet fleetOf(String model) {
            return pools.find(model).orElseThrow().fleet();
        }
    }
}
