package dev.headgate.router.api.admin;

import static io.smallrye.mutiny.infrastructure.Infrastructure.getDefaultWorkerPool;
import static org.eclipse.microprofile.openapi.annotations.enums.ParameterIn.QUERY;

import dev.headgate.launch.Units;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.SmallBody;
import dev.headgate.router.cluster.Directory;
import dev.headgate.router.explain.Explanation;
import dev.headgate.router.explain.Flight;
import dev.headgate.router.explain.Recorder;
import dev.headgate.router.explain.Sample;
import dev.headgate.router.explain.Tally;
import dev.headgate.router.generation.Dispatcher;
import dev.headgate.router.generation.Pool;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.generation.QueueSnapshot;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Phase;
import dev.headgate.router.workers.WorkerStatus;
import io.smallrye.mutiny.Uni;
import io.vertx.ext.web.RoutingContext;
import jakarta.ws.rs.GET;
import jakarta.ws.rs.Path;
import jakarta.ws.rs.core.Context;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Gatherers;
import org.eclipse.microprofile.openapi.annotations.Operation;
import org.eclipse.microprofile.openapi.annotations.media.Schema;
import org.eclipse.microprofile.openapi.annotations.parameters.Parameter;
import org.jspecify.annotations.Nullable;

/** How the cluster is doing, and why. The flight recorder takes a lock, so it is read away from the event loops. */
@Path("/")
public final class StatusResource {
    private static final int MOST_POINTS = 300;
    private static final int LATEST_REQUESTS = 25;
    private static final Pattern REQUEST_ID = Pattern.compile("(?:chatcmpl-|cmpl-)?([0-9a-f]{32})(?:[0-9a-f]{2})?");

    public record Status(
            double backlogSeconds,
            int backlogRequests,
            long backlogTokens,
            double deadlineSeconds,
            int queuedRequests,
            int runningRequests,
            Map<String, StageLoad> stages,
            List<WorkerView> workers,
            List<ModelLoad> models) {}

    public record ModelLoad(
            String name, double backlogSeconds, int queuedRequests, int runningRequests, long readyWorkers) {}

    public record StageLoad(int requests, double oldestSeconds) {}

    public record History(List<Point> points, List<PastRequest> requests) {}

    public record Point(
            long atMs,
            double backlogSeconds,
            double deadlineSeconds,
            int served,
            int refused,
            int abandoned,
            int failed) {}

    public record PastRequest(
            String id,
            String tenant,
            long arrivedMs,
            @Nullable String ending,
            Diagnosis cause,
            int promptTokens,
            int cachedTokens,
            int outputTokens,
            @Nullable Double firstTokenSeconds,
            double totalSeconds,
            @Nullable String model) {}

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
    @Operation(summary = "Why one request was slow or refused, by its reply's id or x-request-id")
    public Uni<Explanation> explainRequest(String id) {
        Matcher spelling = REQUEST_ID.matcher(id);
        if (!spelling.matches()) {
            throw notFound("That is no request id. Take the x-request-id header of a reply, or its id.");
        }
        String bareId = spelling.group(1);
        var underway = Uni.createFrom().item(bareId).emitOn(loop).map(pools::findRequest);
        return underway.emitOn(getDefaultWorkerPool())
                .map(found -> found.map(recorder::explain)
                        .or(() -> recorder.explain(bareId))
                        .orElseThrow(() -> notFound("This router has no record of request " + bareId
                                + ". It went to another router, was rejected as invalid, or has been forgotten.")));
    }

    @GET
    @Path("history")
    @Operation(summary = "The backlog in up to 300 points, over the same span as /explain, and the latest 25 requests")
    @Parameter(name = "since", in = QUERY, schema = @Schema(implementation = String.class))
    public Uni<History> history(@Context RoutingContext routing) {
        return span(routing).map(recorder::samples).map(samples -> {
            int stride = Math.max(1, Math.ceilDiv(samples.size(), MOST_POINTS));
            var points = samples.stream().gather(Gatherers.windowFixed(stride)).map(this::point);
            var requests = recorder.latestFlights(LATEST_REQUESTS).stream().map(this::past);
            return new History(points.toList(), requests.toList());
        });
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

    /** A long span is thinned: each point has the worst backlog and the summed outcomes of its seconds. */
    private Point point(List<Sample> group) {
        Tally ended = Tally.of(group);
        var backlogs = group.stream().mapToDouble(sample -> sample.backlog().seconds());
        return new Point(
                group.getLast().atMillis(),
                rounded(backlogs.max().orElseThrow()),
                rounded(group.getLast().deadlineSeconds()),
                ended.served(),
                ended.allHarm().refused(),
                ended.allHarm().abandoned(),
                ended.allHarm().failed());
    }

    private PastRequest past(Flight flight) {
        return new PastRequest(
                flight.id(),
                flight.tenant(),
                flight.arrivedMillis(),
                flight.ending(),
                flight.cause(),
                flight.promptTokens(),
                flight.cachedTokens(),
                flight.outputTokens(),
                flight.firstTokenSeconds(),
                flight.seconds(),
                flight.model());
    }

    private static ApiError notFound(String message) {
        return ApiError.of(404, "request_not_found", message);
    }

    private static double rounded(double seconds) {
        return Math.round(1000 * seconds) / 1000.0;
    }
}
