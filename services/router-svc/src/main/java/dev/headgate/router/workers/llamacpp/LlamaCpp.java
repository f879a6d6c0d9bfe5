package dev.headgate.router.workers.llamacpp;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.Continuation;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.workers.engine.Adapter;
import dev.headgate.router.workers.engine.EngineClient;
import dev.headgate.router.workers.engine.EngineLoad;
import dev.headgate.router.workers.engine.Samples;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** @param hasMetrics only then does it show its queue */
public record LlamaCpp(EngineClient client, int slots, boolean hasSlots, boolean hasMetrics) implements Adapter {
    public static CompletableFuture<Optional<Adapter>> detect(EngineClient client, JsonNode models) {
        if (!Detector.isOwner("llamacpp", models)) {
            return CompletableFuture.completedFuture(Optional.empty());
        }
        return client.get("/props")
                .thenApply(Answer::tree)
                .thenApply(props -> Optional.of(new LlamaCpp(
                        client,
                        props.path("total_slots").asInt(),
                        props.path("endpoint_slots").asBoolean(),
                        props.path("endpoint_metrics").asBoolean())));
    }

    @Override
    public String name() {
        return "llama.cpp";
    }

    @Override
    public int declaredSlots() {
        return slots;
    }

    @Override
    public CompletableFuture<Optional<EngineLoad>> load() {
        if (hasMetrics) {
            return client.get("/metrics")
                    .thenApply(page -> Optional.of(page)
                            .filter(Answer::isOk)
                            .map(Samples::new)
                            .map(this::counted));
        }
        return hasSlots
                ? client.get("/slots")
                        .thenApply(answer -> Optional.of(answer.tree())
                                .filter(JsonNode::isArray)
                                .map(this::listed))
                : Adapter.super.load();
    }

    /** It looks for a silent request's hang-up only after a second without any result, and a load report is one. */
    @Override
    public Duration loadInterval(boolean busy) {
        return Duration.ofMillis(1200);
    }

    private EngineLoad counted(Samples samples) {
        return new EngineLoad(
                (int) samples.sum("llamacpp:requests_processing"),
                (int) samples.sum("llamacpp:requests_deferred"),
                -1,
                samples.sum("llamacpp:prompt_tokens_total"),
                samples.sum("llamacpp:prompt_seconds_total"),
                samples.sum("llamacpp:n_decode_total"));
    }

    private EngineLoad listed(JsonNode all) {
        double activity = Stream.of("id_task", "n_decoded", "n_prompt_tokens_processed")
                .flatMap(field -> all.findValues(field).stream())
                .mapToDouble(JsonNode::asDouble)
                .sum();
        long running = all.valueStream()
                .filter(slot -> slot.path("is_processing").asBoolean())
                .count();
        return new EngineLoad((int) running, 0, -1, 0, 0, activity);
    }

    /** Its streamed ids leave out those that end inside a character. */
    @Override
    public Continuation continuation(EngineRoute route) {
        return Continuation.TEXT;
    }

    /** It answers 500 to a body that it cannot parse or render, and to one that overfills the slots' shared pool. */
    @Override
    public boolean blamesRequest(Answer error) {
        return error.status() == 500 || Adapter.super.blamesRequest(error);
    }

    /** Its {@code timings} have the counts, and asking for usage would move them to a chunk that is then hidden. */
    @Override
    public boolean countsOnRequest() {
        return false;
    }
}
