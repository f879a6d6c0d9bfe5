package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.function.LongFunction;
import java.util.stream.LongStream;
import org.assertj.core.data.Percentage;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The incident at full scale, and sustained load of its kind. */
class IncidentTest {
    private static final Duration RUN = Duration.ofMinutes(4);

    private static Cluster cluster(long seed, Policy.Mode mode, int maxQueued) {
        var cluster = new Cluster(seed, new Policy(mode, Load.PATIENCE, maxQueued, 256, false));
        cluster.add(LoadReport.Role.PREFILL, WorkerSpec.incident());
        cluster.add(LoadReport.Role.DECODE, WorkerSpec.incident());
        return cluster;
    }

    private static Load burst(long seed, Policy.Mode mode, int maxQueued) {
        Cluster cluster = cluster(seed, mode, maxQueued);
        Load load = new Load(cluster, Tenant.DEFAULT).burst(20);
        cluster.settle();
        return load;
    }

    private static Load sustained(long seed, Policy.Mode mode, double multiple) {
        Cluster cluster = cluster(seed, mode, 1024);
        Load load = new Load(cluster, Tenant.DEFAULT).sustain(multiple, RUN);
        finish(cluster);
        return load;
    }

    private static void finish(Cluster cluster) {
        cluster.world.runFor(RUN);
        cluster.settle();
    }

    private static List<Call> pooled(int seeds, LongFunction<Load> run) {
        return LongStream.range(0, seeds)
                .mapToObj(run)
                .flatMap(load -> load.calls.stream())
                .toList();
    }

    @Test
    void aCapOf32QueuedRequestsDoesNotPreventIt() {
        List<Call> calls = burst(1, Policy.Mode.OFF, 32).calls;

        assertThat(calls).noneMatch(Call::refused);
        assertThat(Load.share(calls, call -> call.timedOut)).isGreaterThan(0.3);
    }

    @Test
    void withoutAdmissionMostWorkIsWasted() {
        assertThat(sustained(1, Policy.Mode.OFF, 3).goodput()).isLessThan(0.5);
    }

    @Test
    void theBurstIsServedInTimeOrRefusedOnArrival() {
        List<Call> calls = pooled(10, seed -> burst(seed, Policy.Mode.ENFORCE, 1024));

        assertThat(Load.share(calls, Call::served)).isGreaterThan(0.35);
        assertThat(calls).filteredOn(call -> !call.served()).isNotEmpty().allSatisfy(call -> {
            assertThat(call.failure().cause()).isEqualTo(EndReason.Cause.OVERLOADED);
            assertThat(call.failure().retryAfter()).isBetween(Duration.ofSeconds(5), Duration.ofSeconds(60));
            assertThat(call.outcome.total()).isZero();
        });
        assertThat(calls)
                .filteredOn(Call::refused)
                .extracting(call -> call.failure().retryAfter())
                .doesNotHaveDuplicates();
    }

    @Test
    void predictionsAreWithinAFewPercent() {
        assertThat(burst(1, Policy.Mode.ENFORCE, 1024).calls)
                .filteredOn(Call::served)
                .allSatisfy(call -> assertThat(call.outcome.predicted().toMillis() / 1e3)
                        .isCloseTo(call.firstTokenSeconds(), Percentage.withPercentage(3)));
    }

    @Test
    void observingRefusesNothingAndMarksThoseThatWouldBeLate() {
        List<Call> calls = burst(1, Policy.Mode.OBSERVE, 1024).calls;

        assertThat(calls).noneMatch(Call::refused);
        assertThat(calls).filteredOn(call -> call.timedOut).isNotEmpty().allMatch(call -> call.outcome.wouldRefuse());
        assertThat(calls.getFirst().outcome.wouldRefuse()).isFalse();
    }

    @ParameterizedTest
    @CsvSource({"1, 0.7", "3, 0.95", "10, 0.95"})
    @Tag("slow")
    void underSustainedLoadNoClientTimesOutAndPrefillStaysUseful(double multiple, double goodput) {
        for (long seed = 0; seed < 3; seed++) {
            Load load = sustained(seed, Policy.Mode.ENFORCE, multiple);

            assertThat(load.calls).allMatch(call -> call.served() || call.outcome.stage() == Outcome.Stage.ARRIVAL);
            assertThat(load.goodput()).as("seed " + seed).isGreaterThan(goodput);
        }
    }

    @Test
    @Tag("slow")
    void atHalfCapacityNearlyAllAreServed() {
        List<Call> calls = pooled(10, seed -> sustained(seed, Policy.Mode.ENFORCE, 0.5));

        assertThat(Load.share(calls, Call::served)).isGreaterThanOrEqualTo(0.98);
    }

    @Test
    @Tag("slow")
    void longPromptsGetInAboutAsOftenAsShortOnes() {
        List<Call> bySize = pooled(8, seed -> sustained(seed, Policy.Mode.ENFORCE, 3)).stream()
                .sorted(Comparator.comparingInt(call -> call.outcome.promptTokens()))
                .toList();
        int quarter = bySize.size() / 4;

        assertThat(Load.share(bySize.reversed().subList(0, quarter), Call::served))
                .isGreaterThan(0.75 * Load.share(bySize.subList(0, quarter), Call::served));
    }

    @Test
    @Tag("slow")
    void aFloodLeavesAModestTenantServed() {
        List<Call> modest = new ArrayList<>();
        List<String> floodEndings = new ArrayList<>();
        // The share that is missed varies by a third between sets of eight seeds.
        for (long seed = 0; seed < 24; seed++) {
            Cluster cluster = cluster(seed, Policy.Mode.ENFORCE, 1024);
            Load flooding = new Load(cluster, new Tenant("flood", 1, 0)).sustain(10, RUN);
            Load beside = new Load(cluster, new Tenant("modest", 1, 0)).sustain(0.2, RUN);
            finish(cluster);
            assertThat(flooding.calls).noneMatch(call -> call.timedOut);
            flooding.calls.forEach(call -> floodEndings.add(call.outcome.cause()));
            modest.addAll(beside.calls);
        }

        assertThat(Load.share(modest, Call::served)).isGreaterThanOrEqualTo(0.98);
        assertThat(Collections.frequency(floodEndings, "deadline_missed") / (double) floodEndings.size())
                .isLessThan(0.01);
    }

    @Test
    void floodingTenantsShareTokensByWeight() {
        Cluster cluster = cluster(1, Policy.Mode.ENFORCE, 1024);
        Load heavy = new Load(cluster, new Tenant("heavy", 3, 0)).sustain(5, RUN);
        Load light = new Load(cluster, new Tenant("light", 1, 0)).sustain(5, RUN);
        finish(cluster);

        assertThat(heavy.servedTokens() / light.servedTokens()).isBetween(2.3, 3.7);
    }

    @Test
    void aHigherPriorityTakesMoreThanAnEqualShare() {
        Cluster cluster = cluster(1, Policy.Mode.ENFORCE, 1024);
        Load batch = new Load(cluster, new Tenant("batch", 1, 0)).sustain(5, RUN);
        Load urgent = new Load(cluster, new Tenant("urgent", 1, 1)).sustain(2, RUN);
        finish(cluster);

        assertThat(urgent.servedTokens()).isGreaterThan(5 * batch.servedTokens());
        assertThat(batch.calls).noneMatch(call -> call.timedOut);
    }

    @ParameterizedTest
    @ValueSource(doubles = {0.1, 10})
    void aRateThatStartsTenTimesOffConverges(double factor) {
        var cluster = new Cluster(1, new Policy(Policy.Mode.ENFORCE, Duration.ofSeconds(20), 1024, 256, false));
        WorkerSpec spec = WorkerSpec.incident();
        spec.initialRateFactor = factor;
        SimWorker prefill = cluster.add(LoadReport.Role.PREFILL, spec);
        cluster.add(LoadReport.Role.DECODE, spec);
        assertThat(rate(prefill)).isCloseTo(factor * 3_350, Percentage.withPercentage(5));

        Load load = new Load(cluster, Tenant.DEFAULT).burst(20).sustain(3, RUN);
        finish(cluster);

        assertThat(rate(prefill)).isCloseTo(3_350, Percentage.withPercentage(5));
        assertThat(load.goodput()).isGreaterThan(0.85);
        assertThat(load.calls).filteredOn(Call::served).allMatch(call -> call.firstTokenSeconds() < 20);
    }

    private static double rate(SimWorker worker) {
        return 20_000 / worker.engine.cost().prefillSeconds(0, 20_000);
    }

    @Test
    void whenPrefillSlowsDownThoseWhoWouldBeLateAreToldEarly() {
        Cluster cluster = cluster(1, Policy.Mode.ENFORCE, 1024);
        Load load = new Load(cluster, Tenant.DEFAULT).burst(20);
        cluster.workers.getFirst().slowdown = 3;
        cluster.settle();

        assertThat(load.calls).noneMatch(call -> call.timedOut);
        assertThat(load.calls)
                .filteredOn(call -> call.outcome.cause().equals("deadline_missed"))
                .hasSizeGreaterThan(3)
                .allMatch(call -> call.outcome.computedTokens() == 0
                        || call.outcome.total().toSeconds() < 60)
                .anyMatch(call -> call.outcome.total().toSeconds() < 15);
    }
}
