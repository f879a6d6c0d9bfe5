package dev.headgate.router.api.admin;

import static org.eclipse.microprofile.openapi.annotations.enums.ParameterIn.QUERY;

import dev.headgate.launch.WorkerUrl;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.LoadReport.Role;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.SmallBody;
import dev.headgate.router.generation.Dispatcher;
import dev.headgate.router.workers.Fleet;
import dev.headgate.router.workers.WorkerStatus;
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

    @Schema(
            requiredProperties = {"url", "role"},
            description = "HOST:PORT or a URL, and prefill or decode.")
    record NewWorker(String url, String role) {}

    @Schema(requiredProperties = "url")
    record KnownWorker(String url) {}

    private final Fleet fleet;
    private final Loop loop;

    WorkersResource(Dispatcher dispatcher, Loop loop) {
        this.fleet = dispatcher.fleet();
        this.loop = loop;
    }

    @GET
    @Path("workers")
    @Operation(summary = "List the workers")
    public Uni<WorkerList> listWorkers() {
        return Uni.createFrom().item(new WorkerList(WorkerView.list(fleet.snapshot())));
    }

    @POST
    @Path("workers")
    @Operation(summary = "Add a worker, or put a drained one back in service")
    @RequestBody(content = @Content(mediaType = "application/json", schema = @Schema(implementation = NewWorker.class)))
    @APIResponse(responseCode = "200", description = "It was known.")
    @APIResponse(responseCode = "201", description = "It is new.")
    public Uni<RestResponse<WorkerView>> addWorker(@Context RoutingContext routing) {
        return body(routing).map(body -> add(body.get("url", WorkerUrl::parse), body.get("role", this::role)));
    }

    @POST
    @Path("workers/drain")
    @Operation(summary = "Give a worker no new work")
    @RequestBody(
            content = @Content(mediaType = "application/json", schema = @Schema(implementation = KnownWorker.class)))
    public Uni<WorkerView> drainWorker(@Context RoutingContext routing) {
        return body(routing).map(body -> {
            URI url = body.get("url", WorkerUrl::parse);
            if (fleet.drain(url)) {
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
        URI url = SmallBody.query(routing, "url", "", WorkerUrl::parse);
        return Uni.createFrom().item(url).emitOn(loop).map(this::describe).invoke(() -> {
            fleet.remove(url);
            LOG.infof("worker %s was removed", url);
        });
    }

    @GET
    @Path("prometheus/targets")
    @Operation(summary = "The workers, for Prometheus's HTTP service discovery")
    public Uni<List<ScrapeTarget>> scrapeTargets() {
        return Uni.createFrom().item(fleet.snapshot().stream().map(this::target).toList());
    }

    @POST
    @Path("flush_cache")
    @Operation(summary = "Empty the workers' prefix caches, down to the tier device, host or disk (the default)")
    @Parameter(name = "tier", in = QUERY, schema = @Schema(implementation = String.class))
    public Uni<Flushed> flushCache(@Context RoutingContext routing) {
        Tier deepest = SmallBody.query(routing, "tier", "disk", this::tier);
        var flush = CompletableFuture.completedFuture(deepest).thenComposeAsync(fleet::flush, loop);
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

    private RestResponse<WorkerView> add(URI url, Role role) {
        Optional<WorkerStatus> known = find(url);
        if (known.isPresent() && known.get().role() != role) {
            throw ApiError.of(409, "worker_exists", url + " is listed with the other role; remove it first.");
        }
        if (known.isEmpty() && fleet.snapshot().size() >= Fleet.MAX_WORKERS) {
            throw ApiError.of(409, "too_many_workers", "A router takes at most " + Fleet.MAX_WORKERS + " workers.");
        }
        if (fleet.add(url, role)) {
            LOG.infof("worker %s was added as %s", url, WorkerView.label(role));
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
        return fleet.snapshot().stream().filter(one -> one.url().equals(url)).findFirst();
    }

    private Tier tier(String text) {
        return Stream.of(Tier.DEVICE, Tier.HOST, Tier.DISK)
                .filter(tier -> tier.label().equals(text))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("expected device, host or disk"));
    }

    private Role role(String text) {
        return switch (text) {
            case "prefill" -> Role.PREFILL;
            case "decode" -> Role.DECODE;
            default -> throw new IllegalArgumentException("expected prefill or decode");
        };
    }
}
