package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headgate.launch.Command;
import dev.headgate.launch.Settings;
import dev.headgate.worker.doctor.DoctorCommand;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DoctorTest {
    @TempDir
    Path shm;

    private final List<String> report = new ArrayList<>();

    private boolean examine(IntFunction<Cuda> driver, Duration limit) {
        String[] flags = {"--device=cuda", "--shm-dir=" + shm, "--model-path=" + Fixture.folder("llama")};
        return DoctorCommand.examine(Settings.parse(Command.DOCTOR, flags, Map.of()), driver, limit, report::add);
    }

    @Test
    void aSoundHostPassesEveryCheck() {
        boolean passed = examine(ordinal -> Gpus.open(ordinal, false), Duration.ofMinutes(4));
        report.forEach(System.out::println);

        assertThat(passed).isTrue();
        assertThat(report)
                .filteredOn(line -> line.matches("ok .* is within .*"))
                .hasSize(10);
    }

    @Test
    void eachFaultIsNamedWithItsRemedyAndTheOtherChecksGoOn() {
        assumeTrue(Gpus.count() >= 4);
        boolean passed = examine(
                ordinal -> {
                    var gpu = new InstrumentedCuda(Gpus.open(ordinal, false));
                    gpu.lost = ordinal == 0 ? "rotate_and_cache" : ordinal == 1 ? "multiply" : "";
                    gpu.failing = ordinal == 0 ? "connect" : ordinal == 2 ? "allocate" : "";
                    return gpu.cuda;
                },
                Duration.ofMinutes(4));

        assertThat(passed).isFalse();
        assertThat(String.join("\n", report).replaceAll(" +", " "))
                .containsSubsequence(
                        "FAILED GPU 1 a product by cuBLAS came out wrong",
                        "Xid",
                        "FAILED GPU 2",
                        "ok GPU 3",
                        "FAILED All-reduce connect failed",
                        "NCCL_P2P_DISABLE=1",
                        "FAILED llama-fp8 in float32",
                        "ok deepseek-v4 in float32",
                        "FAILED llama-fp8 in bfloat16");
    }

    @Test
    void aDriverThatHangsIsGivenUpOn() {
        var released = new CompletableFuture<Cuda>();
        assertThat(examine(_ -> released.join(), Duration.ofSeconds(1))).isFalse();
        released.cancel(true);

        assertThat(report.get(1)).contains("FAILED", "NVIDIA driver", "did not end within 1 s");
        assertThat(report.get(2)).contains("Install a driver");
    }
}
