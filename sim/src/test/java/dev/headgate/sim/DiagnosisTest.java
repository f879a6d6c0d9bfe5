package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.explain.Recorder;
import dev.headgate.router.explain.report.Explanation;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Causes and their symptoms, at the incident's scale and over hours. */
class DiagnosisTest {
    private static final Duration TEN_MINUTES = Duration.ofMinutes(10);

    private final WorkerSpec spec = WorkerSpec.incident();
    private Cluster cluster;

    private void start(Policy.Mode mode, int prefillWorkers) {
        cluster = new Cluster(1, new Policy(mode, Load.PATIENCE, 1024, 256, false));
        IntStream.range(0, prefillWorkers).forEach(_ -> cluster.add(LoadReport.Role.PREFILL, spec));
        cluster.add(LoadReport.Role.DECODE, spec);
    }

    private Explanation explainAfter(Duration wait) {
        cluster.world.runFor(wait);
        return cluster.recorder.explain(TEN_MINUTES);
    }

    @ParameterizedTest
    @EnumSource
    void theIncidentIsABacklogFromItsFirstSecondsUntilAnHourLater(Policy.Mode mode) {
        start(mode, 1);
        Load load = new Load(cluster, Tenant.DEFAULT).burst(19);

        Explanation early = explainAfter(Duration.ofSeconds(2));
        cluster.world.runFor(Duration.ofHours(1));
        Explanation later = cluster.recorder.explain(Recorder.DEPTH);

        assertThat(early.cause()).isEqualTo(Diagnosis.PREFILL_BACKLOG);
        assertThat(early.ongoing()).isTrue();
        assertThat(later.cause()).isEqualTo(Diagnosis.PREFILL_BACKLOG);
        assertThat(later.ongoing()).isFalse();
        assertThat(later.advice())
                .anyMatch(line -> line.startsWith("More cache will not help"))
                .anyMatch(line -> line.startsWith("More memory will not help"));
        assertThat(later.advice().toString().contains("--admission enforce")).isEqualTo(mode != Policy.Mode.ENFORCE);
        assertThat(load.calls)
                .filteredOn(call -> !call.served())
                .isNotEmpty()
                .map(call -> cluster.recorder
                        .explain(call.generation.requestId())
                        .orElseThrow()
                        .cause())
                .containsOnly(Diagnosis.PREFILL_BACKLOG);
        assertThat(cluster.recorder.explain(TEN_MINUTES).cause()).isEqualTo(Diagnosis.HEALTHY);
    }

    @Test
    void moreCacheIsAdvisedWhenEvictedPromptsReturn() {
        spec.pages = 256;
        start(Policy.Mode.ENFORCE, 1);
        List<int[]> prompts =
                Stream.generate(() -> cluster.prompt(20_000)).limit(8).toList();
        for (int round = 0; round < 3; round++) {
            prompts.forEach(prompt -> cluster.send(prompt, 4));
            cluster.settle();
        }

        assertThat(explainAfter(Duration.ZERO).advice()).anyMatch(line -> line.startsWith("Raise --hicache-size"));
    }

    @Test
    void aBacklogThatBeginsWithALostWorkerIsItsSymptom() {
        start(Policy.Mode.ENFORCE, 2);
        for (int second = 0; second < 200; second += 3) {
            cluster.world.after(Duration.ofSeconds(second), () -> cluster.send(cluster.prompt(18_000), 4));
        }
        assertThat(explainAfter(Duration.ofSeconds(30)).cause()).isEqualTo(Diagnosis.HEALTHY);
        SimWorker lost = cluster.workers.getFirst();
        lost.host.kill();
        cluster.world.runFor(Duration.ofSeconds(35));
        cluster.restart(lost, spec);

        Explanation explanation = explainAfter(Duration.ofMinutes(4));

        assertThat(explanation.cause()).isEqualTo(Diagnosis.WORKER_DOWN);
        assertThat(explanation.episodes())
                .anyMatch(trouble ->
                        trouble.cause() == Diagnosis.PREFILL_BACKLOG && trouble.symptomOf() == Diagnosis.WORKER_DOWN);
    }

    @Test
    void aLimitOfRunningRequestsIsNotALackOfMemory() {
        spec.runningRequests = 2;
        start(Policy.Mode.ENFORCE, 1);
        IntStream.range(0, 8).forEach(_ -> cluster.send(cluster.prompt(100), 500));

        Explanation explanation = explainAfter(Duration.ofMinutes(1));

        assertThat(explanation.cause()).isEqualTo(Diagnosis.DECODE_KV_EXHAUSTED);
        assertThat(explanation.advice())
                .anyMatch(line -> line.startsWith("Raise --max-running-requests"))
                .anyMatch(line -> line.startsWith("More memory will not help"));
    }

    @Test
    void aSmallDecodePoolThatPromptsFillWhileTheyWaitForPrefillIsNotTheCause() {
        spec.pages = 128;
        start(Policy.Mode.ENFORCE, 1);
        new Load(cluster, Tenant.DEFAULT).sustain(3, Duration.ofMinutes(3));

        assertThat(explainAfter(Duration.ofMinutes(5)).episodes())
                .map(Explanation.Trouble::cause)
                .containsOnly(Diagnosis.PREFILL_BACKLOG);
    }

    @Test
    void pagesThatKeepArrivingDamagedAreTheTransfer() {
        start(Policy.Mode.ENFORCE, 1);
        cluster.faults.corruptRead = 1;
        Call call = cluster.serve(cluster.prompt(1_000), 4);

        assertThat(explainAfter(Duration.ofMinutes(1)).evidence()).anyMatch(line -> line.contains("wrong checksum"));
        assertThat(cluster.recorder
                        .explain(call.generation.requestId())
                        .orElseThrow()
                        .cause())
                .isEqualTo(Diagnosis.TRANSFER_STALLED);
    }

    @Test
    void aLongPromptAFewHangUpsAndADrainedWorkerThatStopsAreHealthy() {
        start(Policy.Mode.ENFORCE, 2);
        cluster.serve(cluster.prompt(150_000), 4);
        for (int request = 0; request < 40; request++) {
            Call call = cluster.send(cluster.prompt(500), 50);
            if (request % 10 == 0) {
                cluster.world.after(Duration.ofMillis(300), call::hangUp);
            }
            cluster.settle();
        }
        SimWorker retired = cluster.workers.getFirst();
        cluster.directory.drain(retired.url);
        retired.host.kill();

        assertThat(explainAfter(Duration.ofMinutes(1)).cause()).isEqualTo(Diagnosis.HEALTHY);
    }

    @Test
    void requestsThatFailBecauseTheLastDecodeWorkerWasDrainedAreAnOutage() {
        start(Policy.Mode.ENFORCE, 1);
        cluster.directory.drain(cluster.workers.getLast().url);
        cluster.send(cluster.prompt(10), 1);

        Explanation explanation = explainAfter(Duration.ofSeconds(1));

        assertThat(explanation.cause()).isEqualTo(Diagnosis.NOT_SERVING);
        assertThat(explanation.evidence()).anyMatch(line -> line.contains("1 no_worker"));
    }

    /** Clients of short prompts that leave in mid-reply. */
    private void leave(int clients, Duration after) {
        IntStream.range(0, clients)
                .forEach(_ -> cluster.world.after(after, cluster.send(cluster.prompt(10), 5_000)::hangUp));
    }

    @ParameterizedTest
    @CsvSource({"4, More workers will not help", "20, add decode workers"})
    void timeoutsAreNotPutDownToTheClientsAloneWhenDecodeIsCrowded(int clients, String advice) {
        start(Policy.Mode.ENFORCE, 1);
        leave(clients, Duration.ofSeconds(10));

        Explanation explanation = explainAfter(Duration.ofSeconds(20));

        assertThat(explanation.cause()).isEqualTo(Diagnosis.CLIENT_TIMEOUTS);
        assertThat(explanation.advice().getLast()).contains(advice);
    }

    @Test
    void oneClientThatLeavesBehindOnePromptIsNoIncident() {
        start(Policy.Mode.ENFORCE, 1);
        cluster.send(cluster.prompt(20_000), 1);
        Call left = cluster.send(cluster.prompt(20_000), 1).waitingAtMost(Duration.ofSeconds(2));

        assertThat(explainAfter(Duration.ofMinutes(1)).cause()).isEqualTo(Diagnosis.HEALTHY);
        assertThat(cluster.recorder
                        .explain(left.generation.requestId())
                        .orElseThrow()
                        .cause())
                .isEqualTo(Diagnosis.PREFILL_BACKLOG);
    }

    @Test
    void aFewLaterHangUpsDoNotHideTheIncident() {
        start(Policy.Mode.ENFORCE, 1);
        new Load(cluster, Tenant.DEFAULT).burst(40);
        cluster.world.runFor(Duration.ofMinutes(3));
        leave(3, Duration.ofSeconds(1));

        assertThat(explainAfter(Duration.ofSeconds(2)).cause()).isEqualTo(Diagnosis.CLIENT_TIMEOUTS);
        assertThat(explainAfter(Duration.ofMinutes(1)).cause()).isEqualTo(Diagnosis.PREFILL_BACKLOG);
    }

    @Test
    void aWaveOfTimeoutsShowsAmidOrdinaryHangUpsAndIsNoSymptomOfALaterCrash() {
        start(Policy.Mode.ENFORCE, 1);
        for (int second = 0; second < 500; second++) {
            boolean leaves = second % 50 == 0 || second >= 470;
            cluster.world.after(
                    Duration.ofSeconds(second),
                    leaves ? () -> leave(1, Duration.ofSeconds(1)) : () -> cluster.send(cluster.prompt(10), 4));
        }
        assertThat(explainAfter(Duration.ofSeconds(460)).cause()).isEqualTo(Diagnosis.HEALTHY);
        assertThat(explainAfter(Duration.ofSeconds(39)).cause()).isEqualTo(Diagnosis.CLIENT_TIMEOUTS);
        cluster.workers.getFirst().host.kill();

        assertThat(explainAfter(Duration.ofSeconds(10)).episodes())
                .hasSize(2)
                .allMatch(trouble -> trouble.symptomOf() == null);
    }

    @Test
    void aQueueThatIsCappedTooLowNamesItsFlag() {
        cluster = new Cluster(1, 2);
        Stream.of(LoadReport.Role.values()).forEach(role -> cluster.add(role, spec));
        IntStream.range(0, 10).forEach(_ -> cluster.send(cluster.prompt(3_000), 4));

        Explanation explanation = explainAfter(Duration.ofMinutes(1));

        assertThat(explanation.summary()).startsWith("The queue was at --max-queued-requests");
        assertThat(explanation.advice()).singleElement().asString().startsWith("Raise --max-queued-requests");
    }

    @Test
    void aRequestThatStillWaitsCanBeExplained() {
        start(Policy.Mode.OFF, 1);
        Call last = new Load(cluster, Tenant.DEFAULT).burst(10).calls.getLast();
        cluster.world.runFor(Duration.ofSeconds(5));

        Explanation explanation = cluster.recorder.explain(cluster.recorder.preview(
                cluster.dispatcher.find(last.generation.requestId()).orElseThrow()));

        assertThat(explanation.ongoing()).isTrue();
        assertThat(explanation.summary())
                .isEqualTo("The request has been under way for 5.0 s. It waited 5.0 s behind other prompts.");
    }

    @Test
    void theRecorderForgetsWhatIsOlderThanItsDepth() {
        start(Policy.Mode.ENFORCE, 1);
        new Load(cluster, Tenant.DEFAULT).burst(19);
        cluster.world.runFor(Recorder.DEPTH.plus(TEN_MINUTES));

        assertThat(cluster.recorder.samples(Duration.ofDays(1))).hasSize((int) Recorder.DEPTH.toSeconds() + 1);
        assertThat(cluster.recorder.explain(Duration.ofDays(1)).cause()).isEqualTo(Diagnosis.HEALTHY);
    }
}
