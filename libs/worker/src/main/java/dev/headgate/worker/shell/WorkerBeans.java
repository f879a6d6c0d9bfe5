package dev.headgate.worker.shell;

import dev.headgate.launch.Launch;
import dev.headgate.launch.Settings;
import dev.headgate.protocol.http.Scrapes;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.runtime.nvml.Gpu;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.config.MeterFilter;
import io.micrometer.prometheus.PrometheusMeterRegistry;
import io.quarkus.runtime.ShutdownDelayInitiatedEvent;
import io.quarkus.runtime.ShutdownEvent;
import io.quarkus.runtime.StartupEvent;
import io.vertx.ext.web.Router;
import jakarta.enterprise.event.Observes;
import jakarta.enterprise.inject.Produces;
import jakarta.inject.Singleton;
import java.io.IOException;
import org.eclipse.microprofile.health.HealthCheck;
import org.eclipse.microprofile.health.HealthCheckResponse;
import org.eclipse.microprofile.health.Liveness;
import org.eclipse.microprofile.health.Readiness;

/** What Quarkus needs to find in both workers. Each service provides the {@link WorkerShell}. */
@Singleton
final class WorkerBeans {
    @Produces
    @Singleton
    Settings settings() {
        return Launch.settings();
    }

    @Produces
    @Singleton
    @Readiness
    HealthCheck readiness(WorkerShell shell) {
        return () -> HealthCheckResponse.named("engine")
                .status(shell.worker().state() == LoadReport.State.READY)
                .build();
    }

    /** Only a stuck engine is down; one that is busy, loading or draining is alive. */
    @Produces
    @Singleton
    @Liveness
    HealthCheck liveness(WorkerShell shell) {
        return () -> HealthCheckResponse.named("progress")
                .status(shell.worker().state() != LoadReport.State.DOWN)
                .build();
    }

    @Produces
    @Singleton
    MeterFilter wellNamed() {
        return MeterFilter.deny(id -> Scrapes.MISNAMED.contains(id.getName()));
    }

    void serveMetrics(@Observes Router router, PrometheusMeterRegistry registry) {
        router.get("/metrics").order(-1).blockingHandler(routing -> {
            if (!Scrapes.answerInText(routing.request(), registry::scrape)) {
                routing.next();
            }
        });
    }

    void addMetrics(@Observes StartupEvent event, WorkerShell shell, MeterRegistry registry) {
        new WorkerMetrics(shell.worker(), registry).register();
        // NVML can take seconds to wake the cards.
        Thread.ofPlatform().daemon().name("nvml").start(() -> GpuMetrics.register(Gpu.all(), registry));
    }

    /** Unlike {@link ShutdownEvent}, this comes while the HTTP server still runs. */
    void drain(@Observes ShutdownDelayInitiatedEvent event, WorkerShell shell) {
        shell.drain();
    }

    void stop(@Observes ShutdownEvent event, WorkerShell shell) throws IOException {
        shell.stop();
    }
}
