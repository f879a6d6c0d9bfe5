package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import org.junit.jupiter.api.Test;

class BatchLogTest {
    @Test
    void eachKindIsLoggedAtMostOnceInItsIntervalWithTheSumsSinceItsLastLine() {
        var cluster = new Cluster(1, 100);
        var spec = new WorkerSpec();
        spec.pages = 400;
        SimWorker worker = cluster.add(LoadReport.Role.DECODE, spec);

        cluster.serve(cluster.prompt(1_600), 600);

        assertThat(worker.batchLines)
                .containsExactly(
                        "prefill batch steps=1 new_tokens=32 cached_tokens=0 running=1 queued=0 pending_tokens=1568 pool_use=50% tokens_per_s=780",
                        "prefill batch steps=25 new_tokens=800 cached_tokens=0 running=1 queued=0 pending_tokens=768 pool_use=50% tokens_per_s=780",
                        "decode batch steps=1 new_tokens=1 cached_tokens=0 running=1 queued=0 pending_tokens=0 pool_use=50% tokens_per_s=100",
                        "decode batch steps=500 new_tokens=500 cached_tokens=0 running=1 queued=0 pending_tokens=0 pool_use=66% tokens_per_s=100");
    }
}
