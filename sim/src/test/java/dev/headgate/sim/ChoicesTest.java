package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A request with several choices or prompts is one request. A step takes 10 ms, and prefill does 1,000 tokens a second. */
class ChoicesTest {
    private final WorkerSpec spec = new WorkerSpec();
    private Cluster cluster;
    private SimWorker prefill;
    private SimWorker decode;

    private void start(Duration deadline, int maxQueued, int maxRunning) {
        spec.pages = 4096;
        spec.runningRequests = maxRunning;
        cluster = new Cluster(1, new Policy(Policy.Mode.ENFORCE, deadline, maxQueued, maxRunning, false));
        prefill = cluster.add(LoadReport.Role.PREFILL, spec);
        decode = cluster.add(LoadReport.Role.DECODE, spec);
    }

    private List<int[]> prompts(int count, int tokens) {
        return Stream.generate(() -> cluster.prompt(tokens)).limit(count).toList();
    }

    private Call send(List<int[]> prompts, int choicesPerPrompt, int maxTokens, Tenant tenant) {
        return cluster.send(
                cluster.dispatcher,
                prompts,
                choicesPerPrompt,
                maxTokens,
                new RequestContext(tenant, null, null, Duration.ZERO));
    }

    private Call send(int prompts, int choicesPerPrompt, int maxTokens) {
        return send(prompts(prompts, 100), choicesPerPrompt, maxTokens, Tenant.DEFAULT);
    }

    @ParameterizedTest
    @CsvSource({"1, 4", "4, 1"})
    void choicesThatMustRunOneAfterAnotherOutlastTheDeadline(int prompts, int choicesPerPrompt) {
        start(Duration.ofSeconds(2), 1024, 1);
        Call call = send(prompts, choicesPerPrompt, 150);
        cluster.settle();

        assertThat(call.served()).isTrue();
        assertThat(call.outcome.total()).isGreaterThan(Duration.ofSeconds(6));
        assertThat(cluster.recorder.explain(call.request.id()).orElseThrow().cause())
                .isEqualTo(Diagnosis.DECODE_KV_EXHAUSTED);
    }

    @Test
    void aRequestTakesOnePlaceInTheQueue() {
        start(null, 2, 4);
        List<Call> calls = Stream.generate(() -> send(1, 8, 20)).limit(4).toList();
        cluster.settle();

        assertThat(calls)
                .extracting(call -> call.outcome.cause())
                .containsExactly("length", "length", "length", "queue_full");
    }

    @Test
    void queuedChoicesHaveABoundOfTheirOwnThatSparesOtherTenants() {
        start(Duration.ofHours(1), 1024, 32);
        List<Call> calls = Stream.generate(() -> send(prompts(1, 40), 256, 1, Tenant.DEFAULT))
                .limit(20)
                .toList();
        Call urgent = send(prompts(1, 40), 2, 1, new Tenant("urgent", 1, 10));
        Call other = send(prompts(1, 40), 2, 1, new Tenant("other", 1, 0));
        cluster.world.runFor(Duration.ofMillis(1));
        calls.forEach(Call::hangUp);
        cluster.settle();

        assertThat(calls)
                .filteredOn(Call::refused)
                .hasSize(4)
                .allMatch(call -> call.failure().message().contains("choices are waiting"));
        assertThat(List.of(urgent, other)).allMatch(Call::served);
    }

    @Test
    void aDrainWaitsForEveryPromptOfAList() {
        start(null, 1024, 2);
        Call call = send(16, 1, 50);
        cluster.world.runFor(Duration.ofMillis(300));
        var drained = cluster.dispatcher.drain(Duration.ofSeconds(40)).toCompletableFuture();
        cluster.world.runFor(Duration.ofSeconds(1));
        assertThat(drained).isNotDone();
        cluster.settle();

        assertThat(call.served()).isTrue();
        assertThat(drained).isDone();
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 3})
    void aTenantsLimitBoundsItsRunningChoices(int limit) {
        start(Duration.ofSeconds(2), 1024, 32);
        Call greedy = send(prompts(1, 100), 64, 300, new Tenant("greedy", 1, 0, "greedy", limit));
        cluster.world.runFor(Duration.ofSeconds(1));
        assertThat(decode.engine.load().runningRequests()).isEqualTo(limit);
        Call other = send(1, 1, 10);
        cluster.world.runUntil("the last choice ends", Duration.ofMinutes(5), () -> {
            assertThat(decode.engine.load().runningRequests()).isLessThanOrEqualTo(limit + (other.served() ? 0 : 1));
            return greedy.served();
        });
        cluster.settle();

        assertThat(other.served()).isTrue();
        assertThat(other.firstTokenSeconds()).isLessThan(0.3);
    }

    @Test
    void aTenantsNextRequestDoesNotWaitForTheChoicesThatItsLimitHoldsBack() {
        start(Duration.ofSeconds(2), 1024, 32);
        var tenant = new Tenant("two", 1, 0, "two", 2);
        send(prompts(1, 100), 8, 500, tenant);
        cluster.world.runFor(Duration.ofSeconds(1));
        Call next = send(prompts(1, 100), 1, 10, tenant);
        cluster.settle();

        assertThat(next.served()).isTrue();
    }

    @Test
    void anUnlimitedTenantsChoicesTakeTurnsWithAnotherTenant() {
        start(Duration.ofSeconds(2), 1024, 8);
        Call many = send(1, 256, 50);
        cluster.world.runFor(Duration.ofSeconds(1));
        Call other = send(prompts(1, 100), 1, 10, new Tenant("other", 1, 0));
        cluster.settle();

        assertThat(List.of(many, other)).allMatch(Call::served);
        assertThat(many.outcome.total()).isGreaterThan(Duration.ofSeconds(10));
    }

    private List<int[]> shortPromptThenLongOnes() {
        return Stream.concat(prompts(1, 1).stream(), prompts(40, 500).stream()).toList();
    }

    @Test
    void aListIsForecastOnAllItsWork() {
        start(Duration.ofSeconds(10), 1024, 32);
        Call list = send(shortPromptThenLongOnes(), 1, 2, Tenant.DEFAULT);
        Call late = send(1, 1, 2);
        cluster.world.runFor(Duration.ofMillis(150));

        assertThat(cluster.dispatcher.backlogSeconds()).isBetween(20.0, 30.0);
        assertThat(cluster.dispatcher.monitor().snapshot().backlogTokens()).isBetween(19_500L, 20_000L);
        cluster.settle();
        assertThat(list.served()).isTrue();
        assertThat(late.failure().cause()).isEqualTo(EndReason.Cause.OVERLOADED);
    }

    @Test
    void aListIsJudgedOnAllItsWorkWhereItCompetes() {
        start(Duration.ofSeconds(10), 1024, 32);
        send(prompts(1, 1_000), 1, 2, Tenant.DEFAULT);
        Call list = send(shortPromptThenLongOnes(), 1, 2, Tenant.DEFAULT);
        Call small = send(4, 1, 2);
        cluster.settle();

        assertThat(list.outcome.stage()).isEqualTo(Outcome.Stage.ARRIVAL);
        assertThat(list.failure().message()).contains("Its own prompts need 2");
        assertThat(list.failure().retryAfter()).isLessThan(Duration.ofSeconds(3));
        assertThat(small.served()).isTrue();
    }

    @ParameterizedTest
    @CsvSource({"2, 1024, OVERLOADED", "3600, 2, QUEUE_FULL"})
    void aShortFirstPromptDoesNotCarryItsListPastTheQueue(int deadline, int maxQueued, EndReason.Cause cause) {
        spec.localPrefillTokens = 20;
        start(Duration.ofSeconds(deadline), maxQueued, 32);
        var patient = new RequestContext(Tenant.DEFAULT, Duration.ofHours(1), null, Duration.ZERO);
        prompts(3, 3_000).forEach(prompt -> cluster.send(prompt, 2, patient));
        Call list = send(shortPromptThenLongOnes(), 1, 2, Tenant.DEFAULT);
        Call many = send(prompts(1, 1), 256, 2, Tenant.DEFAULT);
        Call alone = send(prompts(1, 1), 1, 2, Tenant.DEFAULT);
        cluster.settle();

        assertThat(List.of(list, many)).allMatch(call -> call.failure().cause() == cause);
        assertThat(alone.served()).isTrue();
    }

    @Test
    void aRefusedListLeavesNoBacklog() {
        start(Duration.ofMillis(50), 1024, 32);
        send(prompts(2, 2_000), 1, 2, Tenant.DEFAULT);
        cluster.settle();
        cluster.world.runFor(Duration.ofSeconds(1));
        Call refused = send(prompts(100, 2_000), 1, 2, Tenant.DEFAULT);
        cluster.settle();

        assertThat(refused.outcome.stage()).isEqualTo(Outcome.Stage.ARRIVAL);
        assertThat(cluster.dispatcher.backlogSeconds()).isZero();
    }

    @Test
    void aPrefixThatAListsPromptsShareIsForecastOnce() {
        start(Duration.ofSeconds(15), 1024, 32);
        int[] examples = cluster.prompt(2_000);
        List<int[]> fewShot = prompts(64, 40).stream()
                .map(question -> IntStream.concat(IntStream.of(examples), IntStream.of(question))
                        .toArray())
                .toList();
        send(1, 1, 2);
        Call list = send(fewShot, 1, 2, Tenant.DEFAULT);
        Call after = send(1, 1, 2);
        cluster.settle();

        assertThat(List.of(list, after)).allMatch(Call::served);
        assertThat(after.outcome.predicted().toMillis() / 1e3)
                .isBetween(0.8 * after.firstTokenSeconds(), 1.25 * after.firstTokenSeconds());
    }

    @Test
    void aPromptIsComputedAndCountedOnce() {
        start(null, 1024, 32);
        Call call = send(prompts(2, 801), 3, 5, Tenant.DEFAULT);
        cluster.settle();

        assertThat(prefill.engine.totals().prefilledTokens()).isBetween(1_602L, 1_606L);
        assertThat(call.outcome)
                .extracting(Outcome::promptTokens, Outcome::cachedTokens, Outcome::outputTokens, Outcome::attempts)
                .containsExactly(1_602, 0, 30, 1);
    }

    @Test
    void everyChoiceMovesWhenItsWorkerDies() {
        start(null, 1024, 4);
        Call call = send(2, 4, 100);
        cluster.world.runFor(Duration.ofMillis(700));
        cluster.add(LoadReport.Role.DECODE, spec);
        decode.host.kill();
        cluster.settle();

        assertThat(call.served()).isTrue();
        assertThat(call.outcome.attempts()).isEqualTo(5);
        assertThat(cluster.recorder.explain(call.request.id()).orElseThrow().cause())
                .isEqualTo(Diagnosis.WORKER_DOWN);
    }
}
