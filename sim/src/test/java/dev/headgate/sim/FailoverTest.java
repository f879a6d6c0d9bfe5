package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.workers.WorkerStatus;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Workers that die, hang, keep failing or are taken away. {@link Cluster#settle} checks the tokens. */
class FailoverTest {
    private final WorkerSpec spec = new WorkerSpec();
    private final Cluster cluster = new Cluster(1, 100);
    private final World world = cluster.world;

    private List<SimWorker> add(LoadReport.Role role, int count) {
        return IntStream.range(0, count).mapToObj(_ -> cluster.add(role, spec)).toList();
    }

    private Call streaming(int maxTokens) {
        Call call = cluster.send(cluster.prompt(40), maxTokens);
        world.runUntil("tokens flow", Duration.ofSeconds(5), () -> call.tokens.size() > 5);
        return call;
    }

    private WorkerStatus status(SimWorker worker) {
        return cluster.dispatcher.fleet().snapshot().get(cluster.workers.indexOf(worker));
    }

    private long alive() {
        return cluster.workers.stream().filter(worker -> worker.host.alive()).count();
    }

    @Test
    void aPromptThatCrashesWorkersTakesAtMostTwo() {
        add(LoadReport.Role.PREFILL, 4);
        add(LoadReport.Role.DECODE, 2);
        int[] poison = cluster.prompt(100);
        cluster.workers.forEach(worker -> worker.fatalToken = poison[70]);
        Call call = cluster.send(poison, 10);
        cluster.settle();

        assertThat(call.failure().cause()).isEqualTo(EndReason.Cause.ATTEMPTS_EXHAUSTED);
        assertThat(alive()).isEqualTo(4);
    }

    @Test
    void aStreamOutlivesOneDecodeWorkerAfterAnother() {
        add(LoadReport.Role.PREFILL, 1);
        List<SimWorker> decoders = add(LoadReport.Role.DECODE, 4);
        Call call = streaming(300);
        for (SimWorker decode : decoders.subList(0, 3)) {
            decode.host.kill();
            world.runFor(Duration.ofMillis(600));
        }
        cluster.settle();

        assertThat(call.served()).isTrue();
        assertThat(call.outcome.attempts()).isEqualTo(4);
    }

    @Test
    void aRequestThatCrashesDecodeAfterAFewTokensTakesAtMostTwo() {
        List<SimWorker> decoders = add(LoadReport.Role.DECODE, 4);
        Call call = streaming(300);
        for (SimWorker decode : decoders) {
            if (call.heard == null) {
                decode.host.kill();
                world.runFor(Duration.ofMillis(200));
            }
        }
        cluster.settle();

        assertThat(call.tokens).hasSizeGreaterThan(10);
        assertThat(call.failure().cause()).isEqualTo(EndReason.Cause.ATTEMPTS_EXHAUSTED);
        assertThat(alive()).isEqualTo(2);
    }

    @ParameterizedTest
    @CsvSource({"other weights, 0, differs from", "weights, 1, speaks protocol version"})
    void aDecodeWorkerOfAnotherModelOrProtocolGetsNoWork(String weights, int versionsAhead, String problem) {
        add(LoadReport.Role.DECODE, 1);
        var other = new WorkerSpec();
        other.weights = weights;
        other.protocol += versionsAhead;
        var stranger = new SimWorker(cluster, URI.create("http://stranger"), LoadReport.Role.DECODE, other);
        cluster.workers.add(stranger);
        cluster.directory.add(Cluster.listing(stranger.url, stranger.role));
        world.runFor(Duration.ofSeconds(1));
        IntStream.range(0, 4).forEach(_ -> cluster.send(cluster.prompt(20), 20));
        cluster.settle();

        assertThat(status(stranger).state()).isEqualTo(LoadReport.State.DOWN);
        assertThat(stranger.engine.totals().steps()).isZero();
        assertThat(status(stranger).problem()).contains(problem);
    }

    @Test
    void aStreamGoesOnToTheEndOfAPoolThatCameBackSmaller() {
        add(LoadReport.Role.PREFILL, 1);
        SimWorker decode = add(LoadReport.Role.DECODE, 1).getFirst();
        Call call = streaming(64 * 8 - 40);
        decode.host.kill();
        var smaller = new WorkerSpec();
        smaller.pages = 60;
        cluster.restart(decode, smaller);
        world.runUntil("the stream ends", Duration.ofSeconds(20), call::served);

        assertThat(call.tokens).isEqualTo(HashModel.expected(call.generation.promptIds(), 60 * 8 - 40));
    }

    @Test
    void withNoWorkerLeftAStreamFailsAndNewRequestsAreTurnedAway() {
        SimWorker decode = add(LoadReport.Role.DECODE, 1).getFirst();
        Call under = streaming(300);
        decode.host.kill();
        world.runFor(Duration.ofSeconds(1));
        Call late = cluster.send(cluster.prompt(10), 1);
        cluster.settle();

        assertThat(List.of(under, late))
                .extracting(call -> call.outcome.cause())
                .containsOnly("no_worker");
        assertThat(late.outcome.total()).isZero();
    }

    @Test
    void aStuckEngineIsReportedDownAndItsStreamsMove() {
        List<SimWorker> decoders = add(LoadReport.Role.DECODE, 2);
        SimWorker stuck = decoders.getFirst();
        stuck.worker.watch(Duration.ofSeconds(60), stuck.host::kill);
        Call call = streaming(100);
        stuck.slowdown = 1e6;
        world.runUntil("the stream ends", Duration.ofSeconds(15), call::served);

        assertThat(status(stuck).state()).isEqualTo(LoadReport.State.DOWN);
        assertThat(stuck.host.alive()).isTrue();
        world.runUntil("the watchdog gives up", Duration.ofSeconds(60), () -> !stuck.host.alive());
        cluster.settle();
    }

    @Test
    void aLongStepThatWasExpectedIsOnlyBusy() {
        spec.prefillTokensPerSecond = 1;
        SimWorker slow = add(LoadReport.Role.DECODE, 1).getFirst();
        slow.worker.watch(Duration.ofSeconds(5), slow.host::kill);
        Call call = cluster.send(cluster.prompt(100), 2);
        cluster.settle();

        assertThat(call.outcome.attempts()).isEqualTo(1);
        assertThat(call.firstTokenSeconds()).isGreaterThan(90);
    }

    @Test
    void aBreakerKeepsWorkFromAFailingPrefillWorkerUntilATrialSucceeds() {
        SimWorker prefill = add(LoadReport.Role.PREFILL, 1).getFirst();
        add(LoadReport.Role.DECODE, 1);
        cluster.faults.corruptRead = 1;
        List<Call> calls = sendSteadily(100);

        assertThat(status(prefill).breakerOpen()).isTrue();
        assertThat(calls).allMatch(Call::served);
        assertThat(Load.share(calls, call -> call.outcome.attempts() > 1)).isLessThan(0.15);

        cluster.faults.heal();
        sendSteadily(50);
        assertThat(status(prefill).breakerOpen()).isFalse();
    }

    private List<Call> sendSteadily(int count) {
        List<Call> calls = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            calls.add(cluster.send(cluster.prompt(20), 3));
            world.runFor(Duration.ofMillis(200));
        }
        cluster.settle();
        return calls;
    }

    @Test
    void pagesThatChangeWhileCachedAreComputedAgain() {
        add(LoadReport.Role.PREFILL, 1);
        add(LoadReport.Role.DECODE, 1);
        int[] prompt = cluster.prompt(200);
        cluster.send(prompt, 5);
        cluster.settle();
        cluster.workers.forEach(worker -> worker.damageCache(world));
        Call again = cluster.send(prompt, 5);
        cluster.settle();

        assertThat(again.served()).isTrue();
        assertThat(again.outcome.attempts()).isEqualTo(1);
        assertThat(cluster.workers).allMatch(worker -> worker.engine.totals().damagedPages() > 0);
    }

    @Test
    void aPoolThatFitsTwoPromptsButNotTheirOutputsDoesNotDeadlock() {
        spec.pages = 9;
        add(LoadReport.Role.PREFILL, 1);
        SimWorker decode = add(LoadReport.Role.DECODE, 1).getFirst();
        List<Call> calls = IntStream.range(0, 2)
                .mapToObj(_ -> cluster.send(cluster.prompt(24), 40))
                .toList();
        cluster.settle();

        assertThat(calls).allMatch(Call::served);
        assertThat(decode.engine.totals().preemptions()).isPositive();
    }

    @Test
    void aDrainedWorkerFinishesItsStreamsAndGetsNoMore() {
        List<SimWorker> decoders = add(LoadReport.Role.DECODE, 2);
        Call under = streaming(100);
        cluster.directory.drain(decoders.getFirst().url);
        sendSteadily(10);

        assertThat(under.outcome.attempts()).isEqualTo(1);
        assertThat(status(decoders.getFirst()).state()).isEqualTo(LoadReport.State.DRAINING);
        assertThat(decoders.getFirst().engine.totals().generatedTokens()).isEqualTo(100);
    }

    @Test
    void aStoppingWorkerWaitsForItsStreamsButNoLongerThanItsGrace() {
        SimWorker decode = add(LoadReport.Role.DECODE, 1).getFirst();
        Call call = streaming(200);
        CompletableFuture<Void> hasty =
                decode.worker.drain(Duration.ofMillis(500)).toCompletableFuture();
        CompletableFuture<Void> patient =
                decode.worker.drain(Duration.ofMinutes(1)).toCompletableFuture();

        world.runUntil("the short grace ends", Duration.ofMillis(600), hasty::isDone);
        assertThat(patient).isNotDone();
        world.runUntil("the stream ends", Duration.ofSeconds(5), patient::isDone);
        cluster.settle();
        assertThat(call.served()).isTrue();
    }

    @Test
    void aStoppingRouterRefusesTheNewFinishesTheShortAndCutsTheLong() {
        add(LoadReport.Role.DECODE, 1);
        Call longOne = streaming(300);
        Call shortOne = streaming(30);
        CompletableFuture<Void> drained =
                cluster.dispatcher.drain(Duration.ofSeconds(1)).toCompletableFuture();
        Call late = cluster.send(cluster.prompt(5), 1);
        world.runUntil("it has drained", Duration.ofSeconds(2), drained::isDone);
        cluster.settle();

        assertThat(List.of(longOne, shortOne, late))
                .extracting(call -> call.outcome.cause())
                .containsExactly("shutting_down", "length", "shutting_down");
    }
}
