package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Cluster;
import dev.headgate.e2e.harness.Cluster.Service;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Status;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The tiny checkpoints, through all three processes, against what transformers answers. */
@Tag("slow")
class ReferenceAnswersTest {

    private static final String DTYPE = "--dtype=float32";
    private static final String CACHE_DTYPE = "--kv-cache-dtype=float32";

    @ParameterizedTest
    @EnumSource(names = {"LLAMA", "QWEN2", "QWEN3"})
    void answersMatchOverBothTransportsAndOnlyMissingPagesMove(Fixture fixture, @TempDir Path shmFolder) {
        String model = "--model-path=" + fixture.folder();
        try (var cluster = new Cluster(shmFolder)) {
            Service prefill = cluster.start("prefill", model, DTYPE, CACHE_DTYPE);
            Service shm = cluster.start("decode", model, DTYPE, CACHE_DTYPE, "--kv-transport=shm");
            Service http2 = cluster.start("decode", model, DTYPE, CACHE_DTYPE, "--kv-transport=http2");
            Endpoint router = cluster.start("router", model, prefill.flag(), shm.flag())
                    .awaitReady()
                    .endpoint();
            assertAnswers(fixture, router, "shm", false);

            router.addWorker(http2.awaitReady());
            router.removeWorker(shm);
            assertAnswers(fixture, router, "http2", true);
            prefill.endpoint().assertBecomesEmpty();
        }
    }

    private static void assertAnswers(Fixture fixture, Endpoint router, String transport, boolean prefillHasSeenThem) {
        Status.Worker decode = router.status().decode();
        int pageTokens = decode.kvPageTokens();
        long pageBytes = pageTokens * fixture.kvValuesPerToken() * Float.BYTES;
        List<Fixture.Case> cases = fixture.cases();

        long pagesRead = 0;
        for (Fixture.Case expected : cases) {
            assertThat(expected.check(router, false).cachedTokens())
                    .isEqualTo(prefillHasSeenThem ? reusableTokens(expected, pageTokens) : 0);
            pagesRead += Math.ceilDiv(expected.promptIds().size(), pageTokens);
        }
        assertBytesRead(router, transport, pagesRead * pageBytes);

        for (Fixture.Case expected : cases) {
            assertThat(expected.check(router, true).cachedTokens()).isEqualTo(reusableTokens(expected, pageTokens));
            pagesRead++;
        }
        assertBytesRead(router, transport, pagesRead * pageBytes);
        decode.endpoint().assertBecomesEmpty();
    }

    /** Every page of the prompt but the one with its last token, which must be run again. */
    private static int reusableTokens(Fixture.Case expected, int pageTokens) {
        return (expected.promptIds().size() - 1) / pageTokens * pageTokens;
    }

    private static void assertBytesRead(Endpoint router, String transport, long bytes) {
        router.assertHandedOver(transport);
        assertThat(router.status().decode().kvBytesRead()).isEqualTo(bytes);
    }
}
