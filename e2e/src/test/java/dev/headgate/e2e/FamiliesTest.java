package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Cluster;
import dev.headgate.e2e.harness.Cluster.Service;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import java.nio.file.Path;
import java.util.EnumSet;
import java.util.Set;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The families and the quantised checkpoints through all three processes, against what transformers answers. */
@Tag("slow")
class FamiliesTest {
    /** Each takes a stack of its own, so by default only one of each kind of state runs. The engine's tests have them all. */
    static Set<Fixture> fixtures() {
        return Boolean.getBoolean("allFamilies")
                ? EnumSet.range(Fixture.QWEN3_5, Fixture.LLAMA_W4A16)
                : EnumSet.of(Fixture.QWEN3_5_MOE, Fixture.GEMMA4_EDGE, Fixture.GPT_OSS);
    }

    @ParameterizedTest
    @MethodSource("fixtures")
    void answersMatchAcrossATransferAndFromTheCache(Fixture fixture, @TempDir Path shmFolder) {
        String transport = fixture.name().endsWith("MOE") ? "http2" : "shm";
        try (var cluster = new Cluster(shmFolder)) {
            Service prefill = worker(cluster, "prefill", fixture, "--chunked-prefill-size=150");
            Service decode = worker(cluster, "decode", fixture, "--kv-transport=" + transport);
            Endpoint router = cluster.start("router", "--model-path=" + fixture.folder(), prefill.flag(), decode.flag())
                    .awaitReady()
                    .endpoint();

            for (Fixture.Case expected : fixture.cases()) {
                assertThat(expected.check(router, false).cachedTokens()).isZero();
                assertThat(expected.check(router, true).cachedTokens())
                        .isEqualTo((expected.promptIds().size() - 1) / 32 * 32);
            }

            router.assertHandedOver(transport);
            decode.endpoint().assertBecomesEmpty();
        }
    }

    private static Service worker(Cluster cluster, String role, Fixture fixture, String flag) {
        return cluster.start(
                role,
                "--model-path=" + fixture.folder(),
                "--dtype=float32",
                "--kv-cache-dtype=float32",
                "--max-total-tokens=4096",
                "--max-running-requests=16",
                flag);
    }
}
