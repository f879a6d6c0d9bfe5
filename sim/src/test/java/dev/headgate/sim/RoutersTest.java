package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.stream.IntStream;
import org.assertj.core.data.Percentage;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Several routers in front of the same workers, under the incident's load. */
class RoutersTest {
    private static final Duration RUN = Duration.ofMinutes(4);

    private static Cluster cluster(long seed, int routers, int workers, WorkerSpec decode) {
        var cluster = new Cluster(seed, new Policy(Policy.Mode.ENFORCE, Load.PATIENCE, 1024, 256, false));
        IntStream.range(1, routers).forEach(_ -> cluster.addRouter());
        for (int i = 0; i < workers; i++) {
            cluster.add(LoadReport.Role.PREFILL, WorkerSpec.incident());
            cluster.add(LoadReport.Role.DECODE, decode);
        }
        cluster.world.runFor(Duration.ofSeconds(1));
        return cluster;
    }

    private static Cluster cluster(long seed, int routers, int workers) {
        return cluster(seed, routers, workers, WorkerSpec.incident());
    }

    private static void finish(Cluster cluster, Duration run) {
        cluster.world.runFor(run);
        cluster.settle();
    }

    private static void assertServedOrRefusedOnArrival(Collection<Call> calls) {
        assertThat(calls)
                .filteredOn(call -> !call.served())
                .map(call -> call.outcome.stage() + " " + call.outcome.cause())
                .containsOnly("ARRIVAL overloaded");
    }

    /** Too slow for scripts/test, so scripts/cluster-check runs it. */
    @Test
    @EnabledIfSystemProperty(named = "headgate.large", matches = "true")
    void sixtyFourPairsBehindFourRoutersKeepThePromiseAtThreeTimesCapacity() {
        Duration run = Duration.ofSeconds(75);
        Cluster cluster = cluster(1, 4, 64);
        Load load = new Load(cluster, Tenant.DEFAULT).sustain(3 * 64, run);
        finish(cluster, run);

        assertServedOrRefusedOnArrival(load.calls);
        System.out.printf(
                "%d offered, %.1f%% served, goodput %.1f%%, slowest first token %.1f s%n",
                load.calls.size(),
                100 * Load.share(load.calls, Call::served),
                100 * load.goodput() / 64,
                load.calls.stream()
                        .filter(Call::served)
                        .mapToDouble(Call::firstTokenSeconds)
                        .max()
                        .orElseThrow());
        assertThat(Load.share(load.calls, Call::refused)).isGreaterThan(0.3);
        assertThat(load.goodput() / 64).isGreaterThan(0.9);
        assertThat(cluster.workers)
                .filteredOn(worker -> worker.streams != null)
                .allMatch(worker -> worker.streams.transfers().bytesRead() > 0);
    }

    @ParameterizedTest
    @CsvSource({"2, 1, 3", "2, 1, 10", "3, 4, 3"})
    @Tag("slow")
    void underSustainedLoadNoClientTimesOutAndPrefillStaysUseful(int routers, int workers, double multiple) {
        for (long seed = 0; seed < 3; seed++) {
            Cluster cluster = cluster(seed, routers, workers);
            Load load = new Load(cluster, Tenant.DEFAULT).sustain(multiple * workers, RUN);
            finish(cluster, RUN);

            assertServedOrRefusedOnArrival(load.calls);
            assertThat(load.goodput() / workers).as("seed " + seed).isGreaterThan(0.95);
        }
    }

    @ParameterizedTest
    @CsvSource({"2, 1", "4, 8"})
    @Tag("slow")
    void aBurstThatReachesAllRoutersAtOnceIsNotAdmittedTwice(int routers, int workers) {
        for (long seed = 0; seed < 5; seed++) {
            Cluster cluster = cluster(seed, routers, workers);
            Load load = new Load(cluster, Tenant.DEFAULT).burst(30 * workers);
            cluster.settle();

            assertServedOrRefusedOnArrival(load.calls);
            assertThat(Load.share(load.calls, Call::served)).isGreaterThan(0.18);
        }
    }

    @Test
    @Tag("slow")
    void aQuietRouterGetsItsTurnBesideAFloodedOne() {
        Cluster cluster = cluster(1, 2, 2);
        Load flood = new Load(cluster, Tenant.DEFAULT)
                .through(cluster.routers.getFirst())
                .sustain(6, RUN);
        Load quiet = new Load(cluster, Tenant.DEFAULT)
                .through(cluster.routers.getLast())
                .sustain(1, RUN);
        finish(cluster, RUN);

        assertServedOrRefusedOnArrival(cluster.calls.values());
        assertThat(Load.share(quiet.calls, Call::served)).isGreaterThan(0.7 * Load.share(flood.calls, Call::served));
    }

    @Test
    @Tag("slow")
    void aFloodThroughAllRoutersLeavesAModestTenantServed() {
        List<Call> modest = new ArrayList<>();
        for (long seed = 0; seed < 4; seed++) {
            Cluster cluster = cluster(seed, 2, 4);
            Load flood = new Load(cluster, new Tenant("flood", 1, 0)).sustain(20, RUN);
            Load beside = new Load(cluster, new Tenant("modest", 1, 0)).sustain(0.8, RUN);
            finish(cluster, RUN);

            assertThat(flood.calls).noneMatch(call -> call.timedOut);
            modest.addAll(beside.calls);
        }

        assertThat(Load.share(modest, Call::served)).isGreaterThan(0.95);
    }

    @Test
    void theyShareDecodesRoomToo() {
        WorkerSpec decode = WorkerSpec.incident();
        decode.runningRequests = 2;
        decode.secondsPerStep = 6;
        Cluster cluster = cluster(1, 2, 2, decode);
        Load load = new Load(cluster, Tenant.DEFAULT).sustain(4, RUN);
        finish(cluster, RUN);

        assertThat(load.calls).noneMatch(call -> call.timedOut);
        assertThat(Load.share(load.calls, call -> call.outcome.cause().equals("deadline_missed")))
                .isLessThan(0.02);
        assertThat(load.calls).filteredOn(Call::served).hasSizeGreaterThan(35);
    }

    @Test
    void anIdleRouterSeesTheBacklogAndADeadRoutersClaimsEnd() {
        Cluster cluster = cluster(1, 2, 1);
        new Load(cluster, Tenant.DEFAULT).through(cluster.routers.getLast()).sustain(10, Duration.ofSeconds(20));
        cluster.world.runFor(Duration.ofSeconds(20));
        assertThat(cluster.dispatcher.backlogSeconds())
                .isGreaterThan(30)
                .isCloseTo(cluster.routers.getLast().backlogSeconds(), Percentage.withPercentage(5));

        cluster.routerHosts.getLast().kill();
        cluster.world.runFor(Duration.ofSeconds(5));
        Call call = cluster.send(cluster.prompt(3_350), 2);
        cluster.world.runFor(Duration.ofSeconds(2));

        assertThat(call.served()).isTrue();
        assertThat(cluster.dispatcher.backlogSeconds()).isZero();
    }
}
