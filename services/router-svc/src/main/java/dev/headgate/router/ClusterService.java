package dev.headgate.router;

import dev.headgate.launch.DefaultsSource;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Launch;
import dev.headgate.launch.LiveSettings;
import dev.headgate.launch.PlacementPolicy;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.http.ClusterSecret;
import dev.headgate.protocol.http.Http2Network;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.router.cluster.Directory;
import dev.headgate.router.cluster.Readiness;
import dev.headgate.router.cluster.Topology;
import dev.headgate.router.generation.Pool;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.models.ServedModel;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Policy;
import dev.headgate.router.telemetry.Outcomes;
import dev.headgate.router.upstream.VertxTransport;
import dev.headgate.router.workers.Discovery;
import dev.headgate.router.workers.Worker;
import dev.headgate.router.workers.engine.Adapter;
import dev.headgate.router.workers.engine.Engines;
import dev.headgate.router.workers.headgate.HeadgateWorker;
import dev.headgate.router.workers.llamacpp.LlamaCpp;
import dev.headgate.router.workers.ollama.Ollama;
import dev.headgate.router.workers.sglang.Sglang;
import dev.headgate.router.workers.vllm.Vllm;
import io.quarkus.runtime.Quarkus;
import io.vertx.ext.web.Router;
import jakarta.enterprise.event.Observes;
import jakarta.enterprise.inject.Produces;
import jakarta.inject.Singleton;
import java.util.List;
import java.util.Random;
import java.util.function.UnaryOperator;
import org.jboss.logging.Logger;

/** Wires the workers of every kind to their models, and loads the models of Headgate's own. */
@Singleton
final class ClusterService {
    private static final Logger LOG = Logger.getLogger(ClusterService.class);

    /** The other engines that the router knows. A new one is a package and a line here. */
    private static List<Adapter.Detector> detectors() {
        return List.of(Sglang::detect, Vllm::detect, LlamaCpp::detect, (client, _) -> Ollama.detect(client));
    }

    @Produces
    @Singleton
    Topology topology(Settings settings) {
        return Topology.of(settings);
    }

    @Produces
    @Singleton
    ModelRegistry models(Settings settings) {
        return new ModelRegistry(settings.get(Flags.MODEL_ALIAS));
    }

    @Produces
    @Singleton
    Pools pools(Settings settings, Topology topology, VertxLoop loop, Outcomes outcomes) {
        var pools = new Pools(loop, policy(settings), new Random(), outcomes);
        topology.ownModels().keySet().forEach(model -> pools.open(model, false));
        return pools;
    }

    @Produces
    @Singleton
    Worker.Factory ownWorkers(Settings settings, VertxLoop loop) {
        var network = new Http2Network(
                loop, ClusterSecret.of(settings.get(Flags.CLUSTER_SECRET)), settings.get(Flags.CLUSTER_CA));
        return HeadgateWorker.factory(loop, network, new Random().nextLong());
    }

    @Produces
    @Singleton
    Directory directory(
            Settings settings,
            LiveSettings live,
            Topology topology,
            VertxLoop loop,
            Pools pools,
            ModelRegistry models,
            UnaryOperator<Generator> limits,
            Worker.Factory ownWorkers) {
        var options = new Engines.Options(
                settings.get(Flags.WORKER_API_KEY),
                settings.get(Flags.SERVED_MODEL_NAME)
                        .filter(name -> !topology.ownModels().containsKey(name)),
                settings.get(Flags.WATCHDOG_TIMEOUT),
                () -> !live.current().get(Flags.TENANTS).isEmpty());
        var transport = new VertxTransport(loop, settings.get(Flags.CLUSTER_CA));
        return new Directory(
                pools,
                models,
                limits,
                ownWorkers,
                catalog -> new Engines(loop, transport, detectors(), options, catalog));
    }

    @Produces
    @Singleton
    Readiness readiness(Pools pools, Directory directory, ModelRegistry models, VertxLoop loop) {
        return new Readiness(pools, directory, pool -> models.find(pool.model()).isPresent(), loop);
    }

    void start(@Observes Router router, Settings settings, Topology topology, Directory directory, VertxLoop loop) {
        var discovery = new Discovery(directory, loop, Discovery.system());
        loop.execute(() -> topology.workers().forEach(discovery::follow));
        if (settings.isGiven(Flags.MODEL_PATH) && !topology.ownModels().containsValue(settings.get(Flags.MODEL_PATH))) {
            LOG.info("--model-path is not read, since no worker of Headgate's own is listed for it");
        }
        if (!topology.ownModels().isEmpty()) {
            Thread.ofPlatform().daemon().name("model-loader").start(() -> loadAll(settings, topology, directory, loop));
        }
    }

    private static void loadAll(Settings settings, Topology topology, Directory directory, VertxLoop loop) {
        try {
            topology.ownModels().forEach((name, path) -> {
                Pool pool = directory.ownPool(name).orElseThrow();
                directory.serve(pool, load(settings, pool, path, loop));
            });
            // Parsing a tokenizer has grown the heap several times over, and only a full collection shrinks it.
            System.gc();
        } catch (ModelFileException e) {
            Launch.fail(Role.ROUTER, String.valueOf(e.getMessage()));
            Quarkus.asyncExit(Launch.EXIT_REFUSED);
        } catch (RuntimeException | LinkageError e) {
            LOG.error("The tokenizer or chat template could not be loaded", e);
            Quarkus.asyncExit(1);
        }
    }

    private static ServedModel load(Settings settings, Pool pool, String path, VertxLoop loop) {
        // The flags that describe one model are for that of --model-path.
        boolean extra = settings.get(Flags.EXTRA_MODEL).containsKey(pool.model());
        ModelFolder folder = ModelFolder.resolve(
                path,
                settings.get(Flags.REVISION).filter(_ -> !extra),
                ModelFolder.Contents.WITHOUT_WEIGHTS,
                System.getenv(),
                System.err,
                _ -> {});
        String config = Fingerprint.ofConfig(folder.config().canonicalJson());
        loop.execute(() -> pool.fleet().requireConfig(config));

        return ServedModel.load(
                folder,
                pool.model(),
                new ServedModel.Options(
                        settings.get(Flags.CONTEXT_LENGTH).filter(_ -> !extra),
                        settings.get(Flags.CHAT_TEMPLATE).filter(_ -> !extra),
                        settings.get(Flags.PARSE_CONTROL_TOKENS),
                        settings.get(Flags.SAMPLING_DEFAULTS) == DefaultsSource.MODEL));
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
}
