package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.message.FromDecode;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Token;
import dev.headgate.worker.Backend;
import dev.headgate.worker.boot.BackendLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A failing GPU ends the worker and gives no token; one that is too small is refused with the numbers. */
class FailuresTest {
    private static final Path MODEL = Fixture.folder("qwen2");
    private final InstrumentedCuda gpu = new InstrumentedCuda(Gpus.open());

    private Backend load(String... flags) {
        Settings settings = Settings.parse(
                Role.DECODE, flags, Map.of("HEADGATE_MODEL_PATH", MODEL.toString(), "HEADGATE_CUDA_GRAPH_MAX_BS", "0"));
        return new BackendLoader(
                        settings,
                        new LoadReport.Identity(LoadReport.Role.DECODE, Protocol.newEpoch(), 0, "check"),
                        _ -> gpu.cuda)
                .load(() -> {}, _ -> {});
    }

    @ParameterizedTest
    @ValueSource(strings = {"synchronize", "attend_tiles", "multiply", "checksum_ranges"})
    void anErrorInAStepGivesNoToken(String call) throws Exception {
        try (var node = new Node(Role.DECODE, gpu.cuda, Fixture.flags(MODEL, false, "--cuda-graph-max-bs=0"))) {
            gpu.failing = call;
            List<Token> tokens = new ArrayList<>();
            Generation generation =
                    Generation.of("doomed", new int[40], 5, new int[0], Sampling.greedy(Sampling.NO_LOGPROBS));
            CompletableFuture<FromDecode> outcome = node.generate(generation, null, tokens);

            assertThat(node.failure.join()).hasMessageContaining("CUDA_ERROR_ILLEGAL_ADDRESS");
            assertThat(outcome).isNotDone();
            assertThat(tokens).isEmpty();
        }
    }

    @Test
    void aWarmUpThatHangsStopsTheStart() {
        gpu.hanging = "attend_tiles";
        assertThatThrownBy(() -> load("--watchdog-timeout=2s", "--max-total-tokens=512"))
                .isInstanceOf(StartupException.class)
                .hasMessageStartingWith("the warm-up did not end within --watchdog-timeout");
        gpu.released.cancel(true);
    }

    @Test
    void aFailedAllocationStopsTheStartAndDoesNotFallBackToTheCpu() {
        gpu.failing = "allocate";

        assertThatThrownBy(this::load)
                .isInstanceOf(StartupException.class)
                .hasMessageStartingWith("--device cuda: allocate failed");
    }

    @Test
    void aGpuThatIsThereButFailsIsNotReplacedByTheCpu() {
        Settings settings = Settings.parse(Role.DECODE, new String[] {"--model-path=" + MODEL}, Map.of());
        var identity = new LoadReport.Identity(LoadReport.Role.DECODE, Protocol.newEpoch(), 0, "check");
        var loader = new BackendLoader(settings, identity, _ -> {
            throw new CudaException("cuInit failed: CUDA_ERROR_UNKNOWN");
        });

        assertThatThrownBy(() -> loader.load(() -> {}, _ -> {}))
                .hasMessage("--device cuda: cuInit failed: CUDA_ERROR_UNKNOWN");
    }

    @Test
    void whatDoesNotFitIsRefusedWithTheNumbers() {
        assertThatThrownBy(() -> load("--max-total-tokens=2000000000")).hasMessageMatching("not enough memory.*MiB.*");
        assertThatThrownBy(() -> load("--mem-fraction-static=0.000001"))
                .hasMessageMatching("not enough GPU memory.*MiB.*");
        assertThatThrownBy(() -> load("--kv-transport=shm")).hasMessageContaining("use cuda-ipc or http2");
    }

    @Test
    void workersOnOneGpuSplitItsMemory() {
        long share = (long) (0.85 * gpu.cuda.card().totalBytes() / 200);

        assertThat(load("--workers-per-gpu=200").pool().shape().bytes()).isBetween(share - (4 << 20), share);
    }
}
