package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.engine.Engine;
import dev.headgate.engine.Job;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.worker.boot.BackendLoader;
import java.util.Map;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

/** What a worker's step asks of the driver, beside its kernels. */
class StepTest {
    @Test
    void thePagesOfAllSequencesAreSealedInOneLaunchAndOneWait() {
        var gpu = new InstrumentedCuda(Gpus.open());
        String[] flags =
                Fixture.flags(Fixture.folder("qwen2"), true, "--device=cuda").toArray(String[]::new);
        var identity = new LoadReport.Identity(LoadReport.Role.DECODE, Protocol.newEpoch(), 0, "check");
        Engine engine = new BackendLoader(Settings.parse(Role.DECODE, flags, Map.of()), identity, _ -> gpu.cuda)
                .load(() -> {}, _ -> {})
                .engine();
        for (int seed = 0; seed < 4; seed++) {
            int[] prompt = new SplittableRandom(seed).ints(31, 0, 512).toArray();
            assertThat(engine.submit(
                            Job.Generate.locally(Generation.of("step", prompt, 5, new int[0], Sampling.greedy(0))),
                            _ -> {}))
                    .isInstanceOf(Engine.Submission.Accepted.class);
        }
        engine.step();
        gpu.calls.clear();

        engine.step();

        assertThat(gpu.calls)
                .containsEntry("launchGraph", 1)
                .containsEntry("checksum_ranges", 1)
                .containsEntry("synchronize", 2);
    }
}
