package dev.headgate.router.api.admin;

import static io.smallrye.mutiny.infrastructure.Infrastructure.getDefaultWorkerPool;
import static org.eclipse.microprofile.openapi.annotations.enums.ParameterIn.QUERY;

import dev.headgate.launch.Units;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.SmallBody;
import dev.headgate.router.cluster.Directory;
import dev.headgate.router.explain.Recorder;
import dev.headgate.router.explain.recording.Flight;
import dev.headgate.router.explain.report.Explanation;
import dev.headgate.router.generation.Dispatcher;
import dev.headgate.router.generation.Pool;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.generation.QueueSnapshot;
import dev.headgate.router.generation.RequestProgress;
import dev.headgate.router.request.Phase;
import dev.headgate.router.workers.WorkerStatus;
import io.smallrye.mutiny.Uni;
import io.vertx.ext.web.RoutingContext;
import jakarta.ws.rs.GET;
import jakarta.ws.rs.Path;
import jakarta.ws.rs.core.Context;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.eclipse.microprofile.openapi.annotations.Operation;
import org.eclipse.microprofile.openapi.annotations.media.Schema;
import org.eclipse.microprofile.openapi.annotations.parameters.Parameter;

/** How the cluster is doing, and why. The flight recorder takes a lock, so it is read away from the event loops. */
@Path("/")
public final class StatusResource {
    /** A whole id may be followed by the number of an attempt. */
    private static final Pattern REQUEST_ID =
            Pattern.compile("(?:chatcmpl-|cmpl-|resp_|msg_)?([0-9a-f]{1,32})(?:[0-9a-f]{2})?");

    /** @param deadlineSeconds the median of recent requests' deadlines */
    public record Status(
            double backlogSeconds,
            int backlogRequests,
            long backlogTokens,
            double deadlineSeconds,
            double serverDeadlineSeconds,
            int queuedRequests,
            int runningRequests,
            Map<String, StageLoad> stages,
            List<WorkerView> workers,
            List<ModelLoad> models) {}

    public record ModelLoad(
            String name, double backlogSeconds, int queuedRequests, int runningRequests, long readyWorkers) {}

    public record StageLoad(int requests, double oldestSeconds) {}

    private final Recorder recorder;
    private final Pools pools;
    private final Directory directory;
    private final Loop loop;

    StatusResource(Recorder recorder, Pools pools, Directory directory, Loop loop) {
        this.recorder = recorder;
        this.pools = pools;
        this.directory = directory;
        this.loop = loop;
    }

    @GET
    @Path("status")
    @Operation(summary = "The workers, and the backlog: how long a prompt that joined the queue now would wait")
    public Uni<Status> status() {
        QueueSnapshot queue = pools.snapshot();
        var stages = new LinkedHashMap<String, StageLoad>();
        for (Phase phase : Phase.afterIntake()) {
            double oldestSeconds = rounded(pools.oldestSeconds(phase));
            stages.put(phase.code(), new StageLoad(queue.requests(phase), oldestSeconds));
        }
        var status = new Status(
                rounded(pools.backlogSeconds()),
                queue.backlogRequests(),
                queue.backlogTokens(),
                rounded(queue.deadlineSeconds()),
                rounded(pools.deadlineSeconds()),
                pools.queuedRequests(),
                pools.runningRequests(),
                stages,
                WorkerView.list(pools, directory),
                pools.all().stream()
                        .filter(pool ->
                                !pool.relayed() || !pool.fleet().snapshot().isEmpty())
                        .map(StatusResource::loadOf)
                        .toList());
        return Uni.createFrom().item(status);
    }

    @GET
    @Path("explain")
    @Operation(summary = "Why the cluster is or was slow, since a time ago such as 30s, 1h or 10m (the default)")
    @Parameter(name = "since", in = QUERY, schema = @Schema(implementation = String.class))
    public Uni<Explanation> explainCluster(@Context RoutingContext routing) {
        return span(routing).map(recorder::explain);
    }

    @GET
    @Path("explain/{id}")
    @Operation(summary = "Why one request was slow or refused, by its reply's id or x-request-id, or a unique prefix")
    public Uni<Explanation> explainRequest(String id) {
        Matcher spelling = REQUEST_ID.matcher(id.toLowerCase(Locale.ROOT));
        if (!spelling.matches()) {
            throw notFound("That is no request id. Take the x-request-id header of a reply, or its id.");
        }
        String prefix = spelling.group(1);
        var underway = Uni.createFrom().item(prefix).emitOn(loop).map(pools::findRequests);
        return underway.emitOn(getDefaultWorkerPool()).map(found -> recorder.explain(only(prefix, found)));
    }

    private Flight only(String prefix, List<RequestProgress> underway) {
        Map<String, Flight> found = new HashMap<>();
        underway.forEach(request -> found.put(request.requestId(), recorder.preview(request)));
        recorder.find(prefix).forEach(flight -> found.put(flight.id(), flight));
        if (found.size() > 1) {
            throw ApiError.of(
                    400, "ambiguous_request_id", "Several requests begin with " + prefix + "; give more of the id.");
        }
        return found.values().stream()
                .findAny()
                .orElseThrow(() -> notFound("This router has no record of request " + prefix
                        + ". It went to another router, was rejected as invalid, or has been forgotten."));
    }

    @GET
    @Path("history")
    @Operation(
            summary =
                    "The backlog and the speed in up to 300 points, over the same span as /explain, and the latest 25 requests")
    @Parameter(name = "since", in = QUERY, schema = @Schema(implementation = String.class))
    public Uni<History> history(@Context RoutingContext routing) {
        return span(routing).map(span -> History.of(recorder, span));
    }

    private static ModelLoad loadOf(Pool pool) {
        Dispatcher dispatcher = pool.dispatcher();
        return new ModelLoad(
                pool.model(),
                rounded(dispatcher.backlogSeconds()),
                dispatcher.queuedRequests(),
                dispatcher.runningRequests(),
                pool.fleet().snapshot().stream().filter(WorkerStatus::ready).count());
    }

    /** Goes on in a worker thread. */
    private static Uni<Duration> span(RoutingContext routing) {
        Duration span = SmallBody.query(routing, "since", "10m", Units::parseDuration);
        return Uni.createFrom().item(span).emitOn(getDefaultWorkerPool());
    }

    private static ApiError notFound(String message) {
        return ApiError.of(404, "request_not_found", message);
    }

    static double rounded(double seconds) {
        return Math.round(1000 * seconds) / 1000.0;
    }
}
