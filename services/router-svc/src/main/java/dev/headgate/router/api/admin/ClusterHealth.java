package dev.headgate.router.api.admin;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.cluster.Readiness;
import io.smallrye.mutiny.Uni;
import jakarta.ws.rs.GET;
import jakarta.ws.rs.Path;
import org.eclipse.microprofile.openapi.annotations.Operation;
import org.eclipse.microprofile.openapi.annotations.responses.APIResponse;
import org.jboss.resteasy.reactive.RestResponse;

@Path("/health")
public final class ClusterHealth {
    public record Health(String state) {}

    private final Readiness readiness;

    ClusterHealth(Readiness readiness) {
        this.readiness = readiness;
    }

    @GET
    @Operation(summary = "Whether the router can serve")
    @APIResponse(responseCode = "200", description = "It can.")
    @APIResponse(responseCode = "503", description = "It is starting or draining, or no decode worker is ready.")
    public Uni<RestResponse<Health>> health() {
        LoadReport.State state = readiness.state();
        var status = RestResponse.Status.fromStatusCode(state == LoadReport.State.READY ? 200 : 503);
        return Uni.createFrom().item(RestResponse.status(status, new Health(WorkerView.label(state))));
    }

    public boolean canServe() {
        return readiness.state() == LoadReport.State.READY;
    }
}
