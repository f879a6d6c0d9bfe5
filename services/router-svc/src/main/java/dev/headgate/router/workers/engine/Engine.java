package dev.headgate.router.workers.engine;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.workers.Listing;
import dev.headgate.router.workers.WorkerStatus;
import java.io.IOException;
import java.time.Duration;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** Watches one address: which engine is there, which models it has, and how busy it is. */
final class Engine {
    private static final Logger LOG = Logger.getLogger(Engine.class);

    private static final Duration POLL_INTERVAL = Duration.ofSeconds(1);

    private static final Duration RECHECK_DELAY = Duration.ofMillis(20);

    /** An engine that has answered nothing for so many polls in a row is not merely busy or shutting down. */
    private static final int SILENT_POLLS = 2;

    private static final Set<Integer> OBJECTIONS = Set.of(400, 422, 500);

    private final Engines engines;
    private final EngineClient client;
    private final Listing listing;
    private final Loop loop;

    /** By the name under which each model is served. */
    private final Map<String, EngineWorker> workers = new LinkedHashMap<>();

    private @Nullable Adapter adapter;
    private Set<EngineRoute> lacked = Set.of();
    private Cancellable nextPoll = () -> {};
    private boolean polling;
    private boolean askedAgain;
    private int silentPolls;
    private boolean drained;
    private boolean closed;

    /** Why it serves no model; null once it serves one. */
    private volatile @Nullable String problem = "";

    Engine(Engines engines, EngineClient client) {
        this.engines = engines;
        this.client = client;
        this.listing = client.listing();
        this.loop = client.loop();
    }

    void start() {
        poll();
        pollLoad();
        watch();
    }

    Listing listing() {
        return listing;
    }

    boolean separatesTenants() {
        return engines.options().separatesTenants().getAsBoolean();
    }

    /** Any thread may ask. Empty once it is in some model's fleet. */
    Optional<WorkerStatus> unplaced() {
        return Optional.ofNullable(problem).map(reason -> WorkerStatus.unknown(listing, reason));
    }

    /** False if it was so already. */
    boolean setDrained(boolean value) {
        boolean changed = drained != value;
        drained = value;
        workers.keySet().forEach(model -> engines.catalog().setDrained(model, listing, value));
        return changed;
    }

    void close() {
        closed = true;
        nextPoll.cancel();
        List.copyOf(workers.keySet()).forEach(this::leave);
    }

    void pollSoon() {
        if (polling) {
            askedAgain = true;
        } else if (!closed) {
            nextPoll.cancel();
            nextPoll = loop.schedule(RECHECK_DELAY, this::poll);
        }
    }

    /** Every engine has this route, answers it without computing, and asks for its key there. */
    private void poll() {
        polling = true;
        askedAgain = false;
        var _ = client.get("/v1/models").thenCompose(this::describe).whenComplete((cards, failure) -> {
            polling = false;
            if (!closed) {
                nextPoll = loop.schedule(askedAgain ? RECHECK_DELAY : POLL_INTERVAL, this::poll);
                if (failure == null) {
                    silentPolls = 0;
                    serve(requireNonNull(adapter), cards);
                } else {
                    onFailure(reason(failure));
                }
            }
        });
    }

    private CompletableFuture<List<ModelCard>> describe(Answer answer) {
        JsonNode listed = answer.tree();
        if (!listed.has("data")) {
            return CompletableFuture.failedFuture(new IOException(whyNoModels(answer.status())));
        }
        CompletableFuture<Adapter> known = adapter == null
                ? engines.identify(client, listed).thenCompose(this::probeRoutes)
                : CompletableFuture.completedFuture(adapter);
        return known.thenCompose(found -> {
            adapter = found;
            return found.objection(listing.kind())
                    .map(objection -> CompletableFuture.<List<ModelCard>>failedFuture(new IOException(objection)))
                    .orElseGet(() -> found.models(listed));
        });
    }

    /** A route that exists objects to an empty body. After any other answer, chat completions stand in for it. */
    private CompletableFuture<Adapter> probeRoutes(Adapter found) {
        Set<EngineRoute> missing = EnumSet.of(EngineRoute.RESPONSES, EngineRoute.MESSAGES);
        CompletableFuture<?>[] probes = List.copyOf(missing).stream()
                .filter(found::has)
                .map(route -> client.post(route.path(), Trees.object())
                        .handle((answer, failure) ->
                                failure == null && OBJECTIONS.contains(answer.status()) && missing.remove(route)))
                .toArray(CompletableFuture<?>[]::new);
        return CompletableFuture.allOf(probes).thenApply(_ -> {
            lacked = Set.copyOf(missing);
            return found;
        });
    }

    boolean lacks(EngineRoute route) {
        return lacked.contains(route);
    }

    private String whyNoModels(int status) {
        return switch (status) {
            case 401, 403 ->
                engines.options().key().isEmpty()
                        ? "it wants a key; give it with --worker-api-key"
                        : "it refuses the key of --worker-api-key";
            case 503 -> "it is loading its model";
            default ->
                "it answered /v1/models with status " + status
                        + " and no list of models, so it is not OpenAI-compatible;"
                        + " Headgate's own workers are listed with --prefill and --decode, without --pd-disaggregation";
        };
    }

    private void onFailure(String reason) {
        adapter = null;
        silentPolls++;
        for (EngineWorker worker : List.copyOf(workers.values())) {
            worker.onUnlisted(
                    reason,
                    silentPolls < SILENT_POLLS || !reason.contains(" within ") || worker.watchdog.silentSeconds() < 2);
        }
        note(reason);
    }

    private void serve(Adapter found, List<ModelCard> cards) {
        Map<String, ModelCard> named = named(cards);
        String refusal = cards.isEmpty()
                ? "it has no model yet"
                : "none of its " + cards.size() + " models is " + listing.model();
        for (Map.Entry<String, ModelCard> entry : named.entrySet()) {
            String model = entry.getKey();
            ModelCard card = entry.getValue();
            if (!workers.containsKey(model)) {
                Optional<String> objection = engines.catalog().join(model, listing, health -> {
                    var worker = new EngineWorker(
                            this, health, found, card, engines.options().watchdogTimeout());
                    workers.put(model, worker);
                    return worker;
                });
                if (objection.isPresent()) {
                    refusal = objection.get();
                    continue;
                }
                LOG.infof("%s is %s, and serves %s", listing.kind().at(listing.url()), found.name(), model);
                engines.catalog().setDrained(model, listing, drained);
            }
            EngineWorker worker = requireNonNull(workers.get(model));
            worker.onListed(found, card);
            engines.catalog().describe(model, listing, worker.card(), found, lacked);
        }
        List.copyOf(workers.keySet()).stream()
                .filter(model -> !named.containsKey(model))
                .forEach(this::leave);
        note(refusal);
    }

    /** The operator's name replaces that of an engine's only model, and picks one of several. */
    private Map<String, ModelCard> named(List<ModelCard> cards) {
        String given = listing.model();
        Map<String, ModelCard> named = new LinkedHashMap<>();
        for (ModelCard card : cards) {
            if (given == null) {
                named.put(cards.size() == 1 ? engines.options().modelName().orElse(card.id()) : card.id(), card);
            } else if (cards.size() == 1 || given.equals(card.id()) || given.equals(card.shortName())) {
                named.put(given, card);
            }
        }
        return named;
    }

    private void leave(String model) {
        workers.remove(model);
        engines.catalog().leave(model, listing);
    }

    private void note(String reason) {
        if (workers.isEmpty() && !reason.equals(problem)) {
            LOG.infof("Waiting for %s: %s", listing.kind().at(listing.url()), reason);
        }
        problem = workers.isEmpty() ? reason : null;
    }

    /** Apart from the other poll, since llama-server answers it only between two batches. */
    private void pollLoad() {
        if (closed) {
            return;
        }
        Adapter asked = adapter;
        // With several models on it, nobody can say whose the load is.
        CompletableFuture<Optional<EngineLoad>> load = asked == null || workers.size() != 1
                ? CompletableFuture.completedFuture(Optional.empty())
                : asked.load().exceptionally(_ -> Optional.empty());
        var _ = load.thenAccept(reading -> {
            Duration pause = asked == null
                    ? POLL_INTERVAL
                    : asked.loadInterval(workers.values().stream().anyMatch(EngineWorker::isBusy));
            loop.schedule(workers.isEmpty() ? RECHECK_DELAY.multipliedBy(5) : pause, this::pollLoad);
            reading.filter(_ -> Objects.equals(asked, adapter))
                    .ifPresent(latest -> workers.values().forEach(worker -> worker.onLoad(latest)));
        });
    }

    private void watch() {
        if (!closed) {
            loop.schedule(POLL_INTERVAL, this::watch);
            List.copyOf(workers.values()).forEach(EngineWorker::checkForHang);
        }
    }

    static String reason(Throwable failure) {
        Throwable cause =
                failure instanceof CompletionException ? requireNonNullElse(failure.getCause(), failure) : failure;
        if (!(cause instanceof IOException)) {
            LOG.error("An engine's answer could not be read", cause);
        }
        return String.valueOf(cause.getMessage());
    }
}
