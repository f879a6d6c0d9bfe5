package dev.headgate.router.api.admin;

import static org.eclipse.microprofile.openapi.annotations.enums.ParameterIn.QUERY;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Settings;
import dev.headgate.launch.WorkerUrl;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.LoadReport.Role;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.SmallBody;
import dev.headgate.router.cluster.Directory;
import dev.headgate.router.cluster.Topology;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.workers.Fleet;
import dev.headgate.router.workers.Listing;
import dev.headgate.router.workers.WorkerKind;
import dev.headgate.router.workers.WorkerStatus;
import dev.headgate.router.workers.engine.ModelCard;
import io.smallrye.mutiny.Uni;
import io.vertx.ext.web.RoutingContext;
import jakarta.ws.rs.DELETE;
import jakarta.ws.rs.GET;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;
import jakarta.ws.rs.core.Context;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.eclipse.microprofile.openapi.annotations.Operation;
import org.eclipse.microprofile.openapi.annotations.media.Content;
import org.eclipse.microprofile.openapi.annotations.media.Schema;
import org.eclipse.microprofile.openapi.annotations.parameters.Parameter;
import org.eclipse.microprofile.openapi.annotations.parameters.RequestBody;
import org.eclipse.microprofile.openapi.annotations.responses.APIResponse;
import org.jboss.logging.Logger;
import org.jboss.resteasy.reactive.RestResponse;

/** No method takes its body as a parameter: Quarkus REST would buffer it without a useful bound. */
@Path("/")
public final class WorkersResource {
    private static final Logger LOG = Logger.getLogger(WorkersResource.class);

    public record WorkerList(List<WorkerView> workers) {}

    public record ScrapeTarget(List<String> targets, Map<String, String> labels) {}

    public record Flushed(int flushedWorkers, String tier) {}

    @Schema(requiredProperties = "url", description = """
            HOST:PORT or a URL. The role is prefill or decode, or regular for another engine, which is the default on a \
            router with --worker-urls or --pd-disaggregation. With worker_type in its place, as for SGLang's router, \
            the worker is another engine in any role.""")
    record NewWorker(String url, String role, String workerType, String model, int bootstrapPort) {}

    @Schema(requiredProperties = "url")
    record KnownWorker(String url) {}

    private final Pools pools;
    private final Directory directory;
    private final boolean frontsEngines;
    private final boolean splitEngines;
    private final Loop loop;

    WorkersResource(Pools pools, Directory directory, Topology topology, Settings settings, Loop loop) {
        this.pools = pools;
        this.directory = directory;
        this.frontsEngines = topology.frontsEngines();
        this.splitEngines = settings.get(Flags.PD_DISAGGREGATION);
        this.loop = loop;
    }

    @GET
    @Path("workers")
    @Operation(summary = "List the workers")
    public Uni<WorkerList> listWorkers() {
        return Uni.createFrom().item(new WorkerList(WorkerView.list(pools, directory)));
    }

    @POST
    @Path("workers")
    @Operation(summary = "Add a worker, or put a drained one back in service")
    @RequestBody(content = @Content(mediaType = "application/json", schema = @Schema(implementation = NewWorker.class)))
    @APIResponse(responseCode = "200", description = "It was known.")
    @APIResponse(responseCode = "201", description = "It is new.")
    public Uni<RestResponse<WorkerView>> addWorker(@Context RoutingContext routing) {
        return body(routing).map(this::listing).map(this::add);
    }

    @POST
    @Path("workers/drain")
    @Operation(summary = "Give a worker no new work")
    @RequestBody(
            content = @Content(mediaType = "application/json", schema = @Schema(implementation = KnownWorker.class)))
    public Uni<WorkerView> drainWorker(@Context RoutingContext routing) {
        return body(routing).map(body -> {
            URI url = body.get("url", WorkerUrl::parseBase);
            if (directory.drain(url)) {
                LOG.infof("worker %s gets no new work", url);
            }
            return describe(url);
        });
    }

    @DELETE
    @Path("workers")
    @Operation(summary = "Remove a worker and move its requests")
    @Parameter(name = "url", in = QUERY, required = true, schema = @Schema(implementation = String.class))
    public Uni<WorkerView> removeWorker(@Context RoutingContext routing) {
        if (routing.queryParam("url").size() != 1) {
            String message = "Name one worker, as in /workers?url=http://HOST:PORT.";
            throw new ApiError(400, "missing_required_parameter", "url", message, null);
        }
        URI url = SmallBody.query(routing, "url", "", WorkerUrl::parseBase);
        return Uni.createFrom().item(url).emitOn(loop).map(this::describe).invoke(() -> {
            directory.remove(url);
            LOG.infof("worker %s was removed", url);
        });
    }

    @GET
    @Path("prometheus/targets")
    @Operation(summary = "Headgate's own workers, for Prometheus's HTTP service discovery")
    public Uni<List<ScrapeTarget>> scrapeTargets() {
        return Uni.createFrom()
                .item(directory.snapshot().stream()
                        .filter(worker -> !worker.kind().isEngine())
                        .map(this::target)
                        .toList());
    }

    @POST
    @Path("flush_cache")
    @Operation(summary = "Empty the workers' prefix caches, down to the tier device, host or disk (the default)")
    @Parameter(name = "tier", in = QUERY, schema = @Schema(implementation = String.class))
    public Uni<Flushed> flushCache(@Context RoutingContext routing) {
        Tier deepest = SmallBody.query(routing, "tier", "disk", this::tier);
        var flush = CompletableFuture.completedFuture(deepest).thenComposeAsync(directory::flush, loop);
        // A client that leaves cancels only the copy, so the flush is still logged.
        return Uni.createFrom()
                .completionStage(
                        flush.thenApply(problems -> flushed(deepest, problems)).copy());
    }

    /** Goes on in the dispatcher's loop, which owns the fleet. */
    private Uni<SmallBody> body(RoutingContext routing) {
        return Uni.createFrom()
                .completionStage(SmallBody.receive(routing).toCompletionStage())
                .emitOn(loop);
    }

    private Listing listing(SmallBody body) {
        URI url = body.get("url", WorkerUrl::parseBase);
        String model = body.find("model", WorkersResource::modelName).orElse(null);
        boolean own = directory.ownPool(model).isPresent() && (model != null || !splitEngines);
        boolean engine = frontsEngines && !own;
        WorkerKind kind = body.find("worker_type", type -> kind(type, true))
                .orElseGet(() -> frontsEngines
                        ? body.find("role", role -> kind(role, engine)).orElse(WorkerKind.ENGINE)
                        : body.get("role", role -> kind(role, false)));
        if (!kind.isEngine() && !own) {
            throw ApiError.badRequest(
                    "invalid_value", "model", "'model' is not one that Headgate's own workers serve here.");
        }
        return new Listing(
                url,
                kind,
                model,
                body.find("bootstrap_port", WorkersResource::port).orElse(null));
    }

    private RestResponse<WorkerView> add(Listing listing) {
        URI url = listing.url();
        Optional<WorkerStatus> known = find(url);
        boolean elsewhere = !listing.kind().isEngine()
                && directory
                        .ownPool(listing.model())
                        .flatMap(pool -> pool.fleet().statusOf(url))
                        .isEmpty();
        if (known.isPresent() && (known.get().kind() != listing.kind() || elsewhere)) {
            throw ApiError.of(409, "worker_exists", url + " is listed with another role or model; remove it first.");
        }
        if (known.isEmpty() && directory.isFull()) {
            throw ApiError.of(409, "too_many_workers", "A router takes at most " + Fleet.MAX_WORKERS + " workers.");
        }
        if (directory.add(listing)) {
            LOG.infof("worker %s was added as %s", url, listing.kind().label());
        }
        return RestResponse.status(
                known.isEmpty() ? RestResponse.Status.CREATED : RestResponse.Status.OK, describe(url));
    }

    private static Flushed flushed(Tier deepest, Map<URI, Optional<String>> problems) {
        List<String> failures = problems.entrySet().stream()
                .flatMap(worker -> worker.getValue().map(problem -> worker.getKey() + ": " + problem).stream())
                .toList();
        int flushed = problems.size() - failures.size();
        String count = flushed + " of " + problems.size() + " workers were flushed";
        LOG.infof("the caches of %s down to the %s tier", count, deepest.label());
        if (!failures.isEmpty()) {
            throw ApiError.of(503, "flush_incomplete", count + ". " + String.join("; ", failures));
        }
        return new Flushed(flushed, deepest.label());
    }

    private ScrapeTarget target(WorkerStatus worker) {
        String role = WorkerView.label(worker.role());
        boolean tls = worker.url().getScheme().equals("https");
        var labels = tls ? Map.of("role", role, "__scheme__", "https") : Map.of("role", role);
        return new ScrapeTarget(List.of(worker.url().getAuthority()), labels);
    }

    private WorkerView describe(URI url) {
        return find(url)
                .map(worker -> WorkerView.of(worker, null))
                .orElseThrow(() -> ApiError.of(404, "worker_not_found", "There is no worker " + url + "."));
    }

    private Optional<WorkerStatus> find(URI url) {
        return directory.statusesOf(url).stream().findFirst();
    }

    private Tier tier(String text) {
        return Stream.of(Tier.DEVICE, Tier.HOST, Tier.DISK)
                .filter(tier -> tier.label().equals(text))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("expected device, host or disk"));
    }

    private static WorkerKind kind(String text, boolean engine) {
        return switch (text) {
            case "prefill" -> WorkerKind.of(Role.PREFILL, engine);
            case "decode" -> WorkerKind.of(Role.DECODE, engine);
            case "regular" -> WorkerKind.ENGINE;
            default -> throw new IllegalArgumentException("expected prefill, decode or regular");
        };
    }

    private static String modelName(String text) {
        if (!ModelCard.isUsableName(text)) {
            throw new IllegalArgumentException("expected 1 to 256 characters on one line");
        }
        return text;
    }

    private static int port(String text) {
        if (!text.matches("[1-9]\\d{0,4}") || Integer.parseInt(text) > 65_535) {
            throw new IllegalArgumentException("expected a port from 1 to 65535");
        }
        return Integer.parseInt(text);
    }
}
