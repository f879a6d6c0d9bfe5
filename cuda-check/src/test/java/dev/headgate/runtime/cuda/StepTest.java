package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headgate.engine.Engine;
import dev.headgate.engine.Job;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Steering;
import dev.headgate.worker.boot.BackendLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

/** What a worker's step asks of the driver, beside its kernels. */
class StepTest {
    private static Engine decoding(InstrumentedCuda gpu, int sequences, int promptTokens) {
        String[] flags = {
            "--model-path=" + Fixture.folder("qwen2"),
            "--dtype=float32",
            "--max-total-tokens=4096",
            "--max-running-requests=" + sequences
        };
        var identity = new LoadReport.Identity(LoadReport.Role.DECODE, Protocol.newEpoch(), 0, "check");
        Engine engine = new BackendLoader(Settings.parse(Role.DECODE, flags, Map.of()), identity, _ -> gpu.cuda)
                .load(() -> {}, _ -> {})
                .engine();
        for (int seed = 0; seed < sequences; seed++) {
            int[] prompt = new SplittableRandom(seed).ints(promptTokens, 0, 512).toArray();
            assertThat(engine.submit(
                            Job.Generate.locally(Generation.of("step", prompt, 20, new int[0], Sampling.greedy(0))),
                            _ -> {}))
                    .isInstanceOf(Engine.Submission.Accepted.class);
        }
        engine.step();
        gpu.calls.clear();
        return engine;
    }

    @Test
    void aBatchOf33IsOneGraphByDefault() {
        var gpu = new InstrumentedCuda(Gpus.open());
        Engine engine = decoding(gpu, 33, 2);

        engine.step();

        assertThat(engine.totals().decodedTokens()).isEqualTo(33);
        assertThat(gpu.calls).containsEntry("launchGraph", 1).doesNotContainKey("attend_rows");
    }

    @Test
    void aDecodeStepWaitsOnceButForOneInSixteenThatSealsThePagesOfAll() {
        var gpu = new InstrumentedCuda(Gpus.open());
        Engine engine = decoding(gpu, 4, 31);

        for (int step = 0; step < 16; step++) {
            engine.step();
        }

        assertThat(gpu.calls)
                .containsEntry("launchGraph", 16)
                .containsEntry("checksum_ranges", 1)
                .containsEntry("synchronize", 17);
    }

    @Test
    void draftsAreCheckedWithEachRowsOwnPenalties() throws Exception {
        var sampling = new Sampling(1, 1, 0, 0, 0, 0.1f, 1, 7, 0, new Steering(Map.of(7, 40f, 8, 36f), null, false));
        Generation request = Generation.of("drafts", new int[] {1, 2, 3}, 40, new int[0], sampling);
        List<List<Integer>> outputs = new ArrayList<>();
        for (String algorithm : List.of("none", "ngram")) {
            try (var node = new Node(
                    Role.DECODE,
                    Gpus.open(),
                    Fixture.flags(
                            Fixture.folder("llama"),
                            true,
                            "--cuda-graph-max-bs=1",
                            "--speculative-algorithm=" + algorithm))) {
                outputs.add(node.compute(request));
                assertThat(node.worker.backend().orElseThrow().engine().totals().acceptedTokens() > 0)
                        .isEqualTo(algorithm.equals("ngram"));
            }
        }
        assertThat(outputs.getLast()).isEqualTo(outputs.getFirst());
    }

    @Test
    void ranksTakeTheirChecksumsTogetherAndPagesLeaveThroughPinnedBuffers() throws Exception {
        assumeTrue(Gpus.count() >= 2);
        List<InstrumentedCuda> gpus =
                List.of(new InstrumentedCuda(Gpus.open(0, false)), new InstrumentedCuda(Gpus.open(1, false)));
        List<String> flags = Fixture.flags(Fixture.folder("llama"), true, "--cuda-graph-max-bs=0", "--tp-size=2");
        try (var node = new Node(Role.PREFILL, ordinal -> gpus.get(ordinal).cuda, flags)) {
            KvPool pool = node.worker.backend().orElseThrow().pool();
            gpus.forEach(gpu -> gpu.calls.clear());
            gpus.getFirst().failing = "synchronize";
            assertThatThrownBy(() -> pool.checksums(Block.Kind.PAGE, 0)).isInstanceOf(CudaException.class);
            assertThat(gpus)
                    .as("launched before the first rank's wait")
                    .allMatch(gpu -> gpu.calls.containsKey("checksum_ranges"));
            for (int failed = 0; failed < 100; failed++) {
                assertThatThrownBy(() -> pool.outgoing(Block.Kind.PAGE, 0)).isInstanceOf(CudaException.class);
            }
            gpus.getFirst().failing = "";
            gpus.getFirst().calls.clear();

            for (int sent = 0; sent < 100; sent++) {
                pool.outgoing(Block.Kind.PAGE, 0).sent().run();
            }
            assertThat(gpus.getFirst().calls).containsEntry("download", 100).doesNotContainKey("gather_blocks");
            assertThat(pool.outgoing(Block.Kind.PAGE, 0).bytes().mismatch(pool.block(Block.Kind.PAGE, 0)))
                    .isEqualTo(-1);
        }
    }
}
