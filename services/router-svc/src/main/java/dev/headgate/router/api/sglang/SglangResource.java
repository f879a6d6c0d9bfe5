package dev.headgate.router.api.sglang;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.launch.Launch;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.api.admin.ClusterHealth;
import dev.headgate.router.cluster.Topology;
import dev.headgate.router.generation.Pool;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.relay.PromptEstimator;
import dev.headgate.router.relay.Relay;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import io.smallrye.mutiny.Uni;
import jakarta.ws.rs.GET;
import jakarta.ws.rs.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.eclipse.microprofile.openapi.annotations.Operation;
import org.eclipse.microprofile.openapi.annotations.responses.APIResponse;
import org.jboss.resteasy.reactive.Cache;
import org.jboss.resteasy.reactive.RestResponse;
import org.jspecify.annotations.Nullable;

/** What SGLang's clients ask about a server. */
@Path("/")
public final class SglangResource {
    private static final Duration PROBE_DEADLINE = Duration.ofSeconds(20);
    private static final Duration PROBE_LIFETIME = Duration.ofSeconds(1);

    public record ModelInfo(
            String modelPath, String tokenizerPath, Optional<String> servedModelName, boolean isGeneration) {}

    public record ServerInfo(
            @JsonUnwrapped ModelInfo model,
            String version,
            Optional<Integer> contextLength,
            int tpSize,
            long maxTotalNumTokens,
            int maxRunningRequests,
            int maxQueuedRequests,
            List<Map<String, String>> internalStates) {}

    public record Liveness(String status, List<String> checks) {}

    private final Pools pools;
    private final Topology topology;
    private final ModelRegistry models;
    private final ClusterHealth health;
    private @Nullable CompletableFuture<Boolean> probe;
    private long probeNanos;

    SglangResource(Pools pools, Topology topology, ModelRegistry models, ClusterHealth health) {
        this.pools = pools;
        this.topology = topology;
        this.models = models;
        this.health = health;
    }

    @GET
    @Path("model_info")
    @Operation(summary = "The model, as SGLang describes it")
    public Uni<ModelInfo> modelInfo() {
        Optional<String> name = first().map(ModelRegistry.Model::name);
        String modelPath = topology.ownModels().values().stream()
                .findFirst()
                .or(() -> name)
                .orElse("");
        return Uni.createFrom().item(new ModelInfo(modelPath, modelPath, name, true));
    }

    @GET
    @Path("server_info")
    @Operation(summary = "The model, the version and the limits, as SGLang describes them")
    public Uni<ServerInfo> serverInfo() {
        List<LoadReport.Capacity> decoders = pools.all().stream()
                .limit(1)
                .filter(pool -> !pool.relayed())
                .flatMap(pool -> pool.fleet().snapshot().stream())
                .filter(worker -> worker.ready() && worker.role() == LoadReport.Role.DECODE)
                .flatMap(worker -> worker.capacity().stream())
                .toList();
        var tpSizes = decoders.stream().mapToInt(LoadReport.Capacity::tpSize);
        var poolTokens = decoders.stream().mapToLong(pool -> (long) pool.pagesTotal() * pool.pageTokens());
        return modelInfo()
                .map(info -> new ServerInfo(
                        info,
                        Launch.version(),
                        first().map(ModelRegistry.Model::contextTokens).filter(tokens -> tokens < Integer.MAX_VALUE),
                        tpSizes.max().orElse(1),
                        poolTokens.sum(),
                        pools.policy().maxRunningRequests(),
                        pools.policy().maxQueuedRequests(),
                        List.of(Map.of())));
    }

    @GET
    @Path("get_model_info")
    @Operation(summary = "The same as /model_info")
    public Uni<ModelInfo> getModelInfo() {
        return modelInfo();
    }

    @GET
    @Path("get_server_info")
    @Operation(summary = "The same as /server_info")
    public Uni<ServerInfo> getServerInfo() {
        return serverInfo();
    }

    @GET
    @Path("liveness")
    @Cache(noStore = true)
    @Operation(summary = "The same as /q/health/live, which has no checks on a router")
    public Uni<Liveness> liveness() {
        return Uni.createFrom().item(new Liveness("UP", List.of()));
    }

    @GET
    @Path("readiness")
    @Operation(summary = "The same as /health")
    @APIResponse(responseCode = "200", description = "The router can serve.")
    @APIResponse(responseCode = "503", description = "It cannot.")
    public Uni<RestResponse<ClusterHealth.Health>> readiness() {
        return health.health();
    }

    @GET
    @Path("health_generate")
    @Operation(summary = "Whether the cluster can produce a token")
    @APIResponse(responseCode = "200", description = "It did, or is only too busy.")
    @APIResponse(responseCode = "503", description = "None came within 20 s.")
    public Uni<RestResponse<Void>> healthGenerate() {
        // A caller that leaves cancels only its copy of the shared probe.
        return Uni.createFrom().completionStage(probe().copy()).map(alive -> RestResponse.status(alive ? 200 : 503));
    }

    /** It needs no key, so all callers share one probe a second. A cluster that is only too busy counts as healthy. */
    private synchronized CompletableFuture<Boolean> probe() {
        if (probe != null && (!probe.isDone() || System.nanoTime() - probeNanos < PROBE_LIFETIME.toNanos())) {
            return probe;
        }
        var result = new CompletableFuture<Boolean>();
        probe = result;
        probeNanos = System.nanoTime();
        Pool pool = pools.all().stream()
                .filter(each -> each.fleet().canServe())
                .findFirst()
                .orElse(null);
        if (pool == null) {
            result.complete(false);
            return result;
        }
        Generator.Handle handle = pool.dispatcher().start(smallestRequest(pool), event -> {
            if (event instanceof Generator.Ended(Outcome outcome)) {
                result.complete(!(outcome.reason() instanceof EndReason.Failed failed)
                        || failed.cause() == EndReason.Cause.OVERLOADED
                        || failed.cause() == EndReason.Cause.QUEUE_FULL
                        || failed.cause() == EndReason.Cause.REJECTED_BY_ENGINE);
            }
        });
        var _ = result.completeOnTimeout(false, PROBE_DEADLINE.toSeconds(), TimeUnit.SECONDS)
                .thenRun(() -> handle.cancel(EndReason.Cause.DEADLINE_MISSED));
        return result;
    }

    private static GenerationRequest smallestRequest(Pool pool) {
        String id = "probe-" + UUID.randomUUID().toString().replace("-", "").substring("probe-".length());
        var context = new RequestContext(Tenant.DEFAULT, PROBE_DEADLINE, null, Duration.ZERO);
        JsonNode body = Trees.object().put("prompt", "Hi").put("max_tokens", 1);
        Relay relay = pool.relayed()
                ? new Relay(
                        EngineRequest.of(EngineRoute.COMPLETIONS, Map.of(), body),
                        body,
                        null,
                        new PromptEstimator(),
                        2,
                        _ -> {})
                : null;
        Generation one = Generation.of(id, new int[] {0}, 1, new int[0], Sampling.greedy(Sampling.NO_LOGPROBS));
        return new GenerationRequest(pool.model(), List.of(one), 1, context, relay);
    }

    /** SGLang has only one. */
    private Optional<ModelRegistry.Model> first() {
        return pools.all().stream()
                .flatMap(pool -> models.find(pool.model()).stream())
                .map(ModelRegistry.Match::model)
                .findFirst();
    }
}
