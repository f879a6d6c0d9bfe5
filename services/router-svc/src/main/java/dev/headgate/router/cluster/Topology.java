package dev.headgate.router.cluster;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.launch.WorkerAddress;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.workers.Discovery;
import dev.headgate.router.workers.Listing;
import dev.headgate.router.workers.WorkerKind;
import java.net.URI;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The models and workers that the flags name.
 *
 * @param ownModels the paths of those that Headgate's own workers serve, by name; that of {@code --model-path} is first
 * @param frontsEngines whether a flag says that there are, or will be, other engines
 */
public record Topology(Map<String, String> ownModels, List<Listing> workers, boolean frontsEngines) {
    /** @throws StartupException if the flags contradict each other */
    public static Topology of(Settings settings) {
        String path = settings.get(Flags.MODEL_PATH);
        String name = settings.get(Flags.SERVED_MODEL_NAME).orElse(ModelFolder.nameOf(path));
        Map<String, String> extras = settings.get(Flags.EXTRA_MODEL);
        boolean split = settings.get(Flags.PD_DISAGGREGATION);
        List<Listing> workers = new ArrayList<>();
        settings.workers(Flags.WORKER_URLS)
                .forEach(engine -> workers.add(new Listing(engine.url(), WorkerKind.ENGINE, engine.model(), null)));
        for (LoadReport.Role role : LoadReport.Role.values()) {
            for (WorkerAddress worker :
                    settings.workers(role == LoadReport.Role.PREFILL ? Flags.PREFILL : Flags.DECODE)) {
                boolean extra = worker.model() != null && extras.containsKey(worker.model());
                String model = split || worker.model() != null ? worker.model() : name;
                workers.add(
                        new Listing(worker.url(), WorkerKind.of(role, split && !extra), model, worker.bootstrapPort()));
            }
        }
        boolean frontsEngines = split || settings.isGiven(Flags.WORKER_URLS);
        Map<String, String> ownModels = new LinkedHashMap<>();
        if (!frontsEngines
                || workers.stream().anyMatch(worker -> !worker.kind().isEngine() && name.equals(worker.model()))) {
            ownModels.put(name, path);
        }
        extras.forEach((extra, itsPath) -> require(
                ownModels.put(extra, itsPath) == null, "--extra-model " + extra + " has the name of --model-path"));
        var topology = new Topology(ownModels, List.copyOf(workers), frontsEngines);
        workers.forEach(worker -> topology.check(worker, settings));
        topology.checkAliases(settings.get(Flags.MODEL_ALIAS));
        return topology;
    }

    private void check(Listing worker, Settings settings) {
        URI url = worker.url();
        require(
                !worker.kind().isEngine()
                        || workers.stream()
                                        .filter(other -> other.url().equals(url))
                                        .count()
                                == 1,
                url + " is listed twice");
        if (!worker.kind().isEngine()) {
            require(
                    ownModels.containsKey(worker.model()),
                    url + " is listed for " + worker.model() + ", which needs --extra-model " + worker.model()
                            + "=PATH");
            require(
                    worker.bootstrapPort() == null,
                    url + " has a bootstrap port, which is for SGLang; add --pd-disaggregation");
            require(
                    !url.getScheme().equals("https")
                            || !Discovery.isName(url)
                            || settings.get(Flags.CLUSTER_CA).isPresent(),
                    url + " needs --cluster-ca, since a name's workers are reached by their addresses");
        }
    }

    /** What an engine serves is known only once it has answered. */
    private void checkAliases(Map<String, String> aliases) {
        aliases.forEach((alias, model) -> {
            require(
                    !aliases.containsKey(model),
                    "--model-alias " + alias + " stands for " + model + ", which is an alias itself");
            require(!ownModels.containsKey(alias), "--model-alias " + alias + " is the name of a model");
            require(
                    frontsEngines || ownModels.containsKey(model),
                    "--model-alias " + alias + " stands for " + model + ", but the models are "
                            + String.join(", ", ownModels.keySet()));
        });
    }

    private static void require(boolean condition, String otherwise) {
        if (!condition) {
            throw new StartupException(otherwise);
        }
    }
}
