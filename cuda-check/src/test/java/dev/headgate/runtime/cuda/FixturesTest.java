package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headgate.engine.Engine;
import dev.headgate.launch.Role;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Peer;
import dev.headgate.protocol.message.Token;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The reference models across a KV transfer. Each runs in both types, with and without graphs, on both transports. */
class FixturesTest {
    private static final String SPARSE = "deepseek-v4";

    @TempDir
    Path shm;

    @ParameterizedTest
    @CsvSource({
        "llama, true, 4, cuda-ipc",
        "llama, true, 0, http2",
        "llama, false, 0, cuda-ipc",
        "llama, false, 4, http2",
        "qwen2, true, 0, cuda-ipc",
        "qwen2, true, 4, http2",
        "qwen2, false, 4, cuda-ipc",
        "qwen2, false, 0, http2",
        "qwen3, true, 4, cuda-ipc",
        "qwen3, true, 0, http2",
        "qwen3, false, 4, cuda-ipc",
        "qwen3, false, 0, http2",
        "deepseek-v4, true, 4, cuda-ipc",
        "deepseek-v4, false, 0, http2",
        "qwen3.5, false, 4, cuda-ipc",
        "gemma4, false, 0, http2"
    })
    void givesTheReferenceAnswers(String name, boolean float32, int graphBatch, String transport) throws Exception {
        Path folder = Fixture.folder(name);
        List<String> flags = Fixture.flags(
                folder,
                float32,
                "--cuda-graph-max-bs=" + graphBatch,
                "--kv-transport=" + transport,
                "--shm-dir=" + shm);
        var gpu = new InstrumentedCuda(Gpus.open());
        try (var decode = new Node(Role.DECODE, gpu.cuda, flags)) {
            gpu.calls.clear();
            if (transport.equals("http2")) {
                try (var prefill = new Node(Role.PREFILL, Gpus.open(), flags)) {
                    check(name, float32, decode, prefill.peer);
                }
            } else {
                try (var prefill = new PrefillProcess(flags)) {
                    check(name, float32, decode, prefill.peer);
                }
                assertThat(gpu.calls).containsEntry("openMemory", 1);
                awaitCall(gpu, "closeMemory");
            }
            LoadReport.Transfers transfers = decode.streams.transfers();
            assertThat(transfers.transport()).isEqualTo(transport);
            assertThat(transfers.bytesRead()).isPositive();
            assertThat(transfers.locallyPrefilledTokens()).isZero();
            assertThat(decode.worker.backend().orElseThrow().engine().totals().graphSteps())
                    .isEqualTo((long) gpu.calls.getOrDefault("launchGraph", 0));
            String attention = name.equals(SPARSE) ? "attend_entries" : "attend_rows";
            assertThat(gpu.calls)
                    .containsKey(graphBatch > 0 ? "launchGraph" : attention)
                    .doesNotContainKeys(graphBatch > 0 ? attention : "launchGraph", "allocate");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "qwen3.5",
                "qwen3.5-moe",
                "gemma4",
                "gemma4-moe",
                "gemma4-edge",
                "qwen3-moe",
                "gpt-oss",
                "mistral",
                "phi3",
                "llama-fp8",
                "llama-awq",
                "llama-w4a16",
                "odd/deepseek-v4-saved",
                "odd/deepseek-v4-modules",
                "odd/deepseek-v4-packed",
                "gguf/mixed.gguf"
            })
    void otherShapesAndFormatsGiveTheReferenceAnswers(String name) throws Exception {
        Path folder = Fixture.folder(name);
        assumeTrue(
                Files.exists(folder) || !Files.exists(Path.of(System.getProperty("headgate.root"), "run")),
                "the GPU bundle has room for only some");
        List<String> flags = Fixture.flags(folder, true, "--cuda-graph-max-bs=1", "--kv-transport=http2");
        try (var decode = new Node(Role.DECODE, Gpus.open(), flags);
                var prefill = new Node(Role.PREFILL, Gpus.open(), flags)) {
            check(name, true, decode, prefill.peer);

            assertThat(decode.streams.transfers().locallyPrefilledTokens()).isZero();
        }
    }

    @Test
    void aLongChunkExpandsEachPackedMatrixOnceForCublas() throws Exception {
        List<String> flags = Fixture.flags(Fixture.folder("llama-fp8"), true, "--cuda-graph-max-bs=0").stream()
                .map(flag -> flag.replace("size=200", "size=800"))
                .toList();
        Fixture.Case longest = Collections.max(
                Fixture.read(Fixture.folder("llama-fp8")).cases(),
                Comparator.comparingInt(one -> one.promptIds().length));
        var gpu = new InstrumentedCuda(Gpus.open());
        try (var node = new Node(Role.DECODE, gpu.cuda, flags)) {
            gpu.calls.clear();
            Token first = node.generate(longest.generation(0, 1), null).getFirst();

            assertThat(longest.errors(first)).allMatch(error -> error < 1e-3f);
            assertThat(gpu.calls.get("expand"))
                    .as("four in each layer")
                    .isEqualTo(4 * gpu.calls.get("rotate_and_cache"));
        }
    }

    @Test
    void aPoolThatCannotBeOpenedIsReadOverHttp2() throws Exception {
        List<String> flags = Fixture.flags(Fixture.folder("qwen2"), true, "--cuda-graph-max-bs=0", "--shm-dir=" + shm);
        var gpu = new InstrumentedCuda(Gpus.open());
        gpu.failing = "openMemory";
        Fixture.Case expected = Fixture.read(Fixture.folder("qwen2")).cases().get(1);
        try (var decode = new Node(Role.DECODE, gpu.cuda, flags);
                var prefill = new PrefillProcess(flags)) {
            assertThat(decode.generate(expected.generation(0, 3), prefill.peer)
                            .getLast()
                            .id())
                    .isEqualTo(expected.outputIds()[2]);
            assertThat(gpu.calls).containsEntry("openMemory", 1);
            assertThat(decode.streams.transfers().transport()).isEqualTo("http2");
            assertThat(decode.streams.transfers().locallyPrefilledTokens()).isZero();
        }
    }

    @Test
    void aBatchBetweenTwoSizesRunsAsTheLargerGraph() throws Exception {
        List<Fixture.Case> cases =
                Fixture.read(Fixture.folder("qwen3.5-moe")).cases().subList(0, 3);
        try (var node = new Node(Role.DECODE, Gpus.open(), Fixture.flags(Fixture.folder("qwen3.5-moe"), true))) {
            Engine engine = node.worker.backend().orElseThrow().engine();
            List<CompletableFuture<List<Integer>>> runs = cases.stream()
                    .map(one -> CompletableFuture.supplyAsync(
                            () -> node.compute(one.generation(0, 24)), Thread::startVirtualThread))
                    .toList();
            assertThat(runs)
                    .map(CompletableFuture::join)
                    .isEqualTo(cases.stream()
                            .map(one -> IntStream.of(one.outputIds()).boxed().toList())
                            .toList());
            assertThat(engine.totals().graphSteps())
                    .as("most are steps of three")
                    .isBetween(20L, 35L);
        }
    }

    /** A dead worker's pool must not stay allocated for its readers' sake. */
    private static void awaitCall(InstrumentedCuda gpu, String call) throws InterruptedException {
        for (int tries = 0; tries < 300 && !gpu.calls.containsKey(call); tries++) {
            Thread.sleep(50);
        }
        assertThat(gpu.calls).containsKey(call);
    }

    static void check(String name, boolean float32, Node decode, Peer prefill) throws IOException {
        Fixture fixture = Fixture.read(Fixture.folder(name));
        List<Float> errors = new ArrayList<>();
        for (Fixture.Case expected : fixture.cases()) {
            int length = expected.outputIds().length;
            // bfloat16 may choose another token. It then starts again from the expected ones.
            for (int next = 0; next < length; ) {
                for (Token token : decode.generate(expected.generation(next, length), prefill)) {
                    expected.errors(token).forEach(errors::add);
                    if (token.id() != expected.outputIds()[next++]) {
                        assertThat(float32)
                                .as("%s has a wrong token at %d", expected.name(), token.index())
                                .isFalse();
                        break;
                    }
                }
            }
        }
        Collections.sort(errors);
        assertThat(errors).hasSize(name.contains("/") ? 120 : 960);
        // Rounding can swap a chosen entry or expert, so a sparse model's largest errors have no limit.
        boolean swaps = name.equals(SPARSE) && !float32;
        assertThat(swaps ? errors.get(errors.size() * 9 / 10) : errors.getLast())
                .isLessThan(float32 ? 1e-3f : 0.6f);
        assertThat(errors.get(errors.size() / 2)).isBetween(float32 ? 0 : 1e-3f, swaps ? 0.12f : 0.08f);
    }
}
