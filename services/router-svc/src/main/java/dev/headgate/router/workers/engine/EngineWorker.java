package dev.headgate.router.workers.engine;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.Claim;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Rivals;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.relay.Relay;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.Passthrough;
import dev.headgate.router.workers.ClaimBoard;
import dev.headgate.router.workers.Outages;
import dev.headgate.router.workers.Worker;
import dev.headgate.router.workers.WorkerHealth;
import dev.headgate.router.workers.WorkerKind;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One model on one engine. From what it sees of the engine, it makes the reports that Headgate's own workers send. */
final class EngineWorker implements Worker, ClaimBoard {
    static final int MOST_SLOTS = 4096;

    /** The engine's memory is its own affair: when that is full, requests wait there, which lowers the concurrency. */
    private static final int UNBOUNDED_PAGES = 1 << 30;

    private static final CacheLayout LAYOUT =
            new CacheLayout(SentPrefixes.PAGE_TOKENS, List.of(new CacheLayout.Group("kv", "unknown", 1, 1, 1)), null);

    /** For throughput, a prompt token counts as this much of an output token. */
    private static final double PROMPT_TOKEN_WEIGHT = 1.0 / 16;

    private static final double WEIGHTS_LOADING_SECONDS = 300;

    /** Of the watchdog's timeout. One stream of a working engine may rightly pause for long, as when it is preempted. */
    private static final int STREAM_PATIENCE = 4;

    final Loop loop;
    final PromptLane lane;
    final SentPrefixes prefixes = new SentPrefixes();
    final Watchdog watchdog;

    private final Engine engine;
    private final WorkerHealth health;
    private final Set<EngineCall> calls = new LinkedHashSet<>();
    private final Occupancy sent;
    private final Occupancy streams;
    private final OutsideWork outside;
    private final Concurrency concurrency;
    private Adapter adapter;
    private ModelCard card;
    private EnginePace pace;
    private EngineRoute lastRoute = EngineRoute.COMPLETIONS;
    private @Nullable EngineLoad load;
    private int mostSincePoll;
    private boolean queuedLastTime;
    private int epoch;
    private boolean publishing;

    /** After a failure it gets no work until the engine has answered a poll. */
    private boolean suspended;

    EngineWorker(Engine engine, WorkerHealth health, Adapter adapter, ModelCard card, Duration watchdogTimeout) {
        this.engine = engine;
        this.health = health;
        this.adapter = adapter;
        this.card = card;
        this.loop = adapter.client().loop();
        this.pace = new EnginePace(loop);
        this.lane = new PromptLane(loop, this::pace);
        this.sent = new Occupancy(loop);
        this.streams = new Occupancy(loop);
        this.outside = new OutsideWork(loop);
        this.concurrency = new Concurrency(loop, MOST_SLOTS, adapter.assumedSlots());
        this.watchdog =
                new Watchdog(loop, watchdogTimeout, listener -> adapter().probe(smallestRequest(), listener));
    }

    @Override
    public WorkerHealth health() {
        return health;
    }

    /** Its {@link Engine} does the polling. */
    @Override
    public void connect() {}

    @Override
    public void disconnect() {
        watchdog.stop();
    }

    @Override
    public Cancellable start(Assignment assignment, Listener listener) {
        var relay = (Relay) requireNonNull(assignment.passthrough());
        if (!canContinue(relay)) {
            return loop.schedule(
                    Duration.ZERO,
                    () -> listener.onMessage(
                            new Failure(Failure.Cause.UNAVAILABLE, health + " cannot continue the stream")));
        }
        return new EngineCall(this, (EngineWorker) assignment.prefill(), assignment.generation(), relay, listener);
    }

    @Override
    public boolean offers(Passthrough request) {
        var relay = (Relay) request;
        String lora = relay.adapter();
        return adapter.has(relay.request().route())
                && !engine.lacks(relay.request().route())
                && (lora == null || lora.startsWith(":") || card.adapters().contains(lora))
                && canContinue(relay);
    }

    private boolean canContinue(Relay relay) {
        return relay.canMoveTo(adapter.continuation(relay.request().route()));
    }

    @Override
    public boolean passesPromptsOver() {
        return lane.isPassedOver();
    }

    @Override
    public boolean computesPrompts() {
        return adapter.computesPrompts();
    }

    @Override
    public Reuse cachedPrefix(TokenChain tokens) {
        return new Reuse(prefixes.expected(prefixes.matched(tokens)), 0, Tier.DEVICE);
    }

    @Override
    public CompletableFuture<Optional<String>> flush(Tier deepest) {
        return adapter.flush()
                .exceptionally(failure -> Optional.of(Engine.reason(failure)))
                .thenApply(problem -> {
                    if (problem.isEmpty()) {
                        prefixes.clear();
                    }
                    return problem;
                });
    }

    @Override
    public Optional<ClaimBoard> claimBoard() {
        return Optional.of(this);
    }

    /** Outside work, and the further choices of our own requests, each of which the ledger counts as one. */
    @Override
    public Rivals read() {
        int requests = decodes() ? outside.requests() + sent.requests() - calls.size() : 0;
        double tokens = outside.promptTokens();
        if (requests == 0 && tokens == 0) {
            return Rivals.NONE;
        }
        PromptWork typical = pace.typical();
        double seconds = pace.seconds(typical) * tokens / typical.tokens();
        return new Rivals(
                0,
                new Claim((long) tokens, seconds, requests, 0, 0, requests * pace.streamSeconds(), Claim.Queued.NONE),
                false,
                false);
    }

    @Override
    public boolean wantsClaim() {
        return false;
    }

    /** An engine has nowhere to keep one. Other routers see our requests in its load. */
    @Override
    public void post(Claim claim) {}

    Adapter adapter() {
        return adapter;
    }

    ModelCard card() {
        return card;
    }

    EnginePace pace() {
        return pace;
    }

    boolean isLoaded() {
        return card.loaded();
    }

    boolean isBusy() {
        return !calls.isEmpty() || lane.size() > 0;
    }

    String nameOf(Relay relay) {
        String lora = requireNonNullElse(relay.adapter(), "");
        return lora.isEmpty() || lora.startsWith(":") ? card.id() + lora : lora;
    }

    @Nullable
    String cacheGroup(Generation generation) {
        return engine.separatesTenants() ? Long.toHexString(generation.scope().high()) : null;
    }

    void onPromptSent(TokenChain prompt) {
        prefixes.add(prompt);
        if (!card.loaded() || outside.promptTokens() > 0) {
            lane.spoil();
        }
        mostSincePoll = Math.max(mostSincePoll, ours());
    }

    Occupancy.Span enter(EngineCall call) {
        calls.add(call);
        lastRoute = call.route();
        Occupancy.Span span = sent.enter(call.width());
        mostSincePoll = Math.max(mostSincePoll, ours());
        return span;
    }

    Occupancy.Span onFirstToken(EngineCall call) {
        Occupancy.Span span = streams.enter(call.width());
        concurrency.onRunning(streams.requests());
        publishSoon();
        return span;
    }

    void onTokens(int count) {
        watchdog.onLife();
        lane.onSteps((double) count / streams.requests());
        // Below its peak it has a slot free, whatever keeps the prompt.
        if (streams.requests() >= streams.recentPeak() && lane.isPassedOver()) {
            lane.spoil();
            int before = concurrency.limit();
            concurrency.onQueuedBehind(
                    load == null ? streams.requests() : Math.max(load.running(), sent.requests() - lane.size()));
            if (concurrency.limit() != before) {
                publishSoon();
            }
        }
    }

    void onReply(Occupancy.Span life, int outputTokens, double promptTokens) {
        watchdog.onLife();
        if (load == null && adapter.declaredSlots() == 0 && card.loaded()) {
            concurrency.onReply(life.company(), outputTokens + PROMPT_TOKEN_WEIGHT * promptTokens, life.seconds());
        }
    }

    void leave(EngineCall call, boolean streamed) {
        calls.remove(call);
        sent.leave(call.width());
        streams.leave(streamed ? call.width() : 0);
        publishSoon();
    }

    void suspend() {
        suspended = true;
        engine.pollSoon();
    }

    private int ours() {
        return decodes() ? sent.requests() : lane.size();
    }

    /** The engine has answered a poll. */
    void onListed(Adapter latest, ModelCard listed) {
        adapter = latest;
        // Ollama tells a model's context only while it is loaded.
        card = listed.contextTokens() > 0
                ? listed
                : new ModelCard(
                        listed.id(), card.contextTokens(), listed.shortName(), listed.adapters(), listed.loaded());
        concurrency.onDeclared(
                adapter.declaredSlots() > 0 ? Math.min(adapter.declaredSlots(), MOST_SLOTS) : MOST_SLOTS);
        suspended = false;
        publish();
    }

    /** While it has requests they may yet be served, as by an engine that is shutting down; else they break too. */
    void onUnlisted(String reason, boolean mayFinish) {
        suspended = true;
        if (mayFinish && isBusy() && health.state() != LoadReport.State.DOWN) {
            health.onReport(report(LoadReport.State.DRAINING));
        } else {
            goDown(Outages.Kind.LOST, reason);
        }
    }

    void onLoad(EngineLoad latest) {
        if (load != null && latest.activity() != load.activity()) {
            watchdog.onLife();
        }
        load = latest;
        outside.onReport(
                latest, mostSincePoll, lane.wholeWork().tokens(), pace.typical().tokens());
        if (outside.promptTokens() > 0 && lane.size() > 0) {
            lane.spoil();
        }
        pace.onCounters(latest.prefillTokens(), latest.prefillSeconds());

        // Our prompts wait for their turn at prefill. Any more that keep waiting have found the engine full.
        long prompts = calls.stream()
                .filter(call -> !call.isPastPrompt())
                .mapToInt(EngineCall::width)
                .sum();
        boolean queued = decodes()
                && latest.waiting() > 0
                && (latest.waiting() - outside.waiting() > prompts || lane.isPassedOver());
        if (queued && queuedLastTime) {
            lane.spoil();
            concurrency.onQueuedBehind(latest.running());
        } else if (!queued) {
            concurrency.onRunning(latest.running());
        }
        queuedLastTime = queued;
        mostSincePoll = ours();
        publishSoon();
    }

    void checkForHang() {
        // Where the engine counts its own steps, a whole reply that is long in coming shows there.
        int steps = load != null
                ? 1
                : calls.stream().mapToInt(EngineCall::silentSteps).min().orElse(1);
        double explained = pace.slowestSeconds(lane.wholeWork(), steps, Math.max(1, sent.requests()));
        watchdog.check(isBusy(), Math.min(explained, 3600) + (card.loaded() ? 0 : WEIGHTS_LOADING_SECONDS));
        calls.stream()
                .filter(call -> call.silentSeconds() > STREAM_PATIENCE * watchdog.timeoutSeconds + explained)
                .toList()
                .forEach(call -> call.onLost("its stream has stopped"));
        if (watchdog.hung() && health.state() != LoadReport.State.DOWN) {
            goDown(
                    Outages.Kind.STUCK,
                    "it hangs: it has computed nothing for %.0f s, though it still answers"
                            .formatted(watchdog.silentSeconds()));
            // The prompts that it kept waiting have made it look slow.
            pace = new EnginePace(loop);
        }
    }

    private void goDown(Outages.Kind kind, String reason) {
        if (health.state() != LoadReport.State.DOWN) {
            epoch++;
            prefixes.clear();
            load = null;
        }
        health.onUnreachable(kind, reason);
    }

    private EngineRequest smallestRequest() {
        ObjectNode body = Trees.object().put("model", card.id());
        EngineRoute route = switch (lastRoute) {
            case EMBEDDINGS -> {
                body.put("input", "Hi");
                yield lastRoute;
            }
            case RERANK -> {
                body.put("query", "Hi").putArray("documents").add("Hi");
                yield lastRoute;
            }
            case COMPLETIONS, GENERATE -> {
                body.put("prompt", "Hi").put("max_tokens", 1);
                yield EngineRoute.COMPLETIONS;
            }
            case CHAT, RESPONSES, MESSAGES -> {
                body.put("max_tokens", 1)
                        .putArray("messages")
                        .addObject()
                        .put("role", "user")
                        .put("content", "Hi");
                yield EngineRoute.CHAT;
            }
        };
        return EngineRequest.of(route, Map.of(), body);
    }

    void publishSoon() {
        if (!publishing) {
            publishing = true;
            loop.execute(() -> {
                publishing = false;
                publish();
            });
        }
    }

    private void publish() {
        if (!suspended && !watchdog.hung() && !health.removed()) {
            health.onReport(report(LoadReport.State.READY));
        }
    }

    private LoadReport report(LoadReport.State state) {
        // Workers with equal fingerprints are paired, so the numerics stand for the protocol of the KV transfer.
        String pairing = health.kind() == WorkerKind.ENGINE ? "none" : adapter.name();
        long contextTokens = calls.stream().mapToLong(EngineCall::totalTokens).sum();
        var capacity = new LoadReport.Capacity(
                new Fingerprint(Protocol.VERSION, "", "", pairing, LAYOUT),
                1,
                UNBOUNDED_PAGES,
                SentPrefixes.PAGE_TOKENS,
                card.contextTokens() > 0 ? card.contextTokens() : Integer.MAX_VALUE,
                concurrency.limit(),
                pace.leadTokens());
        return new LoadReport(
                new LoadReport.Identity(health.role(), Integer.toString(epoch), 0, adapter.name()),
                state,
                capacity,
                pace.cost(),
                new LoadReport.Load(ours() + outside.requests() - outside.waiting(), outside.waiting(), (int)
                        (contextTokens / SentPrefixes.PAGE_TOKENS)),
                List.of(),
                null,
                null,
                null,
                watchdog.stuckSeconds());
    }
}
