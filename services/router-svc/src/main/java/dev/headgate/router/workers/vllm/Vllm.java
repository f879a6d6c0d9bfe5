package dev.headgate.router.workers.vllm;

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
import dev.headgate.router.workers.engine.Samples;
import java.util.DoubleSummaryStatistics;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** It does not say how many requests it runs at once, but its metrics show those that wait. */
public record Vllm(EngineClient client) implements Adapter {
    public static CompletableFuture<Optional<Adapter>> detect(EngineClient client, JsonNode models) {
        return CompletableFuture.completedFuture(
                Detector.isOwner("vllm", models) ? Optional.of(new Vllm(client)) : Optional.empty());
    }

    @Override
    public String name() {
        return "vLLM";
    }

    @Override
    public CompletableFuture<Optional<EngineLoad>> load() {
        return client.get("/metrics").thenApply(Samples::new).thenApply(Vllm::loadOf);
    }

    private static Optional<EngineLoad> loadOf(Samples samples) {
        // There is one sample for each data-parallel rank.
        DoubleSummaryStatistics running = samples.of("vllm:num_requests_running");
        return running.getCount() == 0
                ? Optional.empty()
                : Optional.of(new EngineLoad(
                        (int) running.getSum(),
                        (int) samples.sum("vllm:num_requests_waiting"),
                        -1,
                        samples.sum("vllm:request_prefill_kv_computed_tokens_sum"),
                        samples.sum("vllm:request_prefill_time_seconds_sum") / running.getCount(),
                        samples.sum("vllm:prompt_tokens_total") + samples.sum("vllm:generation_tokens_total")));
    }

    /** Only a request's own fields say which half it is. */
    @Override
    public Optional<String> objection(WorkerKind kind) {
        return Optional.empty();
    }

    @Override
    public Cancellable send(Dispatch dispatch, Listener listener) {
        EngineRequest request = dispatch.salted();
        Adapter prefill = dispatch.prefill();
        // Prefill's blocks serve one reader, and its reply describes those of one prompt.
        return prefill != null && request.route().generates() && request.choices() == 1
                ? new TwoSteps(prefill.client(), client, request, listener)
                : client.send(request, listener);
    }

    @Override
    public CompletableFuture<Optional<String>> flush() {
        return client.post("/reset_prefix_cache", Trees.object())
                .thenApply(answer -> answer.isOk()
                        ? Optional.empty()
                        : Optional.of("vLLM empties its cache only with VLLM_SERVER_DEV_MODE=1"));
    }

    @Override
    public Continuation continuation(EngineRoute route) {
        return Continuation.TOKEN_IDS;
    }
}
