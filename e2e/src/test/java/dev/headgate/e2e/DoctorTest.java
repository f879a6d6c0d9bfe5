package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Fixture;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("slow")
class DoctorTest {
    @Test
    void withoutAGpuItChecksTheHostAndFailsOnlyForWhatIsNeeded(@TempDir Path shm) {
        String model = "--model-path=" + Fixture.GEMMA4.folder();
        try (Command sound = Command.start("doctor", List.of(model, "--shm-dir=" + shm));
                Command faulty = Command.start(
                        "doctor", List.of(model, "--device=cuda", "--shm-dir=" + shm.resolve("missing")))) {
            assertThat(sound.awaitExit()).as(sound::output).isZero();
            assertThat(sound.output().replaceAll(" +", " "))
                    .containsSubsequence("note NVIDIA driver", "ok CPU kernels", "is a gemma4", "No check failed.");
            assertThat(faulty.awaitExit()).isEqualTo(1);
            assertThat(faulty.output().replaceAll(" +", " "))
                    .containsSubsequence(
                            "FAILED NVIDIA driver", "FAILED Shared memory", "--shm-dir", "Failed checks: 2");
        }
    }
}
