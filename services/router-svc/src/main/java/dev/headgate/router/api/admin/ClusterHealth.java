package dev.headgate.router.api.admin;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.cluster.Directory;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.workers.WorkerStatus;
import io.smallrye.mutiny.Uni;
import jakarta.ws.rs.GET;
import jakarta.ws.rs.Path;
import java.time.Duration;
import org.eclipse.microprofile.openapi.annotations.Operation;
import org.eclipse.microprofile.openapi.annotations.responses.APIResponse;
import org.jboss.resteasy.reactive.RestResponse;

/** {@code /health} and readiness, answered from the workers' last reports. Any thread may call it. */
@Path("/health")
public final class ClusterHealth {
    /** A listed worker that has not even answered by now is dead, and must not keep traffic from the others. */
    private static final Duration PATIENCE_WITH_SILENT_WORKERS = Duration.ofSeconds(30);

    public record Health(String state) {}

    private final long createdNanos = System.nanoTime();
    private final Pools pools;
    private final Directory directory;
    private final ModelRegistry models;
    private volatile boolean started;

    ClusterHealth(Pools pools, Directory directory, ModelRegistry models) {
        this.pools = pools;
        this.directory = directory;
        this.models = models;
    }

    @GET
    @Operation(summary = "Whether the router can serve")
    @APIResponse(responseCode = "200", description = "It can.")
    @APIResponse(responseCode = "503", description = "It is starting or draining, or no decode worker is ready.")
    public Uni<RestResponse<Health>> health() {
        LoadReport.State state = state();
        var status = RestResponse.Status.fromStatusCode(state == LoadReport.State.READY ? 200 : 503);
        return Uni.createFrom().item(RestResponse.status(status, new Health(WorkerView.label(state))));
    }

    public boolean canServe() {
        return state() == LoadReport.State.READY;
    }

    /** At first it waits for every worker. From then on it is enough that one model can be served. */
    private LoadReport.State state() {
        if (pools.draining()) {
            return LoadReport.State.DRAINING;
        }
        boolean decodeReady = pools.all().stream().anyMatch(pool -> pool.fleet().canServe());
        if (!started
                && decodeReady
                && pools.all().stream()
                        .allMatch(pool ->
                                pool.relayed() || models.find(pool.model()).isPresent())
                && directory.snapshot().stream().allMatch(this::hasStarted)) {
            started = true;
        }
        if (!started) {
            return LoadReport.State.STARTING;
        }
        return decodeReady ? LoadReport.State.READY : LoadReport.State.DOWN;
    }

    /** One that was drained or lost before the first probe came is not waited for. */
    private boolean hasStarted(WorkerStatus worker) {
        LoadReport report = worker.report();
        return worker.state() != LoadReport.State.STARTING
                || (report == null && System.nanoTime() - createdNanos > PATIENCE_WITH_SILENT_WORKERS.toNanos());
    }
}
