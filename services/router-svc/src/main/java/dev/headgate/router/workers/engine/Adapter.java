package dev.headgate.router.workers.engine;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.Continuation;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.workers.WorkerKind;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What is particular to one start of one engine. The defaults suit any OpenAI-compatible server. */
public interface Adapter {
    /** Recognises one kind of engine. */
    interface Detector {
        /** @param models its answer to {@code /v1/models} */
        CompletableFuture<Optional<Adapter>> detect(EngineClient client, JsonNode models);

        static boolean isOwner(String owner, JsonNode models) {
            return models.at("/data/0/owned_by").asText().equals(owner);
        }
    }

    /**
     * One attempt.
     *
     * @param id unique, and of the same length as all others
     * @param cacheGroup stands for the tenant's group and the client's own salt; null if the router has no tenants to keep apart
     * @param prefill the adapter of the prefill worker, if there is one; it is of the same engine
     */
    record Dispatch(
            String id,
            EngineRequest request,
            @Nullable String cacheGroup,
            @Nullable Adapter prefill) {
        /** With a {@code cache_salt} that keeps its tenant's prefixes from other tenants. */
        public EngineRequest salted() {

            return cacheGroup == null || !request.route().generates()
                    ? request
                    : request.with("cache_salt", cacheGroup);
        }
    }

    /** Hears decode's reply, and how the prefill worker fares. */
    interface Listener extends ReplyListener {
        void onPrefilled();

        /** @param answer null if none came */
        void onPrefillFailed(@Nullable Answer answer, String reason);
    }

    /** As operators know the engine. */
    String name();

    EngineClient client();

    default CompletableFuture<List<ModelCard>> models(JsonNode listed) {
        return CompletableFuture.completedFuture(ModelCard.listed(listed));
    }

    /** Empty if it reports none. */
    default CompletableFuture<Optional<EngineLoad>> load() {
        return CompletableFuture.completedFuture(Optional.empty());
    }

    /** Why it cannot be a worker of this kind, if it cannot. */
    default Optional<String> objection(WorkerKind kind) {
        return kind == WorkerKind.ENGINE
                ? Optional.empty()
                : Optional.of("only SGLang and vLLM split prefill from decode; list " + name() + " with --worker-urls");
    }

    /** Cancelling aborts the request on every worker. */
    default Cancellable send(Dispatch dispatch, Listener listener) {
        return client().send(dispatch.request(), listener);
    }

    /** Asks for the least work that shows whether it computes. */
    default Cancellable probe(EngineRequest smallest, ReplyListener listener) {
        return client().send(smallest, listener);
    }

    /** Empties its prefix cache, and completes with what went wrong, if anything. */
    default CompletableFuture<Optional<String>> flush() {
        return CompletableFuture.completedFuture(Optional.of(name() + " has no route that empties its cache"));
    }

    default Continuation continuation(EngineRoute route) {
        return Continuation.NONE;
    }

    default boolean has(EngineRoute route) {
        return route != EngineRoute.GENERATE;
    }

    /** Whether an error is the request's fault, so that no other engine would do better. */
    default boolean blamesRequest(Answer error) {
        int status = error.status();
        return status == 501
                || (status >= 400 && status < 500 && !Set.of(401, 403, 408, 429).contains(status));
    }

    /** Whether a stream has its token counts only with {@code include_usage}. */
    default boolean countsOnRequest() {
        return true;
    }

    /** As a decode worker, whether it can do without a prefill worker. */
    default boolean computesPrompts() {
        return true;
    }

    /** Whether it takes {@code MODEL:ADAPTER} for a model. */
    default boolean takesAdapterSuffix() {
        return false;
    }

    /** @param busy whether it has requests of ours */
    default Duration loadInterval(boolean busy) {
        return Duration.ofMillis(busy ? 500 : 1000);
    }

    /** Whether a stream stays silent until a tool call is complete. */
    default boolean holdsBackToolCalls() {
        return false;
    }

    /** Whether it silently cuts a prompt that is too long. */
    default boolean cutsPrompts() {
        return false;
    }

    /** How many requests it runs at once; zero if it does not say. */
    default int declaredSlots() {
        return 0;
    }

    /** How many requests it is first taken to run at once, if it does not say. */
    default int assumedSlots() {
        return Integer.MAX_VALUE;
    }
}
