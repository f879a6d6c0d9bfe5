package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.explain.report.Explanation;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import dev.headgate.router.workers.Discovery;
import dev.headgate.router.workers.Listing;
import dev.headgate.router.workers.WorkerKind;
import dev.headgate.sim.BatchingEngine.Kind;
import java.net.InetAddress;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.assertj.core.data.Percentage;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The router in front of other engines, which it knows only from outside. */
class EnginesTest {
    private static final String MODEL = "big";
    private static final Duration RUN = Duration.ofMinutes(4);

    private final Cluster cluster = new Cluster(1, new Policy(Policy.Mode.ENFORCE, Load.PATIENCE, 1024, 256, false));
    private final World world = cluster.world;

    private BatchingEngine add(Kind kind, Consumer<BatchingEngine> change) {
        return cluster.add(new BatchingEngine(world, kind).with(change));
    }

    private Load incident(boolean streamed) {
        return new Load(cluster, Tenant.DEFAULT).toEngines(MODEL, streamed);
    }

    private Call send(int promptTokens, int maxTokens, boolean streamed) {
        return cluster.relay(MODEL, cluster.text(promptTokens), maxTokens, streamed, RequestContext.DEFAULT);
    }

    /** So many clients, each of which sends its next request when the last has ended. */
    private void keepBusy(int clients, Duration duration, Supplier<Call> request) {
        List<Call> open = new ArrayList<>();
        for (long end = world.now() + duration.toNanos(); world.now() < end; world.runFor(Duration.ofMillis(5))) {
            open.removeIf(call -> call.outcome != null);
            Stream.generate(request).limit(clients - open.size()).forEach(open::add);
        }
    }

    private int limit() {
        return cluster.directory.snapshot().getFirst().capacity().orElseThrow().maxRunningRequests();
    }

    @ParameterizedTest
    @CsvSource({"SGLANG, true", "SGLANG, false", "VLLM, true", "VLLM, false"})
    void theIncidentsBurstOnANewRouterIsServedInTimeOrRefused(Kind kind, boolean streamed) {
        BatchingEngine engine = add(kind, BatchingEngine::hasServed);
        Load load = incident(streamed).burst(20);
        cluster.settle();

        assertThat(load.calls).allMatch(call -> call.served() || call.refused());
        assertThat(Load.share(load.calls, Call::served)).isGreaterThan(0.35);
        assertThat(Load.share(
                        load.calls,
                        call -> call.served() || call.outcome.total().isZero()))
                .isGreaterThanOrEqualTo(0.85);
        assertThat(engine.mostWaiting).as("the queue lives in the router").isLessThanOrEqualTo(2);

        Explanation explanation = cluster.recorder.explain(Duration.ofMinutes(10));
        assertThat(explanation.cause()).isEqualTo(Diagnosis.PREFILL_BACKLOG);
        assertThat(explanation.model()).isEqualTo(MODEL);
        assertThat(explanation.toString()).doesNotContain("--hicache", "KV pools");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void anEngineThatTellsNothingIsMeasuredByTheFirstPromptOfABurst(boolean streamed) {
        add(Kind.OTHER, _ -> {});
        Load load = incident(streamed).burst(20);
        cluster.settle();

        assertThat(load.calls).allMatch(call -> call.served() || call.refused());
        assertThat(Load.share(load.calls, Call::served)).isGreaterThan(0.35);
        assertThat(load.calls)
                .filteredOn(Call::refused)
                .allMatch(call -> call.outcome.total().toSeconds() < 30);
    }

    @ParameterizedTest
    @CsvSource({
        "SGLANG, 3, true",
        "SGLANG, 10, false",
        "VLLM, 10, true",
        "OLLAMA, 3, true",
        "OTHER, 3, true",
        "OTHER, 3, false"
    })
    @Tag("slow")
    void underSustainedOverloadNoClientTimesOutAndTheEngineStaysUseful(Kind kind, double multiple, boolean streamed) {
        add(kind, engine -> engine.slots = kind == Kind.OLLAMA ? 1 : 256);
        Load load = incident(streamed).sustain(multiple, RUN);
        world.runFor(RUN);
        cluster.settle();

        assertThat(load.calls).noneMatch(call -> call.timedOut);
        assertThat(load.goodput()).isGreaterThan(0.9);
        assertThat(Load.share(
                        load.calls.stream().filter(Call::refused).toList(),
                        call -> call.outcome.total().isZero()))
                .isGreaterThan(0.9);
    }

    @Test
    void withoutAdmissionTheIncidentRecurs() {
        var open = new Cluster(1, new Policy(Policy.Mode.OFF, null, 1024, 256, false));
        open.add(new BatchingEngine(open.world, Kind.SGLANG));
        Load load = new Load(open, Tenant.DEFAULT).toEngines(MODEL, true).burst(20);
        open.settle();

        assertThat(Load.share(load.calls, call -> call.timedOut)).isGreaterThan(0.3);
    }

    @Test
    @Tag("slow")
    void atHalfLoadNearlyAllAreServed() {
        add(Kind.VLLM, _ -> {});
        Load load = incident(true).sustain(0.5, RUN.multipliedBy(3));
        world.runFor(RUN.multipliedBy(3));
        cluster.settle();

        assertThat(Load.share(load.calls, Call::served)).isGreaterThanOrEqualTo(0.98);
    }

    @ParameterizedTest
    @CsvSource({
        "SGLANG, 16, true", "VLLM, 16, true", "VLLM, 16, false", "VLLM, 256, true", "OTHER, 16, true",
                "OTHER, 16, false",
        "OTHER, 256, true", "OTHER, 256, false", "OLLAMA, 1, true", "OLLAMA, 1, false", "OLLAMA, 8, true",
                "OLLAMA, 8, false"
    })
    @Tag("slow")
    void aBatchingEngineIsKeptFullAndNoFuller(Kind kind, int slots, boolean streamed) {
        BatchingEngine engine = add(kind, each -> {
            each.slots = slots;
            each.tokensPerSecond = 100_000;
        });
        int clients = Math.min(4 * slots + 4, 64);
        Supplier<Call> request = () -> send(50, world.random.nextInt(30, 90), streamed);
        keepBusy(clients, Duration.ofSeconds(90), request);
        cluster.settle();
        long before = engine.generatedTokens;
        engine.mostWaiting = 0;
        var limits = new IntSummaryStatistics();
        IntStream.range(0, 60).forEach(second -> world.after(Duration.ofSeconds(second), () -> limits.accept(limit())));
        keepBusy(clients, Duration.ofSeconds(60), request);

        int batch = Math.min(slots, clients);
        double bare = 60 * batch / (engine.stepSeconds + batch * engine.streamSeconds);
        assertThat((engine.generatedTokens - before) / bare).isGreaterThan(0.95);
        if (slots < clients) {
            assertThat(limits.getAverage()).isBetween((double) slots, 2.0 * slots + 1);
        }
        assertThat(cluster.calls.values()).noneMatch(Call::refused);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @Tag("slow")
    void anEngineThatComputesSeveralPromptsAtOnceIsNotGivenThemInTurn(boolean streamed) {
        add(Kind.OTHER, engine -> engine.addRanks(3));
        incident(streamed).sustain(8, Duration.ofMinutes(1));
        world.runFor(Duration.ofMinutes(1));
        cluster.settle();
        Load load = incident(streamed).sustain(8, RUN);
        world.runFor(RUN);
        cluster.settle();

        assertThat(load.calls).noneMatch(call -> call.timedOut);
        assertThat(load.goodput()).isGreaterThan(0.85 * 4);
    }

    @ParameterizedTest
    @EnumSource(names = {"SGLANG", "VLLM"})
    void workThatComesByAnotherWayIsCounted(Kind kind) {
        BatchingEngine engine = add(kind, BatchingEngine::hasServed);
        send(20_000, 4, true);
        cluster.settle();
        IntStream.range(0, 19).forEach(_ -> engine.acceptOutside(20_000, 4));
        world.runFor(Duration.ofSeconds(3));

        Call call = send(10_000, 4, true);
        world.runFor(Duration.ofMillis(1));
        assertThat(call.failure().cause()).isEqualTo(EndReason.Cause.OVERLOADED);

        BatchingEngine free = add(kind, BatchingEngine::hasServed);
        Call next = send(10_000, 4, true);
        cluster.settle();
        assertThat(next.served()).isTrue();
        assertThat(free.requests).isOne();
    }

    @Test
    void aConversationStaysWhereItsPrefixIsAndOthersSpread() {
        List<BatchingEngine> engines =
                Stream.generate(() -> add(Kind.OTHER, _ -> {})).limit(3).toList();
        IntStream.range(0, 6).forEach(_ -> send(4000, 4, true));
        cluster.settle();
        List<StringBuilder> chats = Stream.generate(() -> new StringBuilder(cluster.text(4000)))
                .limit(9)
                .toList();
        List<Call> later = new ArrayList<>();
        for (int turn = 0; turn < 5; turn++) {
            for (StringBuilder chat : chats) {
                Call call = cluster.relay(
                        MODEL, chat.append(cluster.text(200)).toString(), 20, true, RequestContext.DEFAULT);
                world.runFor(World.seconds(world.random.nextDouble(0.5)));
                if (turn > 0) {
                    later.add(call);
                }
            }
            cluster.settle();
        }

        assertThat(Load.share(later, call -> call.outcome.cachedTokens() > 0.9 * call.outcome.promptTokens()))
                .isGreaterThan(0.95);
        assertThat(engines).allMatch(engine -> engine.requests >= 10);
    }

    @Test
    void thePromptsSizeIsLearntFromReplies() {
        add(Kind.OTHER, _ -> {});
        assertThat(send(10_000, 1, true).request.promptTokens()).isLessThan(8_000);
        cluster.settle();

        assertThat(send(20_000, 1, true).request.promptTokens()).isCloseTo(20_000, Percentage.withPercentage(3));
    }

    @Test
    @Tag("slow")
    void aFloodOfOneModelRefusesNoneOfAnother() {
        add(Kind.SGLANG, BatchingEngine::hasServed);
        add(Kind.VLLM, engine -> engine.model = "small");
        cluster.add(LoadReport.Role.DECODE, new WorkerSpec());
        Load flood = incident(true).sustain(10, Duration.ofMinutes(1));
        List<Call> others = new ArrayList<>();
        for (int second = 0; second < 60; second++) {
            world.runFor(Duration.ofSeconds(1));
            others.add(cluster.relay("small", cluster.text(500), 4, true, RequestContext.DEFAULT));
            others.add(cluster.send(cluster.prompt(40), 4));
        }
        cluster.settle();

        assertThat(Load.share(flood.calls, Call::refused)).isGreaterThan(0.7);
        assertThat(others).allMatch(call -> call.served() && call.firstTokenSeconds() < 1);
        assertThat(cluster.recorder.explain(Duration.ofMinutes(10)).summary()).contains("The model was big.");
    }

    @ParameterizedTest
    @CsvSource({"SGLANG, true", "VLLM, false", "OTHER, true", "OLLAMA, false"})
    void anEngineThatHangsBehindItsHealthRouteIsFoundAndTakenBack(Kind kind, boolean streamed) {
        BatchingEngine stuck = add(kind, _ -> {});
        add(kind, _ -> {});
        keepBusy(4, Duration.ofSeconds(5), () -> send(100, 20, streamed));
        cluster.settle();
        stuck.hang(true);
        keepBusy(4, Duration.ofSeconds(25), () -> send(100, 20, streamed));
        cluster.settle();

        assertThat(cluster.calls.values()).allMatch(Call::served);
        assertThat(cluster.directory.snapshot().getFirst().problem()).contains("it hangs");

        stuck.hang(false);
        world.runUntil(
                "it is back",
                Duration.ofSeconds(5),
                () -> cluster.directory.snapshot().getFirst().ready());
    }

    @ParameterizedTest
    @EnumSource
    void aLongWholeReplyIsNotTakenForAHang(Kind kind) {
        add(kind, engine -> engine.slots = 1);
        Call call = send(30_000, 5_000, false);
        cluster.settle();

        assertThat(call.served()).isTrue();
        assertThat(call.outcome.attempts()).isOne();
    }

    @Test
    void aNameStandsForItsEnginesAndOneThatLeavesItFinishesItsRequests() {
        List<BatchingEngine> engines = Stream.generate(() -> new BatchingEngine(world, Kind.OTHER))
                .limit(2)
                .toList();
        List<InetAddress> addresses = new ArrayList<>(engines.stream()
                .map(engine ->
                        InetAddress.ofLiteral(cluster.engines.start(engine).getHost()))
                .toList());
        new Discovery(cluster.directory, cluster.router, _ -> CompletableFuture.completedFuture(List.copyOf(addresses)))
                .follow(new Listing(URI.create("http://engines:1"), WorkerKind.ENGINE, null, null));
        world.runFor(Duration.ofSeconds(1));
        List<Call> calls = List.of(send(100, 1000, true), send(100, 1000, true));
        world.runFor(Duration.ofSeconds(1));
        addresses.removeFirst();
        cluster.settle();
        world.runFor(Duration.ofSeconds(5));

        assertThat(engines).allMatch(engine -> engine.requests == 1);
        assertThat(calls).allMatch(Call::served);
        assertThat(cluster.directory.snapshot()).hasSize(1);
    }

    @Test
    void oneStreamThatStopsOnAWorkingEngineIsEnded() {
        BatchingEngine engine = add(Kind.OTHER, _ -> {});
        Call call = send(100, 1000, true);
        world.runFor(Duration.ofSeconds(1));
        engine.dropOne();
        cluster.settle();

        assertThat(call.failure().cause()).isEqualTo(EndReason.Cause.STREAM_BROKEN);
        assertThat(call.outcome.total()).isBetween(Duration.ofSeconds(60), Duration.ofSeconds(70));
    }

    @Test
    void shortPromptsShareAStepOfASlowEngine() {
        add(Kind.OTHER, each -> each.stepSeconds = 0.4);
        send(8, 4, true);
        cluster.settle();
        List<Call> calls = Stream.generate(() -> send(8, 32, true)).limit(16).toList();
        cluster.settle();

        assertThat(calls).allMatch(call -> call.served() && call.firstTokenSeconds() < 1.3);
    }

    @Test
    void aDeathLosesOnlyTheRepliesThatHadBegun() {
        BatchingEngine doomed = add(Kind.OTHER, _ -> {});
        add(Kind.OTHER, _ -> {});
        List<Call> calls =
                Stream.generate(() -> send(3000, 200, true)).limit(12).toList();
        world.runFor(Duration.ofSeconds(3));
        List<Call> begun = calls.stream().filter(Call::hasToken).toList();
        doomed.kill();
        cluster.settle();

        assertThat(calls)
                .filteredOn(call -> !call.served())
                .isNotEmpty()
                .isSubsetOf(begun)
                .allMatch(call -> call.failure().cause() == EndReason.Cause.STREAM_BROKEN);
        assertThat(calls).anyMatch(call -> call.served() && call.outcome.attempts() == 2);
    }
}
