package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.explain.report.Explanation;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What {@code explain} says of starts, stops and faults, and that its advice fits the cluster. */
class DiagnosisStatesTest {
    private final WorkerSpec spec = WorkerSpec.incident();
    private Cluster cluster = new Cluster(1, 1024);

    private SimWorker add(LoadReport.Role role) {
        return cluster.add(role, spec);
    }

    private void addPair() {
        Stream.of(LoadReport.Role.values()).forEach(this::add);
        cluster.world.runFor(Duration.ofSeconds(2));
    }

    private Explanation explainAfter(int seconds) {
        cluster.world.runFor(Duration.ofSeconds(seconds));
        return cluster.recorder.explain(Duration.ofMinutes(10));
    }

    private Explanation explain(Call call) {
        return cluster.recorder.explain(call.generation.requestId()).orElseThrow();
    }

    @Test
    void aStartShowsEachWorkersProgressAndLeavesNoTrace() {
        spec.loadTime = Duration.ofMinutes(2);
        for (LoadReport.Role role : LoadReport.Role.values()) {
            cluster.directory.add(Cluster.listing(cluster.start(URI.create("http://" + role), role, spec).url, role));
        }

        Explanation starting = explainAfter(60);
        assertThat(starting.headline()).isEqualTo("Starting");
        assertThat(starting.evidence())
                .contains(
                        "The prefill worker http://PREFILL is loading its model (40%).",
                        "The decode worker http://DECODE is loading its model (40%).");
        assertThat(explainAfter(61).cause()).isEqualTo(Diagnosis.HEALTHY);
    }

    @Test
    void withoutItsOnlyDecodeWorkerItIsNotServingForAsLongAsThatLasts() {
        addPair();
        cluster.directory.remove(cluster.workers.getLast().url);
        assertThat(explainAfter(60).headline()).isEqualTo("Not serving");
        Call failed = cluster.send(cluster.prompt(10), 1);

        assertThat(explainAfter(3600).headline()).isEqualTo("Not serving");
        assertThat(explain(failed).cause()).isEqualTo(Diagnosis.NOT_SERVING);
    }

    @Test
    void aModelWithoutWorkersIsNamedWhileAnotherIsServed() {
        addPair();
        cluster.add(new BatchingEngine(cluster.world, BatchingEngine.Kind.VLLM));
        cluster.directory.drain(cluster.workers.getLast().url);

        assertThat(explainAfter(60).summary()).endsWith("Requests for " + Cluster.MODEL + " cannot be served.");
    }

    @Test
    void aPromptThatIsSlowToBeginWithNothingAheadIsNotABacklog() {
        addPair();
        cluster.workers.getFirst().host.pause(Duration.ofMillis(1500));
        Call call = cluster.serve(cluster.prompt(1_000), 4);

        assertThat(explain(call).cause()).isEqualTo(Diagnosis.UNKNOWN);
        assertThat(explain(call).summary())
                .endsWith(
                        "Nothing was ahead of it, yet it spent 1.5 s waiting for its prefill to begin on http://worker-0.");
        assertThat(explain(call).advice()).noneMatch(advice -> advice.contains("Add "));
        assertThat(explainAfter(5).cause()).isEqualTo(Diagnosis.HEALTHY);
    }

    @Test
    void promptsThatQueueForASlowNetworkAreNotABacklog() {
        spec.chunkTokens = 512;
        add(LoadReport.Role.DECODE);
        cluster.world.runFor(Duration.ofSeconds(2));
        cluster.faults.latency = Duration.ofSeconds(2);
        for (int second = 0; second < 40; second++) {
            cluster.send(cluster.prompt(700), 4);
            cluster.world.runFor(Duration.ofSeconds(1));
        }

        Explanation explanation = explainAfter(0);
        assertThat(explanation.cause()).as("%s", explanation).isEqualTo(Diagnosis.UNKNOWN);
        assertThat(explanation.advice()).noneMatch(advice -> advice.contains("Add "));
    }

    @Test
    void aDeadlineThatNoPromptCanMeetIsNamedAndThenForgotten() {
        spec.prefillTokensPerSecond = 103;
        addPair();
        var hurried = new RequestContext(Tenant.DEFAULT, Duration.ofSeconds(5), null, Duration.ZERO);
        List<Call> calls = Stream.generate(() -> cluster.send(cluster.prompt(1_230), 4, hurried))
                .limit(20)
                .toList();

        Explanation explanation = explainAfter(10);
        assertThat(explanation.summary()).startsWith("The deadline of 5.0 s is shorter than one such prompt needs.");
        assertThat(explanation.evidence()).contains("One such prompt needs about 12.0 s even on an idle server.");
        assertThat(calls).map(call -> explain(call).cause()).containsOnly(Diagnosis.DEADLINE_TOO_SHORT);
        assertThat(cluster.pools.snapshot().deadlineSeconds()).isEqualTo(5);
        cluster.world.runFor(Duration.ofMinutes(1));
        assertThat(cluster.pools.snapshot().deadlineSeconds()).isEqualTo(30);
    }

    @Test
    void aFrozenEngineIsStuckBeforeItsWatchdogGivesItUp() {
        spec.watched = true;
        addPair();
        cluster.workers.getFirst().freeze(Duration.ofMinutes(1));
        var terms = new RequestContext(Tenant.DEFAULT, Duration.ofSeconds(9), null, Duration.ZERO);
        List<Call> calls = Stream.generate(() -> cluster.send(cluster.prompt(3_000), 4, terms))
                .limit(4)
                .toList();

        Explanation explanation = explainAfter(10);
        assertThat(cluster.allReady()).isTrue();
        assertThat(explanation.summary()).isEqualTo("The prefill worker http://worker-0 is stuck.");
        assertThat(calls)
                .map(call -> explain(call).summary())
                .allMatch(summary -> summary.endsWith("A worker that it needed was stuck."));
    }

    @Test
    void requestsThatAStallOfTheRouterBreaksAreNotPutDownToTheWorkers() {
        addPair();
        Call call = cluster.send(cluster.prompt(100), 1_000);
        cluster.world.runFor(Duration.ofSeconds(1));
        cluster.router.pause(Duration.ofSeconds(11));
        cluster.settle();

        assertThat(explainAfter(10).summary()).startsWith("The router stalled for about 1");
        assertThat(explain(call).cause()).isEqualTo(Diagnosis.ROUTER_STALLED);
    }

    @Test
    void aDrainIsAShutdownAlsoForTheRequestsThatItRefuses() {
        addPair();
        var _ = cluster.pools.drain(Duration.ofSeconds(30));
        Call refused = cluster.send(cluster.prompt(10), 1);

        assertThat(explainAfter(5).headline()).isEqualTo("Shutting down");
        assertThat(explain(refused).cause()).isEqualTo(Diagnosis.SHUTTING_DOWN);
    }

    @Test
    void aWorkerThatWasStoppedIsDownOnlyOnceItStaysAway() {
        addPair();
        cluster.workers.getFirst().stop();

        assertThat(explainAfter(20).cause()).isEqualTo(Diagnosis.SHUTTING_DOWN);
        assertThat(explainAfter(20).advice())
                .contains("Start the worker again, or remove it with DELETE /workers.")
                .noneMatch(advice -> advice.contains("out-of-memory"));
    }

    @ParameterizedTest
    @CsvSource({"4, 32, on the router,", "256, 4, on the decode workers,"})
    void manyChoicesMeetTheLimitOfRunningRequestsByName(int routers, int workers, String where) {
        cluster = new Cluster(1, new Policy(Policy.Mode.ENFORCE, null, 1024, routers, false));
        spec.runningRequests = workers;
        addPair();
        Call call = cluster.send(cluster.dispatcher, List.of(cluster.prompt(300)), 32, 100, RequestContext.DEFAULT);

        Explanation explanation = explainAfter(10);
        assertThat(explanation.summary())
                .startsWith("Decode could take no more requests: it was at --max-running-requests, which is 4.");
        assertThat(explanation.advice().getFirst()).startsWith("Raise --max-running-requests " + where);
        assertThat(explain(call).summary()).contains("for a place under --max-running-requests");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aQueueBesideAnAbsentWorkerIsNamedAndAdvisesBringingThatBackFirst(boolean drained) {
        add(LoadReport.Role.PREFILL);
        addPair();
        if (drained) {
            cluster.directory.drain(cluster.workers.getFirst().url);
        } else {
            cluster.workers.getFirst().host.kill();
        }
        cluster.world.runFor(Duration.ofMinutes(2));
        new Load(cluster, Tenant.DEFAULT).burst(19);

        Explanation explanation = explainAfter(5);
        assertThat(explanation.cause()).isEqualTo(Diagnosis.PREFILL_BACKLOG);
        assertThat(explanation.advice().getFirst()).startsWith(drained ? "Put a drained worker back" : "Bring back");
    }

    @Test
    void aWorkerThatDiesInAStallIsDownAndTheOtherIsNot() {
        addPair();
        cluster.router.pause(Duration.ofSeconds(6));
        cluster.workers.getLast().host.kill();

        assertThat(explainAfter(8).advice()).noneMatch(advice -> advice.contains("need nothing"));
        assertThat(explainAfter(20).evidence())
                .anyMatch(fact -> fact.contains("worker-1"))
                .noneMatch(fact -> fact.contains("worker-0"));
    }

    @Test
    void pressingStopIsNoTimeoutHoweverOften() {
        addPair();
        List<Call> calls = IntStream.rangeClosed(1, 6)
                .mapToObj(seconds -> {
                    Call call = cluster.send(cluster.prompt(10), 5_000);
                    cluster.world.after(Duration.ofSeconds(seconds), call::hangUp);
                    return call;
                })
                .toList();

        assertThat(explainAfter(7).cause()).isEqualTo(Diagnosis.HEALTHY);
        assertThat(calls).map(call -> explain(call).headline()).containsOnly("Cancelled by its client");
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void aSecondDecodeWorkerIsAdvisedOnlyWhereThereIsNone(int decodeWorkers) {
        add(LoadReport.Role.PREFILL);
        IntStream.range(0, decodeWorkers).forEach(_ -> add(LoadReport.Role.DECODE));
        Call call = cluster.send(cluster.prompt(100), 500);
        cluster.world.runFor(Duration.ofSeconds(2));
        cluster.workers.stream()
                .filter(worker -> worker.engine.load().runningRequests() > 0)
                .forEach(worker -> worker.host.kill());

        for (Explanation explanation : List.of(explainAfter(30), explain(call))) {
            assertThat(explanation.cause()).isEqualTo(Diagnosis.WORKER_DOWN);
            assertThat(explanation.advice().toString().contains("second decode worker"))
                    .isEqualTo(decodeWorkers == 1);
            assertThat(explanation
                            .evidence()
                            .contains("1 other decode worker stayed in service, to take its requests."))
                    .isEqualTo(decodeWorkers == 2);
        }
    }
}
