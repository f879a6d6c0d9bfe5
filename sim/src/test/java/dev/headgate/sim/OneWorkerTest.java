package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** A cluster that never had a prefill worker. */
class OneWorkerTest {
    private final Cluster cluster = new Cluster(1, new Policy(Policy.Mode.ENFORCE, Load.PATIENCE, 1024, 256, false));

    private Load offer(double multiple) {
        cluster.add(LoadReport.Role.DECODE, WorkerSpec.incident());
        Load load = new Load(cluster, Tenant.DEFAULT).sustain(multiple, Duration.ofMinutes(5));
        cluster.world.runFor(Duration.ofMinutes(5));
        cluster.settle();
        return load;
    }

    private Diagnosis diagnosis() {
        return cluster.recorder.explain(Duration.ofMinutes(10)).cause();
    }

    @Test
    void aLightLoadIsServedAndHealthy() {
        assertThat(offer(0.1).calls).isNotEmpty().allMatch(Call::served);
        assertThat(diagnosis()).isEqualTo(Diagnosis.HEALTHY);
    }

    @Test
    void anOverloadIsRefusedAndNotBlamedOnAMissingWorker() {
        Load load = offer(3);

        assertThat(load.calls).anyMatch(Call::served).anyMatch(Call::refused);
        assertThat(Load.share(load.calls, call -> call.served() || call.refused()))
                .isGreaterThan(0.95);
        assertThat(diagnosis()).isEqualTo(Diagnosis.PREFILL_BACKLOG);
    }
}
