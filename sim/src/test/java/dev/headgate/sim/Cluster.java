package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.explain.Recorder;
import dev.headgate.router.generation.Dispatcher;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.workers.WorkerStatus;
import dev.headgate.router.workers.headgate.HeadgateWorker;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The router's dispatcher and its workers, in one thread of one process. */
final class Cluster implements AutoCloseable {
    /** Held, because the logging system forgets a logger's level along with the logger. */
    private static final java.util.logging.Logger LOGS = java.util.logging.Logger.getLogger("dev.headgate");

    static {
        LOGS.setLevel(System.getProperty("seed") == null ? java.util.logging.Level.OFF : java.util.logging.Level.INFO);
    }

    final World world;
    final Faults faults = new Faults();
    final VirtualNetwork network;
    final VirtualTransport transport;
    final Host router;
    final VirtualDisk disk = new VirtualDisk();
    final Dispatcher dispatcher;
    final Recorder recorder;
    /** The first is {@link #dispatcher}. */
    final List<Dispatcher> routers = new ArrayList<>();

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
        this.dispatcher = dispatcherOn(router);
        this.recorder = new Recorder(dispatcher, () -> Instant.EPOCH.plusNanos(world.now()), null);
        recorder.start(router);
        routers.add(dispatcher);
        routerHosts.add(router);
    }

    /** Before any worker is added. */
    void addRouter() {
        var host = new Host(world);
        routerHosts.add(host);
        routers.add(dispatcherOn(host));
    }

    private Dispatcher dispatcherOn(Host host) {
        var random = world.random.split();
        return new Dispatcher(
                host,
                HeadgateWorker.factory(host, network.from(host), random.nextLong()),
                policy,
                random,
                this::record);
    }

    SimWorker add(LoadReport.Role role, WorkerSpec spec) {
        SimWorker worker = start(URI.create("http://worker-" + workers.size()), role, spec);
        routers.forEach(each -> each.fleet().add(worker.url, role));
        world.runUntil("workers are ready", Duration.ofSeconds(5), this::allReady);
        return worker;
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

    Call send(Dispatcher through, int[] prompt, int maxTokens, RequestContext context) {
        return send(through, List.of(prompt), 1, maxTokens, context);
    }

    Call send(Dispatcher through, List<int[]> prompts, int choicesPerPrompt, int maxTokens, RequestContext context) {
        String id = "r" + calls.size();
        List<Generation> generations = prompts.stream()
                .map(prompt -> Generation.of(id, prompt, maxTokens, new int[0], Sampling.greedy(Sampling.NO_LOGPROBS)))
                .toList();
        var call = new Call(world, new GenerationRequest(generations, choicesPerPrompt, context));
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
