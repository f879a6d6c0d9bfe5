package dev.headgate.router;

import dev.headgate.launch.DefaultsSource;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Launch;
import dev.headgate.launch.LogFormat;
import dev.headgate.launch.PlacementPolicy;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.http.ClusterSecret;
import dev.headgate.protocol.http.Http2Network;
import dev.headgate.protocol.http.Scrapes;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.trace.Tracing;
import dev.headgate.router.access.KeyCheck;
import dev.headgate.router.access.Keyring;
import dev.headgate.router.api.Dialects;
import dev.headgate.router.api.admin.ClusterHealth;
import dev.headgate.router.api.admin.Console;
import dev.headgate.router.api.http.Limits;
import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.explain.Recorder;
import dev.headgate.router.explain.StateFolder;
import dev.headgate.router.generation.Dispatcher;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.models.ServedModel;
import dev.headgate.router.request.Policy;
import dev.headgate.router.telemetry.OutcomeLog;
import dev.headgate.router.telemetry.Outcomes;
import dev.headgate.router.telemetry.RouterMetrics;
import dev.headgate.router.telemetry.TracedGenerator;
import dev.headgate.router.tenant.Allowances;
import dev.headgate.router.tenant.TenantLimiter;
import dev.headgate.router.workers.Discovery;
import dev.headgate.router.workers.Fleet;
import dev.headgate.router.workers.headgate.HeadgateWorker;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.config.MeterFilter;
import io.micrometer.prometheus.PrometheusMeterRegistry;
import io.quarkus.runtime.Quarkus;
import io.quarkus.runtime.ShutdownDelayInitiatedEvent;
import io.quarkus.runtime.ShutdownEvent;
import io.vertx.core.Vertx;
import io.vertx.ext.web.Router;
import jakarta.enterprise.event.Observes;
import jakarta.enterprise.inject.Produces;
import jakarta.inject.Singleton;
import java.io.IOException;
import java.time.InstantSource;
import java.util.Random;
import java.util.function.Consumer;
import org.eclipse.microprofile.health.HealthCheck;
import org.eclipse.microprofile.health.HealthCheckResponse;
import org.eclipse.microprofile.health.Readiness;
import org.jboss.logging.Logger;

/** Wires the public API to the dispatcher. */
@Singleton
final class RouterService {
    private static final Logger LOG = Logger.getLogger(RouterService.class);

    @Produces
    @Singleton
    ModelRegistry models() {
        return new ModelRegistry();
    }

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
            Dispatcher dispatcher, VertxLoop loop, Outcomes outcomes, RouterMetrics metrics, Allowances allowances) {
        var recorder = new Recorder(dispatcher, InstantSource.system(), RouterMain.state());
        outcomes.subscribe(recorder::record);
        metrics.watch(dispatcher, allowances, recorder);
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
    Dispatcher dispatcher(Settings settings, VertxLoop loop, Outcomes outcomes) {
        var network = new Http2Network(
                loop, ClusterSecret.of(settings.get(Flags.CLUSTER_SECRET)), settings.get(Flags.CLUSTER_CA));
        var random = new Random();
        var dispatcher = new Dispatcher(
                loop, HeadgateWorker.factory(loop, network, random.nextLong()), policy(settings), random, outcomes);
        var discovery = new Discovery(dispatcher.fleet(), loop, Discovery.system());
        loop.execute(() -> {
            settings.get(Flags.PREFILL).forEach(url -> discovery.follow(url, LoadReport.Role.PREFILL));
            settings.get(Flags.DECODE).forEach(url -> discovery.follow(url, LoadReport.Role.DECODE));
        });
        return dispatcher;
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
    TracedGenerator generator(
            Tracing tracing, RouterMetrics metrics, Allowances allowances, Outcomes outcomes, Dispatcher dispatcher) {
        return new TracedGenerator(new TenantLimiter(dispatcher, allowances, outcomes), tracing, metrics);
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
            ModelRegistry models,
            Recorder recorder,
            ClusterHealth health,
            TracedGenerator generator,
            Dispatcher dispatcher,
            VertxLoop loop) {
        Dialects.register(router, api);
        Console.register(router);
        keys.warning(settings.get(Flags.HOST)).ifPresent(LOG::warn);
        Thread.ofPlatform()
                .daemon()
                .name("model-loader")
                .start(() -> load(settings, model -> models.add(model, generator), dispatcher.fleet(), loop));
    }

    void serveMetrics(@Observes Router router, PrometheusMeterRegistry registry) {
        router.get("/metrics").order(-1).blockingHandler(routing -> {
            if (!Scrapes.answerInText(routing.request(), registry::scrape)) {
                routing.next();
            }
        });
    }

    static Policy policy(Settings settings) {
        Policy.Mode mode = switch (settings.get(Flags.ADMISSION)) {
            case ENFORCE -> Policy.Mode.ENFORCE;
            case OBSERVE -> Policy.Mode.OBSERVE;
            case OFF -> Policy.Mode.OFF;
        };
        return new Policy(
                mode,
                settings.get(Flags.TTFT_DEADLINE).orElse(null),
                settings.get(Flags.MAX_QUEUED_REQUESTS),
                settings.get(Flags.MAX_RUNNING_REQUESTS),
                settings.get(Flags.POLICY) == PlacementPolicy.ROUND_ROBIN);
    }

    private void load(Settings settings, Consumer<ServedModel> onLoad, Fleet fleet, VertxLoop loop) {
        String path = settings.get(Flags.MODEL_PATH);
        try {
            ModelFolder folder = ModelFolder.resolve(
                    path,
                    settings.get(Flags.REVISION),
                    ModelFolder.Contents.WITHOUT_WEIGHTS,
                    System.getenv(),
                    System.err,
                    _ -> {});
            String config = Fingerprint.ofConfig(folder.config().canonicalJson());
            loop.execute(() -> fleet.requireConfig(config));
            onLoad.accept(ServedModel.load(
                    folder,
                    settings.get(Flags.SERVED_MODEL_NAME).orElse(ModelFolder.nameOf(path)),
                    new ServedModel.Options(
                            settings.get(Flags.CONTEXT_LENGTH),
                            settings.get(Flags.CHAT_TEMPLATE),
                            settings.get(Flags.PARSE_CONTROL_TOKENS),
                            settings.get(Flags.SAMPLING_DEFAULTS) == DefaultsSource.MODEL)));
            // Parsing the tokenizer has grown the heap several times over, and only a full collection shrinks it.
            System.gc();
        } catch (ModelFileException e) {
            Launch.fail(Role.ROUTER, String.valueOf(e.getMessage()));
            Quarkus.asyncExit(Launch.EXIT_REFUSED);
        } catch (RuntimeException | LinkageError e) {
            LOG.error("The tokenizer or chat template could not be loaded", e);
            Quarkus.asyncExit(1);
        }
    }

    /** By the time of {@link ShutdownEvent}, Quarkus has closed the HTTP server. */
    void drain(@Observes ShutdownDelayInitiatedEvent event, Settings settings, Dispatcher dispatcher, ApiRoutes api) {
        Shutdown.drain(dispatcher, api, settings.get(Flags.SHUTDOWN_GRACE));
    }

    void stop(@Observes ShutdownEvent event, VertxLoop loop, Dispatcher dispatcher, Recorder recorder, Tracing tracing)
            throws IOException {
        loop.execute(dispatcher.fleet()::disconnect);
        recorder.closeSample();
        StateFolder state = RouterMain.state();
        if (state != null) {
            state.close();
        }
        tracing.close();
    }
}
