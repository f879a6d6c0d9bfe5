package dev.headgate.router;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.launch.Launch;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.access.KeyCheck;
import dev.headgate.router.dispatch.Dispatcher;
import dev.headgate.router.dispatch.Ending;
import dev.headgate.router.dispatch.Generator;
import dev.headgate.router.dispatch.Tenant;
import dev.headgate.router.dispatch.Terms;
import dev.headgate.router.openai.ServedModel;
import io.vertx.core.Future;
import io.vertx.ext.web.Router;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What SGLang's clients ask about a server. */
final class SglangRoutes {
    private static final Duration PROBE_DEADLINE = Duration.ofSeconds(20);
    private static final Duration PROBE_LIFETIME = Duration.ofSeconds(1);

    private final Dispatcher dispatcher;
    private final String modelPath;
    private final Supplier<Optional<ServedModel>> model;
    private @Nullable CompletableFuture<Boolean> probe;
    private long probeNanos;

    SglangRoutes(Dispatcher dispatcher, String modelPath, Supplier<Optional<ServedModel>> model) {
        this.dispatcher = dispatcher;
        this.modelPath = modelPath;
        this.model = model;
    }

    void register(Router router, KeyCheck keys) {
        var gate = new AdminGate(router, keys::requireTenant);
        for (String prefix : List.of("/", "/get_")) {
            gate.route(prefix + "model_info", Map.of("GET", _ -> AdminGate.show(modelInfo())));
            gate.route(prefix + "server_info", Map.of("GET", _ -> AdminGate.show(serverInfo())));
        }
        router.get("/liveness").handler(routing -> routing.reroute("/q/health/live"));
        router.get("/readiness").handler(routing -> routing.reroute("/health"));
        router.get("/health_generate")
                .handler(routing -> Future.fromCompletionStage(
                                probe(), routing.vertx().getOrCreateContext())
                        .onSuccess(alive -> routing.response()
                                .setStatusCode(alive ? 200 : 503)
                                .end()));
    }

    private ObjectNode modelInfo() {
        return JsonNodeFactory.instance
                .objectNode()
                .put("model_path", modelPath)
                .put("tokenizer_path", modelPath)
                .put("served_model_name", model.get().map(ServedModel::name).orElse(null))
                .put("is_generation", true);
    }

    private ObjectNode serverInfo() {
        List<LoadReport.Capacity> decoders = dispatcher.fleet().snapshot().stream()
                .filter(worker -> worker.ready() && worker.role() == LoadReport.Role.DECODE)
                .flatMap(worker -> worker.capacity().stream())
                .toList();
        ObjectNode json = modelInfo()
                .put("version", Launch.version())
                .put(
                        "context_length",
                        model.get()
                                .map(loaded -> loaded.contextTokens(dispatcher.maxSequenceTokens()))
                                .orElse(null))
                .put(
                        "tp_size",
                        decoders.stream()
                                .mapToInt(LoadReport.Capacity::tpSize)
                                .max()
                                .orElse(1))
                .put(
                        "max_total_num_tokens",
                        decoders.stream()
                                .mapToLong(pool -> (long) pool.pagesTotal() * pool.pageTokens())
                                .sum())
                .put("max_running_requests", dispatcher.policy().maxRunningRequests())
                .put("max_queued_requests", dispatcher.policy().maxQueuedRequests());
        json.putArray("internal_states").addObject();
        return json;
    }

    /** It needs no key, so all callers share one probe a second. A cluster that is only too busy counts as healthy. */
    private synchronized CompletableFuture<Boolean> probe() {
        if (probe != null && (!probe.isDone() || System.nanoTime() - probeNanos < PROBE_LIFETIME.toNanos())) {
            return probe;
        }
        var result = new CompletableFuture<Boolean>();
        probe = result;
        probeNanos = System.nanoTime();
        Generation one = Generation.of(
                "probe-" + UUID.randomUUID(), new int[] {0}, 1, new int[0], Sampling.greedy(Sampling.NO_LOGPROBS));
        Generator.Handle handle = dispatcher.start(
                one, new Terms(Tenant.DEFAULT, PROBE_DEADLINE, null, Duration.ZERO), new Generator.Observer() {
                    @Override
                    public void onToken(Token token, int cachedPromptTokens) {}

                    @Override
                    public void onEnd(Ending ending) {
                        result.complete(!(ending instanceof Ending.Failed failed)
                                || failed.cause() == Ending.Cause.OVERLOADED
                                || failed.cause() == Ending.Cause.QUEUE_FULL);
                    }
                });
        var _ = result.completeOnTimeout(false, PROBE_DEADLINE.toSeconds(), TimeUnit.SECONDS)
                .thenRun(() -> handle.cancel(Ending.Cause.DEADLINE_MISSED));
        return result;
    }
}
