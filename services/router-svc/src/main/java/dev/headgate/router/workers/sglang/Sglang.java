package dev.headgate.router.workers.sglang;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.router.relay.Continuation;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.workers.WorkerKind;
import dev.headgate.router.workers.engine.Adapter;
import dev.headgate.router.workers.engine.EngineClient;
import dev.headgate.router.workers.engine.EngineLoad;
import dev.headgate.router.workers.engine.ModelCard;
import dev.headgate.router.workers.engine.ReplyListener;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** @param mode its {@code disaggregation_mode}: prefill, decode or anything else for both */
public record Sglang(
        EngineClient client, String mode, @Nullable Integer bootstrapPort, int slots, boolean hasLoads)
        implements Adapter {
    public static CompletableFuture<Optional<Adapter>> detect(EngineClient client, JsonNode models) {
        if (!Detector.isOwner("sglang", models)) {
            return CompletableFuture.completedFuture(Optional.empty());
        }
        return client.get("/server_info")
                .thenCompose(answer ->
                        answer.isOk() ? CompletableFuture.completedFuture(answer) : client.get("/get_server_info"))
                .thenCombine(
                        client.get("/v1/loads"),
                        (info, loads) ->
                                Optional.of(of(client, info.tree(), loads.tree().path("loads"))));
    }

    private static Sglang of(EngineClient client, JsonNode info, JsonNode loads) {
        JsonNode told = info.path("disaggregation_bootstrap_port");
        Integer given = client.listing().bootstrapPort();
        return new Sglang(
                client,
                info.path("disaggregation_mode").asText(""),
                given == null && told.isInt() ? Integer.valueOf(told.intValue()) : given,
                (int) sum(loads, "max_running_requests"),
                loads.isArray());
    }

    @Override
    public String name() {
        return "SGLang";
    }

    @Override
    public int declaredSlots() {
        return slots;
    }

    @Override
    public CompletableFuture<List<ModelCard>> models(JsonNode listed) {
        return Adapter.super
                .models(listed)
                .thenApply(cards -> cards.stream()
                        // A request names an adapter after its model and a colon, or it gets the model alone.
                        .map(card -> new ModelCard(card.id(), card.contextTokens(), null, Set.of(), true))
                        .toList());
    }

    @Override
    public CompletableFuture<Optional<EngineLoad>> load() {
        return hasLoads
                ? client.get("/v1/loads")
                        .thenApply(answer -> Optional.of(answer.tree().path("loads"))
                                .filter(ranks -> !ranks.isEmpty())
                                .map(Sglang::loadOf))
                : Adapter.super.load();
    }

    private static EngineLoad loadOf(JsonNode ranks) {
        double prefilled = sum(ranks, "total_prefill_uncached_tokens");
        return new EngineLoad(
                (int) sum(ranks, "num_running_reqs"),
                (int) (sum(ranks, "num_waiting_reqs") + sum(ranks, "decode_prealloc_queue_reqs")),
                ranks.findValue("num_waiting_uncached_tokens") == null
                        ? -1
                        : (long) sum(ranks, "num_waiting_uncached_tokens"),
                prefilled,
                sum(ranks, "total_prefill_busy_us") / 1e6 / ranks.size(),
                prefilled + sum(ranks, "num_used_tokens") + sum(ranks, "gen_throughput"));
    }

    private static double sum(JsonNode ranks, String field) {
        return ranks.findValues(field).stream().mapToDouble(JsonNode::asDouble).sum();
    }

    @Override
    public Optional<String> objection(WorkerKind kind) {
        String role = isHalf() ? mode : WorkerKind.ENGINE.label();
        if (mode.isEmpty() || role.equals(kind.label())) {
            return Optional.empty();
        }
        return Optional.of(
                isHalf()
                        ? "it is a " + mode + " worker; list it with --pd-disaggregation --" + mode
                        : "it was started without --disaggregation-mode; list it with --worker-urls");
    }

    private boolean isHalf() {
        return mode.equals("prefill") || mode.equals("decode");
    }

    @Override
    public Cancellable send(Dispatch dispatch, Listener listener) {
        EngineRequest request = dispatch.salted();
        request = request.route() == EngineRoute.GENERATE
                ? request.with(request.body().without("model"))
                : request;
        // Its completions take no null for a limit.
        request = request.body().get("max_tokens").isNull()
                ? request.with(request.body().without("max_tokens"))
                : request;
        if (!(dispatch.prefill() instanceof Sglang prefill)) {
            return new NamedRequest(client, dispatch.id(), request, listener);
        }
        return request.choicesPerPrompt() > 1
                ? new SplitChoices(
                        dispatch.id(),
                        request,
                        listener,
                        (id, one, heard) -> new DualDispatch(prefill, client, id, one, heard))
                : new DualDispatch(prefill, client, dispatch.id(), request, listener);
    }

    /** It works on either half without the other. */
    @Override
    public Cancellable probe(EngineRequest smallest, ReplyListener listener) {
        return client.send("/health_generate", Map.of(), null, listener);
    }

    @Override
    public CompletableFuture<Optional<String>> flush() {
        return client.post("/flush_cache", Trees.object())
                .thenApply(answer -> answer.isOk()
                        ? Optional.empty()
                        : Optional.of("SGLang empties its cache only while it is idle"));
    }

    /** A chat's stream has no ids. */
    @Override
    public Continuation continuation(EngineRoute route) {
        return route == EngineRoute.CHAT ? Continuation.TEXT : Continuation.TOKEN_IDS;
    }

    /** Its Messages route drops the fields that join the halves. */
    @Override
    public boolean has(EngineRoute route) {
        return route != EngineRoute.MESSAGES || !isHalf();
    }

    @Override
    public boolean computesPrompts() {
        return client.listing().kind() == WorkerKind.ENGINE;
    }

    @Override
    public boolean takesAdapterSuffix() {
        return true;
    }
}
