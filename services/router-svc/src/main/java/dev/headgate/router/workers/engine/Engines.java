package dev.headgate.router.workers.engine;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.workers.Listing;
import dev.headgate.router.workers.Worker;
import dev.headgate.router.workers.WorkerStatus;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.BooleanSupplier;

/** The other engines that the router has been given, whether or not they have answered. */
public final class Engines {
    /**
     * @param key the bearer token for all of them
     * @param modelName replaces the name of an engine's only model
     * @param watchdogTimeout how long one may be silent, beyond what its work explains
     * @param separatesTenants whether there are tenants whose cached prefixes must be kept apart
     */
    public record Options(
            Optional<String> key,
            Optional<String> modelName,
            Duration watchdogTimeout,
            BooleanSupplier separatesTenants) {}

    /** Where the models that engines turn out to have are served. */
    public interface Catalog {
        /** Adds a worker to a model's fleet, or says why not. */
        Optional<String> join(String model, Listing engine, Worker.Factory worker);

        /**
         * Comes after each poll.
         *
         * @param lacked the newer routes that this version of the engine does not have
         */
        void describe(String model, Listing engine, ModelCard card, Adapter adapter, Set<EngineRoute> lacked);

        void setDrained(String model, Listing engine, boolean drained);

        void leave(String model, Listing engine);
    }

    private record OpenAiCompatible(EngineClient client) implements Adapter {
        @Override
        public String name() {
            return "OpenAI-compatible";
        }

        /** Nothing is known of its routes, so it is left to say. */
        @Override
        public boolean has(EngineRoute route) {
            return true;
        }
    }

    private final Loop loop;
    private final Transport transport;
    private final List<Adapter.Detector> detectors;
    private final Options options;
    private final Catalog catalog;
    private final Map<URI, Engine> engines = new ConcurrentSkipListMap<>();

    /** @param detectors tried in order; an engine that none knows is taken for an OpenAI-compatible server */
    public Engines(Loop loop, Transport transport, List<Adapter.Detector> detectors, Options options, Catalog catalog) {
        this.loop = loop;
        this.transport = transport;
        this.detectors = detectors;
        this.options = options;
        this.catalog = catalog;
    }

    /** Adds an engine, or puts a drained one back in service. False if that changes nothing. */
    public boolean add(Listing listing) {
        Engine known = engines.get(listing.url());
        if (known != null) {
            return known.listing().kind() == listing.kind() && known.setDrained(false);
        }
        var engine = new Engine(
                this, new EngineClient(listing, loop, transport, options.key().orElse(null)));
        engines.put(listing.url(), engine);
        engine.start();
        return true;
    }

    /** False if the address is unknown. */
    public boolean drain(URI url) {
        Engine engine = engines.get(url);
        if (engine != null) {
            engine.setDrained(true);
        }
        return engine != null;
    }

    /** False if the address is unknown. */
    public boolean remove(URI url) {
        Engine engine = engines.remove(url);
        if (engine != null) {
            engine.close();
        }
        return engine != null;
    }

    /** Those that serve no model yet. Any thread may ask. */
    public List<WorkerStatus> unplaced() {
        return engines.values().stream()
                .flatMap(engine -> engine.unplaced().stream())
                .toList();
    }

    public void close() {
        List.copyOf(engines.keySet()).forEach(this::remove);
    }

    Options options() {
        return options;
    }

    Catalog catalog() {
        return catalog;
    }

    CompletableFuture<Adapter> identify(EngineClient client, JsonNode models) {
        CompletableFuture<Optional<Adapter>> found = CompletableFuture.completedFuture(Optional.empty());
        for (Adapter.Detector detector : detectors) {
            found = found.thenCompose(known ->
                    known.isPresent() ? CompletableFuture.completedFuture(known) : detector.detect(client, models));
        }
        return found.thenApply(known -> known.orElseGet(() -> new OpenAiCompatible(client)));
    }
}
