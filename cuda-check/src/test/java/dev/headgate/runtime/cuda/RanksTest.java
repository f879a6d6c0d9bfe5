package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.abort;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headgate.launch.Role;
import dev.headgate.launch.StartupException;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.transport.UcxException;
import dev.headgate.protocol.transport.UcxTransport;
import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.RankGroup;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Workers of several GPUs. On real ones, what needs more than the host has is skipped. */
class RanksTest {
    @TempDir
    Path shm;

    /** On all the GPUs there are, even one, so that the bindings are checked on any host. */
    @ParameterizedTest
    @EnumSource(names = {"FLOAT32", "BFLOAT16"})
    void sumsAndGathersAreRightAloneAndInAGraph(ElementType type) {
        List<Cuda> gpus = Gpus.openAll();
        List<Collectives> ends = gpus.getFirst().connect(gpus);
        System.out.println("Collectives on " + gpus.size()
                + (Gpus.REAL ? " GPUs, with NCCL " + Nccl.version() : " emulated GPUs"));
        try (var group = new RankGroup(ends)) {
            group.compile(rank -> {
                exchange(new Context(gpus.get(rank), ends.get(rank)), type);
                return _ -> List::of;
            });
        }
    }

    @SuppressWarnings("restricted")
    private static void exchange(Context context, ElementType type) {
        Cuda cuda = context.cuda;
        Collectives end = context.collectives;
        int ranks = end.rank().count();
        int each = 1000;
        long bytes = type.rowBytes(ranks * each);
        long stream = context.createStream();
        MemorySegment host = context.allocatePinned(bytes);
        MemorySegment device = MemorySegment.ofAddress(context.allocate(bytes)).reinterpret(bytes);
        Runnable both = () -> {
            end.gather(device, stream);
            end.sum(device, type, stream);
        };
        for (boolean asGraph : new boolean[] {false, true}) {
            for (int i = 0; i < ranks * each; i++) {
                type.set(host, i, i / each == end.rank().index() ? i % 7 + i / each : Float.NaN);
            }
            cuda.upload(device.address(), host, stream);
            long graph = asGraph ? context.owned(cuda.captureGraph(stream, both), cuda::destroyGraph) : 0;
            end.meet();
            if (asGraph) {
                cuda.launchGraph(graph, stream);
            } else {
                both.run();
            }
            cuda.download(host, device.address(), stream);
            cuda.synchronize(stream);
            end.meet();
            assertThat(IntStream.range(0, ranks * each)).allMatch(i -> type.get(host, i) == ranks * (i % 7 + i / each));
        }
        context.close();
    }

    @ParameterizedTest
    @CsvSource({
        "llama, true, 1, 2, cuda-ipc", "llama, true, 2, 4, http2", "llama, true, 4, 1, cuda-ipc",
        "qwen2, true, 2, 1, http2", "qwen2, true, 4, 2, cuda-ipc", "qwen2, true, 1, 4, http2",
        "qwen3, true, 1, 2, http2", "qwen3, true, 2, 4, cuda-ipc", "qwen3, true, 4, 1, http2",
        "deepseek-v4, true, 2, 4, cuda-ipc", "deepseek-v4, true, 4, 1, http2", "deepseek-v4, true, 1, 2, http2",
        "llama, false, 4, 2, http2", "qwen3.5-moe, true, 2, 1, http2", "gpt-oss, true, 1, 2, cuda-ipc"
    })
    void theFixturesPassAcrossUnequalSizes(
            String name, boolean float32, int prefillRanks, int decodeRanks, String transport) throws Exception {
        assumeTrue(Gpus.count() >= Math.max(prefillRanks, decodeRanks));
        IntFunction<List<String>> flags = ranks -> Fixture.flags(
                Fixture.folder(name),
                float32,
                "--tp-size=" + ranks,
                "--cuda-graph-max-bs=1",
                "--kv-transport=" + transport,
                "--shm-dir=" + shm);
        List<InstrumentedCuda> gpus = watched(decodeRanks);
        try (var decode = new Node(Role.DECODE, ordinal -> gpus.get(ordinal).cuda, flags.apply(decodeRanks))) {
            if (transport.equals("http2")) {
                try (var prefill =
                        new Node(Role.PREFILL, ordinal -> Gpus.open(ordinal, false), flags.apply(prefillRanks))) {
                    FixturesTest.check(name, float32, decode, prefill.peer);
                }
            } else {
                try (var prefill = new PrefillProcess(flags.apply(prefillRanks))) {
                    FixturesTest.check(name, float32, decode, prefill.peer);
                }
            }
            assertThat(decode.streams.transfers().transport()).isEqualTo(transport);
            assertThat(decode.streams.transfers().locallyPrefilledTokens()).isZero();
            assertThat(gpus).allSatisfy(gpu -> assertThat(gpu.calls).containsKey("launchGraph"));
            if (name.equals("deepseek-v4") && decodeRanks > 1) {
                assertThat(gpus.getLast().calls).containsKey("copyFrom").doesNotContainKey("openMemory");
            }
        }
    }

    /** The fixtures have four layers, and a queue of launches is full only after many more. */
    @Test
    void ranksGetThroughAsManyLaunchesAsAStepOfFlashHas(@TempDir Path folder) throws Exception {
        assumeTrue(Gpus.count() >= 2);
        List<InstrumentedCuda> gpus = watched(2);
        List<String> flags = List.of(
                "--model-path=" + Shapes.flashLayersOf("deepseek-v4", 43, 8, folder),
                "--load-format=dummy",
                "--tp-size=2",
                "--cuda-graph-max-bs=0",
                "--max-total-tokens=256",
                "--context-length=" + (Gpus.REAL ? 256 : 3),
                "--max-running-requests=1");
        try (var node = new Node(Role.DECODE, ordinal -> gpus.get(ordinal).cuda, flags)) {
            gpus.getLast().calls.clear();

            assertThat(node.compute(Generation.of("deep", new int[2], 1, new int[0], Sampling.greedy(0))))
                    .hasSize(1);

            assertThat(gpus.getLast().calls.values().stream()
                            .mapToInt(count -> count)
                            .sum())
                    .isGreaterThan(1500);
        }
    }

    /** UCX cannot be emulated, since it asks the driver what kind of memory an address is. */
    @Test
    void ucxMovesPagesBetweenRealGpus() throws Exception {
        assumeTrue(Gpus.REAL);
        try (var _ = UcxTransport.load(true, true)) {
            System.out.println("UCX can reach GPU memory");
        } catch (UcxException e) {
            System.out.println("UCX was not checked: " + e.getMessage());
            abort();
        }
        theFixturesPassAcrossUnequalSizes("llama", true, 1, Math.min(2, Gpus.count()), "ucx");
    }

    @ParameterizedTest
    @ValueSource(strings = {"attend_tiles", "synchronize"})
    void aRankThatFailsInAStepFailsTheWorkerAndGivesNoToken(String call) throws Exception {
        assumeTrue(Gpus.count() >= 2);
        List<InstrumentedCuda> gpus = watched(2);
        List<String> flags = Fixture.flags(Fixture.folder("llama"), false, "--tp-size=2", "--cuda-graph-max-bs=0");
        try (var node = new Node(Role.DECODE, ordinal -> gpus.get(ordinal).cuda, flags)) {
            gpus.getLast().failing = call;
            List<Token> tokens = new ArrayList<>();
            var _ = node.generate(
                    Generation.of("doomed", new int[40], 5, new int[0], Sampling.greedy(Sampling.NO_LOGPROBS)),
                    null,
                    tokens);

            assertThat(node.failure.join())
                    .hasMessage("rank 1 of 2 failed: " + call + " failed: CUDA_ERROR_ILLEGAL_ADDRESS");
            assertThat(tokens).isEmpty();
        }
    }

    @Test
    void aRankThatFailsToLoadStopsTheStartInOneLine() {
        assumeTrue(Gpus.count() >= 2);
        List<InstrumentedCuda> gpus = watched(2);
        gpus.getLast().failing = "captureGraph";

        assertThatThrownBy(() -> new Node(
                        Role.DECODE,
                        ordinal -> gpus.get(ordinal).cuda,
                        Fixture.flags(Fixture.folder("llama"), false, "--tp-size=2")))
                .isInstanceOf(StartupException.class)
                .hasMessage("rank 1 of 2 failed: captureGraph failed: CUDA_ERROR_ILLEGAL_ADDRESS");
    }

    @ParameterizedTest
    @CsvSource({"synchronize, '', did not end within --watchdog-timeout", "'', upload, came out wrong"})
    void aLinkThatHangsOrLosesDataStopsTheStartBeforeTheWeights(String hanging, String lost, String message) {
        assumeTrue(Gpus.count() >= 2);
        List<InstrumentedCuda> gpus = watched(2);
        gpus.getLast().hanging = hanging;
        gpus.getLast().lost = lost;
        List<String> flags = Fixture.flags(
                Fixture.folder("llama"),
                false,
                "--tp-size=2",
                "--watchdog-timeout=" + (hanging.isEmpty() ? "60s" : "2s"));

        assertThatThrownBy(() -> new Node(Role.DECODE, ordinal -> gpus.get(ordinal).cuda, flags))
                .isInstanceOf(StartupException.class)
                .hasMessageContainingAll(message, "ACS", "IOMMU", "NCCL_P2P_DISABLE=1");
        assertThat(gpus.getFirst().calls).doesNotContainKey("loadModule");
        gpus.getLast().released.complete(null);
    }

    private static List<InstrumentedCuda> watched(int count) {
        return IntStream.range(0, count)
                .mapToObj(ordinal -> new InstrumentedCuda(Gpus.open(ordinal, false)))
                .toList();
    }
}
