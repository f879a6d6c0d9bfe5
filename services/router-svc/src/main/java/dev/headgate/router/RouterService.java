package dev.headgate.router;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Launch;
import dev.headgate.launch.LiveSettings;
import dev.headgate.launch.LogFormat;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.protocol.http.Scrapes;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.trace.Tracing;
import dev.headgate.router.access.KeyCheck;
import dev.headgate.router.access.Keyring;
import dev.headgate.router.api.Dialects;
import dev.headgate.router.api.admin.Console;
import dev.headgate.router.api.http.ConnectionGuard;
import dev.headgate.router.api.http.ConnectionLimits;
import dev.headgate.router.api.http.Limits;
import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.api.responses.ResponseStore;
import dev.headgate.router.cluster.Directory;
import dev.headgate.router.cluster.Readiness;
import dev.headgate.router.cluster.Topology;
import dev.headgate.router.explain.Recorder;
import dev.headgate.router.explain.recording.Condition;
import dev.headgate.router.explain.recording.Speedometer;
import dev.headgate.router.explain.recording.StateFolder;
import dev.headgate.router.explain.recording.Vitals;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.request.Generator;
import dev.headgate.router.telemetry.OutcomeLog;
import dev.headgate.router.telemetry.Outcomes;
import dev.headgate.router.telemetry.RouterMetrics;
import dev.headgate.router.telemetry.TimedGenerator;
import dev.headgate.router.telemetry.TracedGenerator;
import dev.headgate.router.tenant.Allowances;
import dev.headgate.router.tenant.TenantLimiter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.config.MeterFilter;
import io.micrometer.prometheus.PrometheusMeterRegistry;
import io.quarkus.runtime.ShutdownDelayInitiatedEvent;
import io.quarkus.runtime.ShutdownEvent;
import io.quarkus.vertx.http.HttpServerStart;
import io.quarkus.vertx.http.HttpsServerStart;
import io.vertx.core.Vertx;
import io.vertx.ext.web.Router;
import jakarta.enterprise.event.Observes;
import jakarta.enterprise.event.ObservesAsync;
import jakarta.enterprise.inject.Produces;
import jakarta.inject.Singleton;
import java.io.IOException;
import java.time.InstantSource;
import java.util.function.UnaryOperator;
import org.eclipse.microprofile.health.HealthCheck;
import org.eclipse.microprofile.health.HealthCheckResponse;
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
    LiveSettings liveSettings(Settings settings) {
        return new LiveSettings(settings, LOG::info, LOG::warn);
    }

    @Produces
    @Singleton
    VertxLoop loop(Vertx vertx) {
        return VertxLoop.dedicated(vertx, "dispatcher");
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
    Speedometer speedometer() {
        return new Speedometer();
    }

    @Produces
    @Singleton
    Vitals vitals(
            Readiness readiness, Directory directory, ApiRoutes api, ConnectionGuard guard, Speedometer speedometer) {
        return new Vitals(
                readiness::state,
                directory::unplaced,
                () -> new Condition.Intake(api.intakeIsFull(), api.intakeBytes(), guard.turnedAway()),
                speedometer);
    }

    @Produces
    @Singleton
    Recorder recorder(
            Pools pools, Vitals vitals, Directory directory, VertxLoop loop, Outcomes outcomes, RouterMetrics metrics) {
        var recorder = new Recorder(pools, vitals, loop, InstantSource.system(), RouterMain.state());
        outcomes.subscribe(recorder::record);
        metrics.watch(pools, directory::snapshot, recorder);
        loop.execute(recorder::start);
        return recorder;
    }

    @Produces
    @Singleton
    KeyCheck keyCheck(Settings settings) {
        return new KeyCheck(keys(settings));
    }

    private static Keyring keys(Settings settings) {
        var keys = new Keyring(settings.all(Flags.API_KEY), settings.get(Flags.ADMIN_KEY), settings.get(Flags.TENANTS));
        keys.warning(settings.get(Flags.HOST)).ifPresent(LOG::warn);
        return keys;
    }

    @Produces
    @Singleton
    Allowances allowances(Settings settings) {
        return new Allowances(settings.get(Flags.TENANTS), System::nanoTime);
    }

    @Produces
    @Singleton
    ApiRoutes api(
            Settings settings,
            KeyCheck keys,
            Allowances allowances,
            ModelRegistry models,
            RouterMetrics metrics,
            Outcomes outcomes) {
        Limits limits = Limits.withMaxBody(settings.get(Flags.MAX_BODY_SIZE));
        return new ApiRoutes(
                keys::requireTenant,
                allowances::quotas,
                models,
                outcomes,
                (tenant, usage) -> metrics.count(tenant.name(), usage),
                limits);
    }

    /** What a request passes through once it is token ids, from the outside in. */
    @Produces
    @Singleton
    UnaryOperator<Generator> limits(
            Tracing tracing, RouterMetrics metrics, Speedometer speedometer, Allowances allowances, Outcomes outcomes) {
        return dispatcher -> new TracedGenerator(
                new TimedGenerator(new TenantLimiter(dispatcher, allowances, outcomes), metrics, speedometer), tracing);
    }

    @Produces
    @Singleton
    @org.eclipse.microprofile.health.Readiness
    HealthCheck readinessCheck(Readiness readiness) {
        return () -> HealthCheckResponse.named("cluster")
                .status(readiness.state() == LoadReport.State.READY)
                .build();
    }

    /** The recorder is asked for so that its clock, and that of readiness, run from the start. */
    void start(@Observes Router router, ApiRoutes api, Topology topology, Recorder recorder, Settings settings) {
        var responses = new ResponseStore(
                Math.min(
                        settings.get(Flags.RESPONSE_STORE_SIZE),
                        Runtime.getRuntime().maxMemory() / 4),
                settings.get(Flags.RESPONSE_STORE_TTL),
                System::nanoTime);
        Dialects.register(router, api, responses, topology.frontsEngines());
        Console.register(router);
    }

    void followSettings(
            @Observes Router router, LiveSettings live, KeyCheck keys, Allowances allowances, RouterMetrics metrics) {
        metrics.watchTenants(allowances);
        live.onChange(settings -> {
            // The keys come last, so that none is taken before its tenant has limits.
            allowances.change(settings.get(Flags.TENANTS));
            metrics.watchTenants(allowances);
            keys.replace(keys(settings));
        });
        live.follow();
    }

    @Produces
    @Singleton
    ConnectionGuard connectionGuard(Settings settings, RouterMetrics metrics) {
        long files = ConnectionLimits.openFileLimit();
        var limits = ConnectionLimits.withMax(
                settings.get(Flags.MAX_CONNECTIONS).orElse(ConnectionLimits.defaultMax(files)));
        if (limits.filesNeeded() > files) {
            LOG.warnf(
                    "%d connections may need %d open files, and the limit is %d; raise it, or lower --max-connections",
                    limits.max(), limits.filesNeeded(), files);
        }
        var guard = new ConnectionGuard(limits);
        metrics.watchConnections(guard::connections, limits.max());
        return guard;
    }

    void watchRequests(@Observes Router router, ConnectionGuard guard) {
        guard.watchRequests(router);
    }

    void watchSockets(@ObservesAsync HttpServerStart start, ConnectionGuard guard, Vertx vertx) {
        guard.watchSockets(vertx, start.options().getPort());
    }

    void watchTlsSockets(@ObservesAsync HttpsServerStart start, ConnectionGuard guard, Vertx vertx) {
        guard.watchSockets(vertx, start.options().getPort());
    }

    void serveMetrics(@Observes Router router, PrometheusMeterRegistry registry, LiveSettings live, KeyCheck keys) {
        router.route("/metrics*").order(-2).handler(routing -> {
            if (live.current().get(Flags.PRIVATE_METRICS)) {
                keys.requireAdmin(routing.request());
            }
            routing.next();
        });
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
