package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.engine.disk.DiskStore;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The cache's tiers through the whole cluster, with pages of 8 tokens and a tail. Settling checks the tokens. */
class TiersTest {
    private final WorkerSpec spec = new WorkerSpec();

    @AutoClose
    private final Cluster cluster = new Cluster(1, 100);

    private final int[] prompt = cluster.prompt(103);
    private SimWorker prefill;
    private SimWorker decode;

    TiersTest() {
        spec.pages = 20;
        spec.runningRequests = 2;
        spec.hostPages = 200;
    }

    private void start() {
        prefill = cluster.add(LoadReport.Role.PREFILL, spec);
        decode = cluster.add(LoadReport.Role.DECODE, spec);
    }

    private void restart() {
        for (SimWorker worker : List.of(prefill, decode)) {
            worker.host.kill();
            cluster.restart(worker, spec);
        }
        prefill = cluster.workers.get(0);
        decode = cluster.workers.get(1);
        cluster.world.runFor(Duration.ofSeconds(1));
    }

    private void evict() {
        IntStream.range(0, 3).forEach(_ -> cluster.serve(cluster.prompt(150), 1));
    }

    private void persist() {
        for (SimWorker worker : cluster.workers) {
            CompletableFuture<Long> done = worker.engine.cache().persist().toCompletableFuture();
            cluster.world.runUntil("the cache is written", Duration.ofSeconds(5), done::isDone);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anEvictedPrefixReturnsFromTheHostAndDecodeReadsOnlyWhatItLacks(boolean writeBack) {
        spec.writeBack = writeBack;
        start();
        cluster.serve(prompt, 5);
        evict();
        long computed = prefill.engine.totals().prefilledTokens();
        long read = decode.streams.transfers().bytesRead();

        assertThat(cluster.serve(prompt, 5).cachedTokens).isEqualTo(96);

        assertThat(prefill.tier(Tier.HOST).loadedTokens()).isEqualTo(96);
        assertThat(prefill.engine.totals().prefilledTokens() - computed).isEqualTo(7);
        assertThat(decode.streams.transfers().bytesRead() - read)
                .isEqualTo(decode.pool.blockBytes(Block.Kind.PAGE) + decode.pool.blockBytes(Block.Kind.TAIL));
    }

    @Test
    void withoutAHostTierAnEvictedPrefixIsComputedAgain() {
        spec.hostPages = 0;
        start();
        cluster.serve(prompt, 5);
        evict();

        assertThat(cluster.serve(prompt, 5).cachedTokens).isZero();
    }

    @Test
    void writeBackCopiesNoPageThatIsFarFromEviction() {
        spec.writeBack = true;
        start();
        cluster.serve(prompt, 1);

        assertThat(prefill.tier(Tier.HOST).usedBytes())
                .as("the tail's cell")
                .isEqualTo(prefill.pool.blockBytes(Block.Kind.PAGE));
    }

    @Test
    void writeThroughSurvivesAKill() {
        spec.diskBytes = 1_000_000;
        start();
        cluster.serve(prompt, 1);
        restart();

        assertThat(cluster.serve(prompt, 5).cachedTokens).isEqualTo(96);
        assertThat(prefill.tier(Tier.DISK).loadedTokens()).isEqualTo(96);
        assertThat(decode.tier(Tier.DISK).loadedTokens())
                .as("the same files, read twice")
                .isZero();
    }

    @ParameterizedTest
    @CsvSource({"false, 200", "true, 200", "false, 2", "true, 2"})
    void aCleanStopCompletesTheDiskThroughAHostTierOfAnySize(boolean writeBack, int hostPages) {
        spec.diskBytes = 1_000_000;
        spec.writeBack = writeBack;
        spec.hostPages = hostPages;
        start();
        cluster.serve(prompt, 1);
        persist();
        restart();

        assertThat(cluster.serve(prompt, 5).cachedTokens).isEqualTo(96);
    }

    @ParameterizedTest
    @CsvSource({"false, 20", "true, 20", "false, 200", "true, 200"})
    void aCleanStopLeavesTheNewestOnADiskThatIsSmallerThanMemory(boolean writeBack, int pages) {
        spec.diskBytes = DiskStore.leastCapacity() + 50 * DiskStore.charge(1);
        spec.writeBack = writeBack;
        spec.pages = pages;
        spec.runningRequests = 8;
        List<int[]> prompts =
                Stream.generate(() -> cluster.prompt(103)).limit(12).toList();
        start();
        prompts.forEach(each -> cluster.serve(each, 1));
        persist();
        restart();

        assertThat(prompts.reversed().subList(0, 3))
                .map(each -> cluster.serve(each, 1).cachedTokens)
                .containsOnly(96);
    }

    @Test
    void aDecodeWorkerThatCannotBeReadIsGivenUpWithAWarning() {
        start();
        for (int conversation = 0; conversation < 4; conversation++) {
            int[] question = cluster.prompt(10);
            cluster.transport.unreachable = decode.url;
            Call first = cluster.serve(question, 30);
            int[] next = IntStream.concat(
                            IntStream.of(question), first.tokens.stream().mapToInt(id -> id))
                    .toArray();

            assertThat(cluster.serve(next, 1).cachedTokens).isEqualTo(8);
        }

        assertThat(prefill.warnings).singleElement().asString().contains(decode.url + " holds cannot be read");
    }

    @Test
    void otherWeightsFindNothingOnTheDisk() {
        spec.diskBytes = 1_000_000;
        start();
        cluster.serve(prompt, 1);
        spec.weights = "retrained";
        restart();

        assertThat(cluster.serve(prompt, 5).cachedTokens).isZero();
    }

    @Test
    void damagedFilesAreComputedAgainAndReplaced() throws IOException {
        spec.diskBytes = 1_000_000;
        start();
        cluster.serve(prompt, 1);
        for (Path file : cluster.disk.files()) {
            Files.writeString(file, "torn");
        }
        restart();
        assertThat(cluster.serve(prompt, 1).cachedTokens).isZero();
        persist();
        restart();

        assertThat(cluster.serve(prompt, 5).cachedTokens).isEqualTo(96);
    }

    @Test
    void aDamagedHostCopyIsReplacedFromTheDisk() {
        spec.diskBytes = 1_000_000;
        start();
        cluster.serve(prompt, 1);
        evict();
        prefill.hostCache.fill((byte) 1);

        assertThat(cluster.serve(prompt, 5).cachedTokens).isEqualTo(96);
        assertThat(prefill.engine.totals().damagedPages()).isEqualTo(13);
        assertThat(prefill.tier(Tier.DISK).loadedTokens()).isEqualTo(96);
    }

    @Test
    void blocksThatAnotherWorkerEvictsDuringALoadAreComputed() throws IOException {
        spec.diskBytes = 1_000_000;
        start();
        cluster.serve(prompt, 1);
        restart();
        cluster.faults.latency = Duration.ofMillis(40);
        Call call = cluster.send(prompt, 5);
        cluster.world.runUntil(
                "a load begins",
                Duration.ofSeconds(1),
                () -> prefill.engine.load().pagesInUse() > 0);
        for (Path file : cluster.disk.files()) {
            Files.delete(file);
        }
        cluster.settle();

        assertThat(call.served()).isTrue();
        assertThat(call.cachedTokens).isZero();
        assertThat(prefill.engine.totals().damagedPages()).isPositive();
    }

    @Test
    void aStalledDiskIsGivenUpThenSkippedThenTriedAgain() {
        spec.diskBytes = 1_000_000;
        List<int[]> prompts =
                Stream.generate(() -> cluster.prompt(103)).limit(4).toList();
        start();
        prompts.forEach(each -> cluster.serve(each, 1));
        restart();
        cluster.faults.stalledDisk = 1;

        List<Call> calls =
                prompts.stream().limit(3).map(each -> cluster.serve(each, 5)).toList();
        cluster.faults.heal();
        cluster.world.runFor(Duration.ofMinutes(5));

        assertThat(calls).allMatch(call -> call.cachedTokens == 0);
        assertThat(calls)
                .as("each worker waits once")
                .map(call -> Math.round(call.firstTokenSeconds()))
                .containsExactly(2L, 2L, 0L);
        assertThat(cluster.serve(prompts.getLast(), 5).cachedTokens).isEqualTo(96);
    }

    @Test
    void aQueuedRequestsPrefixMovesFromDiskToHostMeanwhile() {
        spec.diskBytes = 1_000_000;
        spec.runningRequests = 1;
        start();
        cluster.serve(prompt, 1);
        restart();
        cluster.send(cluster.prompt(20), 100);
        Call queued = cluster.send(prompt, 5);
        cluster.world.runFor(Duration.ofMillis(500));

        assertThat(cluster.dispatcher.queuedRequests()).isOne();
        assertThat(prefill.tier(Tier.DISK).loadedTokens()).isEqualTo(96);
        cluster.settle();
        assertThat(queued.cachedTokens).isEqualTo(96);
        assertThat(prefill.tier(Tier.HOST).loadedTokens()).isEqualTo(96);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void preemptedSequencesParkInTheHostTier(boolean writeBack) {
        spec.writeBack = writeBack;
        spec.runningRequests = 4;
        spec.localPrefillTokens = 1;
        start();
        IntStream.range(0, 4).forEach(_ -> cluster.send(cluster.prompt(21), 90));
        cluster.settle();

        long preemptions = decode.engine.totals().preemptions();
        assertThat(preemptions).isPositive();
        assertThat(decode.tier(Tier.HOST).loadedTokens()).isPositive();
        assertThat(decode.engine.totals().prefilledTokens()).isLessThanOrEqualTo(preemptions * spec.pageTokens);
        assertThat(prefill.engine.totals().prefilledTokens()).isLessThanOrEqualTo(4 * 21 + preemptions * 24);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theNextTurnReusesWhatDecodeGenerated(boolean evicted) {
        spec.hostPages = evicted ? 200 : 0;
        start();
        int[] question = cluster.prompt(30);
        Call first = cluster.serve(question, 60);
        if (evicted) {
            evict();
        }
        int[] next = Stream.of(
                        IntStream.of(question),
                        first.tokens.stream().mapToInt(id -> id),
                        IntStream.of(cluster.prompt(40)))
                .flatMapToInt(ids -> ids)
                .toArray();

        assertThat(cluster.serve(next, 5).cachedTokens).isEqualTo(88);
        assertThat(prefill.tier(Tier.PEER).loadedTokens()).isEqualTo(88 - 24);
        assertThat(decode.engine.totals().prefilledTokens()).isZero();
    }

    @ParameterizedTest
    @CsvSource({"DEVICE, 96, 0", "HOST, 0, 96", "DISK, 0, 0"})
    void aFlushEmptiesTheTiersDownToTheOneNamed(Tier deepest, int fromHost, int fromDisk) {
        spec.diskBytes = 1_000_000;
        start();
        cluster.serve(prompt, 1);

        CompletableFuture<Map<URI, Optional<String>>> answers = cluster.directory.flush(deepest);
        cluster.world.runUntil("both answer", Duration.ofSeconds(1), answers::isDone);

        assertThat(answers.join().values()).containsExactly(Optional.empty(), Optional.empty());
        assertThat(cluster.serve(prompt, 5).cachedTokens).isEqualTo(fromHost + fromDisk);
        assertThat(prefill.tier(Tier.HOST).loadedTokens()).isEqualTo(fromHost);
        assertThat(prefill.tier(Tier.DISK).loadedTokens()).isEqualTo(fromDisk);
    }

    @Test
    void aFullDiskCostsOneWarningAndOnlyWhatItWouldHaveKept() throws IOException {
        spec.diskBytes = 1_000_000;
        start();
        cluster.disk.fill();
        cluster.serve(prompt, 1);
        persist();

        assertThat(prefill.warnings).singleElement().asString().contains("/cache cannot be written");
        assertThat(prefill.tier(Tier.DISK).droppedBlocks()).isPositive();
        restart();
        assertThat(cluster.serve(prompt, 5).cachedTokens).isZero();
        evict();
        assertThat(cluster.serve(prompt, 5).cachedTokens).as("from the host").isEqualTo(96);
    }

    @Test
    void tenantsShareOnlyWithinTheirGroup() {
        spec.diskBytes = 1_000_000;
        start();

        assertThat(Stream.of(
                        new Tenant("a", 1, 0),
                        new Tenant("b", 1, 0),
                        new Tenant("c", 1, 0, "a", Tenant.UNLIMITED),
                        Tenant.DEFAULT))
                .map(tenant -> {
                    Call call = cluster.send(prompt, 5, new RequestContext(tenant, null, null, Duration.ZERO));
                    cluster.settle();
                    return call.cachedTokens;
                })
                .containsExactly(0, 0, 96, 0);
    }
}
