package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.cluster.Directory;
import dev.headgate.router.cluster.Readiness;
import dev.headgate.router.explain.Recorder;
import dev.headgate.router.explain.recording.Condition;
import dev.headgate.router.explain.recording.Speedometer;
import dev.headgate.router.explain.recording.Vitals;
import dev.headgate.router.generation.Dispatcher;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.models.RelayedModel;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.relay.Relay;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.tenant.Allowances;
import dev.headgate.router.tenant.TenantLimiter;
import dev.headgate.router.workers.Listing;
import dev.headgate.router.workers.Worker;
import dev.headgate.router.workers.WorkerKind;
import dev.headgate.router.workers.WorkerStatus;
import dev.headgate.router.workers.engine.Adapter;
import dev.headgate.router.workers.engine.Engines;
import dev.headgate.router.workers.headgate.HeadgateWorker;
import dev.headgate.router.workers.ollama.Ollama;
import dev.headgate.router.workers.sglang.Sglang;
import dev.headgate.router.workers.vllm.Vllm;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The router's dispatcher and its workers, in one thread of one process. */
final class Cluster implements AutoCloseable {
    /** Held, because the logging system forgets a logger's level along with the logger. */
    private static final java.util.logging.Logger LOGS = java.util.logging.Logger.getLogger("dev.headgate");

    static {
        LOGS.setLevel(System.getProperty("seed") == null ? java.util.logging.Level.OFF : java.util.logging.Level.INFO);
    }

    static final String MODEL = "hash";

    final World world;
    final Faults faults = new Faults();
    final VirtualNetwork network;
    final VirtualTransport transport;
    final Host router;
    final VirtualDisk disk = new VirtualDisk();
    final VirtualEngines engines;
    final ModelRegistry models = new ModelRegistry(Map.of());
    final Pools pools;
    final Directory directory;
    final Dispatcher dispatcher;
    final Readiness readiness;
    final Recorder recorder;
    Condition.Intake intake = Condition.Intake.EMPTY;

    /** Has limits for no tenant, unless a test gives it some. */
    final Allowances allowances;
    /** The first is {@link #dispatcher}. */
    final List<Dispatcher> routers = new ArrayList<>();

    final List<Directory> directories = new ArrayList<>();
    final List<Host> routerHosts = new ArrayList<>();
    final List<SimWorker> workers = new ArrayList<>();
    final Map<String, Call> calls = new LinkedHashMap<>();
    private final Policy policy;
    private int ended;

    Cluster(long seed, int maxQueuedRequests) {
        this(seed, new Policy(Policy.Mode.ENFORCE, null, maxQueuedRequests, 256, false));
    }

    Cluster(long seed, Policy policy) {
        this.policy = policy;
        this.world = new World(seed);
        this.network = new VirtualNetwork(world, faults);
        this.transport = new VirtualTransport(world, faults);
        this.router = new Host(world);
        this.allowances = new Allowances(List.of(), world::now);
        this.engines = new VirtualEngines(world, router);
        this.pools = routerOn(router, models);
        this.directory = directories.getFirst();
        this.dispatcher = routers.getFirst();
        this.readiness = new Readiness(pools, directory, _ -> true, router);
        var vitals = new Vitals(readiness::state, directory::unplaced, () -> intake, new Speedometer());
        this.recorder = new Recorder(pools, vitals, router, () -> Instant.EPOCH.plusNanos(world.now()), null);
        recorder.start();
    }

    /** Before any worker is added. */
    void addRouter() {
        routerOn(new Host(world), new ModelRegistry(Map.of()));
    }

    private Pools routerOn(Host host, ModelRegistry registry) {
        var random = world.random.split();
        Worker.Factory ownWorkers = HeadgateWorker.factory(host, network.from(host), random.nextLong());
        var all = new Pools(host, policy, random, this::record);
        var options = new Engines.Options(Optional.empty(), Optional.empty(), Duration.ofSeconds(15), () -> false);
        List<Adapter.Detector> detectors = List.of(Sglang::detect, Vllm::detect, (client, _) -> Ollama.detect(client));
        routerHosts.add(host);
        routers.add(all.open(MODEL, false).dispatcher());
        directories.add(new Directory(
                all,
                registry,
                this::limited,
                ownWorkers,
                catalog -> new Engines(host, engines, detectors, options, catalog)));
        return all;
    }

    Generator limited(Generator generator) {
        return new TenantLimiter(generator, allowances, this::record);
    }

    BatchingEngine add(BatchingEngine engine) {
        directory.add(new Listing(engines.start(engine), WorkerKind.ENGINE, null, null));
        world.runFor(Duration.ofSeconds(1));
        assertThat(directory.snapshot()).allMatch(WorkerStatus::ready);
        return engine;
    }

    /** A completion for a model of other engines. */
    Call relay(String model, String prompt, int maxTokens, boolean streamed, RequestContext context) {
        var served = (RelayedModel) models.find(model).orElseThrow().model();
        String id = "r" + calls.size();
        JsonNode body = Trees.object()
                .put("prompt", prompt)
                .put("max_tokens", maxTokens)
                .put("ignore_eos", true)
                .put("stream", streamed);
        var relay = new Relay(
                EngineRequest.of(EngineRoute.COMPLETIONS, Map.of(), body),
                body,
                null,
                served.estimator(),
                served.contextTokens(),
                _ -> {});
        var call = new Call(world, new GenerationRequest(model, List.of(relay.standIn(id)), 1, context, relay));
        calls.put(id, call);
        call.handle = served.generator().start(call.request, call);
        return call;
    }

    /** One word is one token to a {@link BatchingEngine}, which is a third more than the router first guesses. */
    String text(int words) {
        var text = new StringBuilder();
        world.random
                .ints(3L * words, 'a', 'z' + 1)
                .forEach(letter -> text.append((char) letter).append(text.length() % 4 == 3 ? " " : ""));
        return text.toString();
    }

    SimWorker add(LoadReport.Role role, WorkerSpec spec) {
        SimWorker worker = start(URI.create("http://worker-" + workers.size()), role, spec);
        directories.forEach(each -> each.add(listing(worker.url, role)));
        world.runUntil("workers are ready", Duration.ofSeconds(5), this::allReady);
        return worker;
    }

    static Listing listing(URI url, LoadReport.Role role) {
        return new Listing(url, WorkerKind.of(role, false), null, null);
    }

    /** One that no router is told of. */
    SimWorker start(URI url, LoadReport.Role role, WorkerSpec spec) {
        workers.add(new SimWorker(this, url, role, spec));
        return workers.getLast();
    }

    void restart(SimWorker dead, WorkerSpec spec) {
        workers.set(workers.indexOf(dead), new SimWorker(this, dead.url, dead.role, spec));
    }

    boolean allReady() {
        return routers.stream()
                .flatMap(each -> each.fleet().snapshot().stream())
                .allMatch(WorkerStatus::ready);
    }

    int[] prompt(int length) {
        return world.random.ints(length, 0, HashModel.VOCABULARY).toArray();
    }

    Call send(int[] prompt, int maxTokens) {
        return send(prompt, maxTokens, RequestContext.DEFAULT);
    }

    Call send(int[] prompt, int maxTokens, RequestContext context) {
        return send(dispatcher, prompt, maxTokens, context);
    }

    Call send(Generator through, int[] prompt, int maxTokens, RequestContext context) {
        return send(through, List.of(prompt), 1, maxTokens, context);
    }

    Call send(Generator through, List<int[]> prompts, int choicesPerPrompt, int maxTokens, RequestContext context) {
        String id = "r" + calls.size();
        List<Generation> generations = prompts.stream()
                .map(prompt -> Generation.of(id, prompt, maxTokens, new int[0], Sampling.greedy(Sampling.NO_LOGPROBS)))
                .toList();
        var call = new Call(world, new GenerationRequest(MODEL, generations, choicesPerPrompt, context, null));
        calls.put(id, call);
        call.handle = through.start(call.request, call);
        return call;
    }

    /** Sends a request to an idle cluster, and gives the caches' copies time to end too. */
    Call serve(int[] prompt, int maxTokens) {
        Call call = send(prompt, maxTokens);
        settle();
        assertThat(call.served()).as(String.valueOf(call.heard)).isTrue();
        world.runFor(Duration.ofMillis(300));
        return call;
    }

    /** Runs until every request has ended, then checks every token and that nothing is still held. */
    void settle() {
        world.runUntil("every request ends", Duration.ofMinutes(10), () -> ended == calls.size());
        world.runUntil(
                "every page is freed",
                Duration.ofSeconds(20),
                () -> workers.stream()
                        .allMatch(worker ->
                                !worker.host.alive() || worker.engine.load().equals(LoadReport.Load.IDLE)));
        world.runUntil("every engine is idle", Duration.ofSeconds(20), engines::areIdle);
        calls.values().forEach(Call::checkTokens);
        world.runUntil(
                "the router's counters return to zero",
                Duration.ofSeconds(10),
                () -> routers.stream()
                        .allMatch(each -> each.queuedRequests() + each.runningRequests() + each.backlogSeconds() == 0));
    }

    @Override
    public void close() throws IOException {
        disk.close();
    }

    /** The most that can be back in the queue after losing a worker. */
    private long moved() {
        return workers.stream()
                .filter(worker -> worker.role == LoadReport.Role.DECODE)
                .mapToLong(worker -> worker.spec.runningRequests)
                .sum();
    }

    private void record(Outcome outcome) {
        Call call = calls.get(outcome.requestId());
        assertThat(call.outcome).as("an earlier outcome").isNull();
        long moved = dispatcher.queuedRequests() <= policy.maxQueuedRequests() ? 0 : moved();
        assertThat(dispatcher.queuedRequests() - moved)
                .as("queued requests")
                .isLessThanOrEqualTo(policy.maxQueuedRequests());
        call.outcome = outcome;
        recorder.record(outcome);
        ended++;
    }
}
