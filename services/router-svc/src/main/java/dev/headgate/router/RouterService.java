package dev.headgate.router;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Launch;
import dev.headgate.launch.LogFormat;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.protocol.http.Scrapes;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.trace.Tracing;
import dev.headgate.router.access.KeyCheck;
import dev.headgate.router.access.Keyring;
import dev.headgate.router.api.Dialects;
import dev.headgate.router.api.admin.ClusterHealth;
import dev.headgate.router.api.admin.Console;
import dev.headgate.router.api.http.Limits;
import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.cluster.Directory;
import dev.headgate.router.cluster.Topology;
import dev.headgate.router.explain.Recorder;
import dev.headgate.router.explain.StateFolder;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.request.Generator;
import dev.headgate.router.telemetry.OutcomeLog;
import dev.headgate.router.telemetry.Outcomes;
import dev.headgate.router.telemetry.RouterMetrics;
import dev.headgate.router.telemetry.TracedGenerator;
import dev.headgate.router.tenant.Allowances;
import dev.headgate.router.tenant.TenantLimiter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.config.MeterFilter;
import io.micrometer.prometheus.PrometheusMeterRegistry;
import io.quarkus.runtime.ShutdownDelayInitiatedEvent;
import io.quarkus.runtime.ShutdownEvent;
import io.vertx.core.Vertx;
import io.vertx.ext.web.Router;
import jakarta.enterprise.event.Observes;
import jakarta.enterprise.inject.Produces;
import jakarta.inject.Singleton;
import java.io.IOException;
import java.time.InstantSource;
import java.util.function.UnaryOperator;
import org.eclipse.microprofile.health.HealthCheck;
import org.eclipse.microprofile.health.HealthCheckResponse;
import org.eclipse.microprofile.health.Readiness;
import org.jboss.logging.Logger;

/** Wires the public API to the models' dispatchers, which {@link ClusterService} makes. */
@Singleton
final class RouterService {
    private static final Logger LOG = Logger.getLogger(RouterService.class);

    @Produces
    @Singleton
    Settings settings() {
        return Launch.settings();
    }

    @Produces
    @Singleton
    VertxLoop loop(Vertx vertx) {
        return new VertxLoop(vertx);
    }

    @Produces
    @Singleton
    MeterFilter wellNamed() {
        return MeterFilter.deny(id -> Scrapes.MISNAMED.contains(id.getName()));
    }

    @Produces
    @Singleton
    RouterMetrics metrics(MeterRegistry registry) {
        return new RouterMetrics(registry);
    }

    @Produces
    @Singleton
    Outcomes outcomes(RouterMetrics metrics, Settings settings) {
        var outcomes = new Outcomes();
        outcomes.subscribe(metrics::count);
        outcomes.subscribe(
                settings.get(Flags.LOG_FORMAT) == LogFormat.JSON ? OutcomeLog::writeWithFields : OutcomeLog::write);
        return outcomes;
    }

    @Produces
    @Singleton
    Tracing tracing(Settings settings) {
        return Tracing.to(settings.get(Flags.OTLP_TRACES_ENDPOINT), Role.ROUTER.label(), Launch.version());
    }

    @Produces
    @Singleton
    Recorder recorder(
            Pools pools,
            Directory directory,
            VertxLoop loop,
            Outcomes outcomes,
            RouterMetrics metrics,
            Allowances allowances) {
        var recorder = new Recorder(pools, directory::snapshot, InstantSource.system(), RouterMain.state());
        outcomes.subscribe(recorder::record);
        metrics.watch(pools, directory::snapshot, allowances, recorder);
        loop.execute(() -> recorder.start(loop));
        return recorder;
    }

    @Produces
    @Singleton
    KeyCheck keyCheck(Keyring keys) {
        return new KeyCheck(keys);
    }

    @Produces
    @Singleton
    Keyring keys(Settings settings) {
        return new Keyring(settings.all(Flags.API_KEY), settings.get(Flags.ADMIN_KEY), settings.get(Flags.TENANTS));
    }

    @Produces
    @Singleton
    Allowances allowances(Settings settings) {
        return new Allowances(settings.get(Flags.TENANTS), System::nanoTime);
    }

    @Produces
    @Singleton
    ApiRoutes api(Settings settings, KeyCheck keys, ModelRegistry models, RouterMetrics metrics, Outcomes outcomes) {
        Limits limits = Limits.withMaxBody(settings.get(Flags.MAX_BODY_SIZE));
        return new ApiRoutes(keys::requireTenant, models, outcomes, metrics::count, limits);
    }

    /** What a request passes through once it is token ids, from the outside in. */
    @Produces
    @Singleton
    UnaryOperator<Generator> limits(Tracing tracing, RouterMetrics metrics, Allowances allowances, Outcomes outcomes) {
        return dispatcher -> new TracedGenerator(new TenantLimiter(dispatcher, allowances, outcomes), tracing, metrics);
    }

    @Produces
    @Singleton
    @Readiness
    HealthCheck readiness(ClusterHealth health) {
        return () ->
                HealthCheckResponse.named("cluster").status(health.canServe()).build();
    }

    /** The recorder and the health are asked for so that their clocks run from the start. */
    void start(
            @Observes Router router,
            Settings settings,
            Keyring keys,
            ApiRoutes api,
            Topology topology,
            Recorder recorder,
            ClusterHealth health) {
        Dialects.register(router, api, topology.frontsEngines());
        Console.register(router);
        keys.warning(settings.get(Flags.HOST)).ifPresent(LOG::warn);
    }

    void serveMetrics(@Observes Router router, PrometheusMeterRegistry registry) {
        router.get("/metrics").order(-1).blockingHandler(routing -> {
            if (!Scrapes.answerInText(routing.request(), registry::scrape)) {
                routing.next();
            }
        });
    }

    /** By the time of {@link ShutdownEvent}, Quarkus has closed the HTTP server. */
    void drain(@Observes ShutdownDelayInitiatedEvent event, Settings settings, Pools pools, ApiRoutes api) {
        Shutdown.drain(pools, api, settings.get(Flags.SHUTDOWN_GRACE));
    }

    void stop(@Observes ShutdownEvent event, VertxLoop loop, Directory directory, Recorder recorder, Tracing tracing)
            throws IOException {
        loop.execute(directory::disconnect);
        recorder.closeSample();
        StateFolder state = RouterMain.state();
        if (state != null) {
            state.close();
        }
        tracing.close();
    }
}
