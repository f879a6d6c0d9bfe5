package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a single request may expect of admission, on the incident's workers. */
class DeadlinesTest {
    private final WorkerSpec spec = WorkerSpec.incident();
    private Cluster cluster;

    private void start(int maxQueued, int maxRunning) {
        cluster = new Cluster(1, new Policy(Policy.Mode.ENFORCE, null, maxQueued, maxRunning, false));
        cluster.add(LoadReport.Role.PREFILL, spec);
        cluster.add(LoadReport.Role.DECODE, spec);
    }

    private void start() {
        start(1024, 256);
    }

    private Call send(int promptTokens) {
        return cluster.send(cluster.prompt(promptTokens), 4);
    }

    private static RequestContext within(int seconds) {
        return new RequestContext(Tenant.DEFAULT, Duration.ofSeconds(seconds), null, Duration.ZERO);
    }

    @Test
    void theDefaultDeadlineLetsAVeryLongPromptFinish() {
        start();
        Call call = send(400_000);
        cluster.settle();

        assertThat(call.served()).isTrue();
        assertThat(call.firstTokenSeconds()).isGreaterThan(100);
    }

    @Test
    void anIdleClusterAdmitsWhatOnlyJustFits() {
        start();
        Call call = cluster.send(cluster.prompt(31_000), 4, within(10));
        cluster.settle();

        assertThat(call.served()).isTrue();
    }

    @Test
    void whatAnIdleClusterWouldMissIsProbedOnceThenRefusedForGood() {
        start();
        Call probe = cluster.send(cluster.prompt(100_000), 4, within(10));
        cluster.settle();
        Call next = cluster.send(cluster.prompt(100_000), 4, within(10));
        cluster.settle();

        assertThat(probe.outcome.computedTokens()).isBetween(1, 10_000);
        assertThat(next.outcome.stage()).isEqualTo(Outcome.Stage.ARRIVAL);
        assertThat(List.of(probe, next)).extracting(Call::failure).allSatisfy(failure -> {
            assertThat(failure.cause()).isEqualTo(EndReason.Cause.DEADLINE_UNREACHABLE);
            assertThat(failure.retryAfter()).isNull();
            assertThat(failure.message()).containsPattern("needs about (29|30)\\.\\d+ s");
        });
    }

    @Test
    void aClientsTimeoutOnlyShortensTheDeadline() {
        start();
        IntStream.range(0, 2).forEach(_ -> send(33_500));
        Duration hour = Duration.ofHours(1);
        Call hasty = cluster.send(
                cluster.prompt(9_000),
                4,
                new RequestContext(Tenant.DEFAULT, hour, Duration.ofSeconds(15), Duration.ZERO));
        send(33_500);
        Call patient =
                cluster.send(cluster.prompt(9_000), 4, new RequestContext(Tenant.DEFAULT, null, hour, Duration.ZERO));
        Call granted =
                cluster.send(cluster.prompt(9_000), 4, new RequestContext(Tenant.DEFAULT, hour, null, Duration.ZERO));
        cluster.settle();

        assertThat(List.of(hasty, patient, granted))
                .extracting(call -> call.outcome.cause())
                .containsExactly("overloaded", "overloaded", "length");
    }

    @Test
    void aPrefixThatPrefillHasCachedCostsNothing() {
        start();
        int[] history = cluster.prompt(200_000);
        cluster.send(history, 4);
        cluster.settle();
        List<Call> turns = IntStream.range(0, 5)
                .mapToObj(_ -> IntStream.concat(IntStream.of(history), IntStream.of(cluster.prompt(1_000)))
                        .toArray())
                .map(prompt -> cluster.send(prompt, 4, within(5)))
                .toList();
        cluster.settle();

        assertThat(turns).allMatch(Call::served);
        assertThat(cluster.workers.getFirst().engine.cost().prefillSeconds(0, 33_500))
                .as("the rate, which hits do not inflate")
                .isBetween(9.5, 10.5);
    }

    @Test
    void aShortPromptOvertakesALongOneThatHasTimeToSpare() {
        start();
        Call longOne = send(300_000);
        cluster.world.runFor(Duration.ofSeconds(5));
        Call shortOne = send(2_000);
        cluster.settle();

        assertThat(shortOne.firstTokenSeconds()).isLessThan(2.5);
        assertThat(longOne.served()).isTrue();
    }

    @Test
    void overtakingStopsBeforeItBreaksTheLongOnesDeadline() {
        start();
        Call longOne = cluster.send(cluster.prompt(300_000), 4, within(120));
        List<Call> shortOnes = new ArrayList<>();
        for (int second = 1; second < 100; second++) {
            cluster.world.after(Duration.ofSeconds(second), () -> shortOnes.add(send(3_000)));
        }
        cluster.world.runFor(Duration.ofSeconds(100));
        cluster.settle();

        assertThat(longOne.served()).isTrue();
        assertThat(longOne.firstTokenSeconds()).isBetween(95.0, 120.0);
        assertThat(shortOnes)
                .anyMatch(Call::refused)
                .allMatch(call -> call.served() || call.outcome.stage() == Outcome.Stage.ARRIVAL);
    }

    @Test
    void aPromptThatDecodeComputesItselfDoesNotWaitForPrefill() {
        spec.localPrefillTokens = 32;
        start();
        IntStream.range(0, 6).forEach(_ -> send(30_000));
        Call tiny = send(20);
        cluster.settle();

        assertThat(tiny.served()).isTrue();
        assertThat(tiny.firstTokenSeconds()).isLessThan(0.1);
    }

    @ParameterizedTest
    @CsvSource({"4, 2048", "32, 24"})
    void theWaitForDecodeRoomIsBookedToo(int running, int pages) {
        spec.pages = pages;
        spec.secondsPerStep = 0.04;
        start(1024, running);
        List<Call> calls = new ArrayList<>();
        for (int i = 0; i < 100; i++) {
            cluster.world.after(
                    Duration.ofMillis(500L * i), () -> calls.add(cluster.send(cluster.prompt(1_000), 200, within(20))));
        }
        cluster.world.runFor(Duration.ofSeconds(50));
        assertThat(cluster.dispatcher.runningRequests()).isLessThanOrEqualTo(5);
        cluster.settle();

        assertThat(Load.share(calls, Call::served)).isBetween(0.25, 0.5);
        assertThat(calls).allMatch(call -> call.served() || call.outcome.stage() == Outcome.Stage.ARRIVAL);
    }

    @Test
    void promptsThatDecodeComputesItselfAreBookedOnDecode() {
        spec.localPrefillTokens = 4_000;
        start();
        IntStream.range(0, 3).forEach(_ -> cluster.add(LoadReport.Role.PREFILL, spec));
        List<Call> calls = IntStream.range(0, 30)
                .mapToObj(_ -> cluster.send(cluster.prompt(3_350), 1, within(10)))
                .toList();
        cluster.settle();

        assertThat(calls)
                .anyMatch(Call::refused)
                .allMatch(call -> call.served() || call.outcome.stage() == Outcome.Stage.ARRIVAL);
    }

    @Test
    void aFullQueueDropsTheTenantThatFilledIt() {
        start(3, 256);
        List<Call> flood = IntStream.range(0, 6).mapToObj(_ -> send(9_000)).toList();
        Call other = cluster.send(
                cluster.prompt(9_000), 4, new RequestContext(new Tenant("other", 1, 0), null, null, Duration.ZERO));
        cluster.settle();

        assertThat(other.served()).isTrue();
        assertThat(flood)
                .extracting(call -> call.outcome.cause())
                .containsExactly("length", "length", "length", "queue_full", "queue_full", "queue_full");
    }

    @Test
    void aHangUpStopsPrefillWithinOneStep() {
        start();
        Call call = send(100_000);
        cluster.world.runFor(Duration.ofSeconds(3));
        long before = cluster.workers.getFirst().engine.totals().prefilledTokens();
        call.hangUp();
        cluster.settle();

        assertThat(call.outcome.stage()).isEqualTo(Outcome.Stage.PREFILL);
        assertThat(call.outcome.computedTokens()).isEqualTo(before).isPositive();
        assertThat(cluster.workers.getFirst().engine.totals().prefilledTokens()).isEqualTo(before + spec.chunkTokens);
    }
}
