package dev.headgate.router.workers.ollama;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.workers.engine.Adapter;
import dev.headgate.router.workers.engine.EngineClient;
import dev.headgate.router.workers.engine.ModelCard;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** It reports no load, loads a model at its first request, and runs one request at a time unless told otherwise. */
public record Ollama(EngineClient client) implements Adapter {
    private static final String DEFAULT_TAG = ":latest";

    public static CompletableFuture<Optional<Adapter>> detect(EngineClient client) {
        return client.get("/api/version")
                .thenApply(answer ->
                        answer.tree().path("version").isTextual() ? Optional.of(new Ollama(client)) : Optional.empty());
    }

    @Override
    public String name() {
        return "Ollama";
    }

    @Override
    public CompletableFuture<List<ModelCard>> models(JsonNode listed) {
        return client.get("/api/ps")
                .thenApply(answer -> ModelCard.listed(listed).stream()
                        .map(card -> describe(card.id(), answer.tree().path("models")))
                        .toList());
    }

    private static ModelCard describe(String id, JsonNode loaded) {
        Optional<JsonNode> running = loaded.valueStream()
                .filter(model -> model.path("name").asText().equals(id))
                .findFirst();
        return new ModelCard(
                id,
                running.map(model -> model.path("context_length").asInt()).orElse(0),
                id.endsWith(DEFAULT_TAG) ? id.substring(0, id.length() - DEFAULT_TAG.length()) : null,
                Set.of(),
                running.isPresent());
    }

    /** It ignores {@code max_completion_tokens}, and would go on to the end of its context. */
    @Override
    public Cancellable send(Dispatch dispatch, Listener listener) {
        EngineRequest request = dispatch.request();
        JsonNode limit = request.body().get("max_completion_tokens");
        return client.send(limit.isNumber() ? request.with("max_tokens", limit) : request, listener);
    }

    @Override
    public boolean has(EngineRoute route) {
        return route != EngineRoute.RERANK && Adapter.super.has(route);
    }

    /** It answers 500 to a schema or an image that it cannot read, as it does when its runner has crashed. */
    @Override
    public boolean blamesRequest(Answer error) {
        return (error.status() == 500 && error.message().orElse("").startsWith("invalid"))
                || Adapter.super.blamesRequest(error);
    }

    @Override
    public boolean holdsBackToolCalls() {
        return true;
    }

    @Override
    public boolean cutsPrompts() {
        return true;
    }

    @Override
    public int assumedSlots() {
        return 1;
    }
}
