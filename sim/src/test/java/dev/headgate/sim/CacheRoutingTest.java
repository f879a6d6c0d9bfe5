package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.CacheChanges;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import dev.headgate.router.workers.Fleet;
import dev.headgate.router.workers.Worker;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Placement and admission, as the router learns what the workers hold. A cold prompt of 4,000 tokens takes 5 s. */
class CacheRoutingTest {
    private static final int PROMPT_TOKENS = 4_001;

    private final WorkerSpec spec = new WorkerSpec();
    private final WorkerSpec decodeSpec = new WorkerSpec();
    private Cluster cluster;
    private List<SimWorker> prefills;

    CacheRoutingTest() {
        spec.pages = 1_000;
        spec.hostPages = 10_000;
        decodeSpec.pages = 4_000;
    }

    private void start(boolean roundRobin) {
        cluster = new Cluster(1, new Policy(Policy.Mode.ENFORCE, null, 100, 256, roundRobin));
        prefills = List.of(cluster.add(LoadReport.Role.PREFILL, spec), cluster.add(LoadReport.Role.PREFILL, spec));
        cluster.add(LoadReport.Role.DECODE, decodeSpec);
    }

    private List<Long> computed() {
        return prefills.stream()
                .map(worker -> worker.engine.totals().prefilledTokens())
                .toList();
    }

    private Call sendWithin(int[] prompt, Duration deadline) {
        return cluster.send(prompt, 1, new RequestContext(Tenant.DEFAULT, deadline, null, Duration.ZERO));
    }

    @ParameterizedTest
    @CsvSource({"false, 4000", "true, 0"})
    void conversationsSpreadOverTheWorkersAndReturnToTheirs(boolean roundRobin, int cachedTokens) {
        start(roundRobin);
        List<int[]> prompts =
                Stream.generate(() -> cluster.prompt(PROMPT_TOKENS)).limit(5).toList();
        prompts.forEach(prompt -> cluster.serve(prompt, 1));
        assertThat(computed()).containsExactly(3L * PROMPT_TOKENS, 2L * PROMPT_TOKENS);

        assertThat(prompts).map(prompt -> cluster.serve(prompt, 1).cachedTokens).containsOnly(cachedTokens);
        assertThat(prefills.getFirst().tier(Tier.HOST).loadedTokens() > 0).isEqualTo(!roundRobin);
    }

    @Test
    void aWorkerThatWronglyLooksSlowIsTriedAndThenGetsItsShare() {
        cluster = new Cluster(1, 100);
        var underrated = new WorkerSpec();
        underrated.pages = spec.pages;
        underrated.initialRateFactor = 0.1;
        prefills =
                List.of(cluster.add(LoadReport.Role.PREFILL, spec), cluster.add(LoadReport.Role.PREFILL, underrated));
        cluster.add(LoadReport.Role.DECODE, decodeSpec);

        IntStream.range(0, 20).forEach(_ -> cluster.serve(cluster.prompt(600), 1));

        assertThat(computed()).allMatch(tokens -> tokens >= 8 * 600);
    }

    @Test
    void aHotPrefixWaitsForItsWorkerUntilAnIdleOneWouldBeSooner() {
        start(false);
        int[] stem = cluster.prompt(401);
        cluster.serve(stem, 1);
        List<Call> burst = Stream.generate(() -> IntStream.concat(IntStream.of(stem), IntStream.of(cluster.prompt(200)))
                        .toArray())
                .limit(8)
                .map(prompt -> cluster.send(prompt, 1))
                .toList();
        cluster.settle();

        assertThat(burst).allMatch(Call::served);
        assertThat(burst.subList(0, 2)).allMatch(call -> call.cachedTokens == 400);
        assertThat(computed().getLast()).isPositive();
        assertThat(burst).filteredOn(call -> call.cachedTokens == 0).hasSizeLessThanOrEqualTo(2);
    }

    @Test
    void aDeadlineThatOnlyAHitCanMeetAdmitsTheHitAlone() {
        spec.diskBytes = 10_000_000;
        start(false);
        int[] known = cluster.prompt(PROMPT_TOKENS);
        cluster.serve(known, 1);
        for (SimWorker worker : prefills) {
            worker.host.kill();
            cluster.restart(worker, spec);
        }
        cluster.world.runFor(Duration.ofSeconds(1));
        // An idle cluster would take either as a probe.
        Stream.generate(() -> cluster.prompt(30)).limit(2).forEach(prompt -> cluster.send(prompt, 1));

        Call miss = sendWithin(cluster.prompt(PROMPT_TOKENS), Duration.ofSeconds(1));
        Call hit = sendWithin(known, Duration.ofSeconds(1));
        cluster.settle();

        assertThat(miss.failure().cause()).isEqualTo(EndReason.Cause.DEADLINE_UNREACHABLE);
        assertThat(hit.served()).isTrue();
        assertThat(hit.cachedTokens).isEqualTo(4_000);
    }

    @Test
    @Tag("slow")
    void aRouterThatComesLaterLearnsACacheOfManyMessages() {
        spec.pageTokens = 4;
        spec.pages = 1_001;
        spec.chunkTokens = 4_096;
        spec.hostPages = 3 * CacheChanges.MOST;
        decodeSpec.pageTokens = 4;
        start(false);
        SimWorker worker = prefills.getFirst();
        Fleet fleet = cluster.dispatcher.fleet();
        fleet.remove(prefills.getLast().url);
        List<int[]> prompts =
                Stream.generate(() -> cluster.prompt(PROMPT_TOKENS)).limit(40).toList();
        prompts.forEach(prompt -> cluster.serve(prompt, 1));

        fleet.remove(worker.url);
        cluster.directory.add(Cluster.listing(worker.url, worker.role));
        cluster.world.runFor(Duration.ofSeconds(1));

        Worker rejoined = List.copyOf(fleet.workers()).getLast();
        assertThat(prompts)
                .map(prompt -> new TokenChain(4, PrefixHash.EMPTY.within("default"), prompt, new int[0]))
                .map(rejoined::cachedPrefix)
                .allMatch(prefix -> prefix.tokens() == PROMPT_TOKENS - 1)
                .map(Reuse::deepest)
                .startsWith(Tier.HOST)
                .endsWith(Tier.DEVICE);
    }

    @Test
    void theNextTurnGoesToTheDecodeWorkerThatHasTheLast() {
        start(false);
        cluster.add(LoadReport.Role.DECODE, decodeSpec);
        cluster.send(cluster.prompt(50), 200);
        int[] question = cluster.prompt(50);
        Call first = cluster.serve(question, 200);
        int[] next = IntStream.concat(
                        IntStream.of(question), first.tokens.stream().mapToInt(id -> id))
                .toArray();

        assertThat(cluster.serve(next, 5).cachedTokens).isEqualTo(248);
    }
}
