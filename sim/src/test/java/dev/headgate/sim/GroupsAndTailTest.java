package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.message.LoadReport;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A cache of two page groups and a tail, through the whole cluster. {@link Cluster#settle} checks the tokens. */
class GroupsAndTailTest {
    private final WorkerSpec spec = new WorkerSpec();
    private final Cluster cluster = new Cluster(1, 100);
    private SimWorker prefill;
    private SimWorker decode;

    private void start() {
        prefill = cluster.add(LoadReport.Role.PREFILL, spec);
        decode = cluster.add(LoadReport.Role.DECODE, spec);
    }

    private long bytes(int pages) {
        CacheLayout layout = spec.pool().layout();
        return pages * layout.blockBytes(Block.Kind.PAGE) + layout.blockBytes(Block.Kind.TAIL);
    }

    @ParameterizedTest
    @CsvSource({"1, 32", "7, 3", "8, 32", "9, 1", "103, 5", "128, 32"})
    void handsOverEveryPageAndTheTail(int promptTokens, int chunkTokens) {
        spec.chunkTokens = chunkTokens;
        start();

        cluster.serve(cluster.prompt(promptTokens), 20);

        assertThat(decode.streams.transfers())
                .isEqualTo(new LoadReport.Transfers("virtual", bytes(Math.ceilDiv(promptTokens, 8)), 0, 0));
    }

    @Test
    void aRepeatedPromptResumesAtItsSavedTailAndMovesOnlyWhatDecodeLacks() {
        start();
        int[] prompt = cluster.prompt(103);
        cluster.serve(prompt, 5);

        assertThat(cluster.serve(prompt, 5).cachedTokens).isEqualTo(96);
        assertThat(prefill.engine.totals().prefilledTokens()).isEqualTo(103 + 7);
        assertThat(decode.streams.transfers().bytesRead()).isEqualTo(bytes(13) + bytes(1));
    }

    @Test
    void matchingPagesWithoutATailAreNoHitUntilOneIsSavedThere() {
        start();
        int[] shared = cluster.prompt(43);
        List<Integer> cached = new ArrayList<>();

        for (int i = 0; i < 3; i++) {
            cached.add(cluster.serve(
                            IntStream.concat(IntStream.of(shared), IntStream.of(cluster.prompt(50)))
                                    .toArray(),
                            5)
                    .cachedTokens);
        }

        assertThat(cached).containsExactly(0, 0, 40);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1000})
    void preemptedSequencesResumeWithTheSameTokens(int localPrefillTokens) {
        spec.pages = 20;
        spec.localPrefillTokens = localPrefillTokens;
        start();

        IntStream.range(0, 4).forEach(_ -> cluster.send(cluster.prompt(21), 90));
        cluster.settle();

        assertThat(cluster.calls.values()).allMatch(call -> call.served() && call.outcome.attempts() == 1);
        assertThat(decode.engine.totals().preemptions()).isPositive();
        assertThat(decode.streams.transfers().locallyPrefilledTokens() == 0).isEqualTo(localPrefillTokens == 0);
    }

    @Test
    void workersWithOtherWeightsAreNeverPaired() {
        var other = new WorkerSpec();
        other.weights = "retrained";
        prefill = cluster.add(LoadReport.Role.PREFILL, other);
        decode = cluster.add(LoadReport.Role.DECODE, spec);

        cluster.serve(cluster.prompt(50), 5);

        assertThat(decode.streams.transfers())
                .isEqualTo(new LoadReport.Transfers(null, 0, 50, spec.localPrefillTokens));
        var fleet = cluster.dispatcher.fleet().snapshot();
        assertThat(fleet)
                .allSatisfy(worker ->
                        assertThat(worker.problemAmong(fleet).orElseThrow()).contains("no partner", "weights"));
    }
}
