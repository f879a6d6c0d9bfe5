package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Cluster;
import dev.headgate.e2e.harness.Cluster.Service;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Json;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** DeepSeek-V4 through all three processes, and {@code plan} for its real size. */
class DeepseekTest {
    private static final String MODEL = "--model-path=" + Fixture.DEEPSEEK_V4.folder();
    private static final int PAGE_TOKENS = 128;

    /** In float32: 32 entries and 32 keys in each of two layers, and one entry in a third. */
    private static final long PAGE_BYTES = (2 * (32 + 32) + 1) * 64 * Float.BYTES;

    /** Four windows of 32, and three planes for each of nine open blocks. */
    private static final long TAIL_BYTES = (4 * 32 + 9 * 3) * 64 * Float.BYTES;

    @Test
    @Tag("slow")
    void answersMatchAtAnyChunkSizeOnBothTransportsAndAfterAFailover(@TempDir Path shmFolder) {
        try (var cluster = new Cluster(shmFolder)) {
            Service small = worker(cluster, "prefill", "--chunked-prefill-size=37");
            Service large = worker(cluster, "prefill", "--chunked-prefill-size=512");
            Service shm = worker(cluster, "decode", "--kv-transport=shm");
            Service http2 = worker(cluster, "decode", "--kv-transport=http2");
            Endpoint router = cluster.start("router", MODEL, "--ttft-deadline=1h", small.flag(), shm.flag())
                    .awaitReady()
                    .endpoint();

            assertAnswers(router, "shm");
            Request longest = Request.completion(randomPrompt(1, 16_000))
                    .exactly(384)
                    .with("temperature", 1)
                    .with("seed", 7)
                    .logprobs(2)
                    .streamed(true);
            Reply undisturbed = router.complete(longest);

            router.addWorker(large.awaitReady());
            router.removeWorker(small);
            router.addWorker(http2.awaitReady());
            router.removeWorker(shm);
            assertAnswers(router, "http2");

            try (Call call = router.send(longest)) {
                router.addWorker(shm);
                eventually(() -> assertThat(call.events()).hasSizeGreaterThan(3));
                http2.command().kill();

                assertThat(call.reply().output()).isEqualTo(undisturbed.output());
            }
            assertThat(shm.endpoint().metric("headgate_prefilled_tokens_total")).isZero();
            assertThat(large.endpoint().metric("headgate_cached_tokens_total"))
                    .as("resumed at a saved tail")
                    .isGreaterThan(16_000 - 256);
            List.of(small, large, shm).forEach(worker -> worker.endpoint().assertBecomesEmpty());
        }
    }

    private static Service worker(Cluster cluster, String role, String flag) {
        return cluster.start(
                role,
                MODEL,
                "--dtype=float32",
                "--kv-cache-dtype=float32",
                "--max-total-tokens=20000",
                "--threads=2",
                flag);
    }

    /** The second time, only the last page and the tail move. */
    private static void assertAnswers(Endpoint router, String transport) {
        long bytes = 0;
        for (Fixture.Case expected : Fixture.DEEPSEEK_V4.cases()) {
            int tokens = expected.promptIds().size();
            assertThat(expected.check(router, false).cachedTokens()).isZero();
            assertThat(expected.check(router, true).cachedTokens()).isEqualTo((tokens - 1) / PAGE_TOKENS * PAGE_TOKENS);
            bytes += (Math.ceilDiv(tokens, PAGE_TOKENS) + 1) * PAGE_BYTES + 2 * TAIL_BYTES;
        }
        router.assertHandedOver(transport);
        assertThat(router.status().decode().kvBytesRead()).isEqualTo(bytes);
    }

    @Test
    void planGivesFlashsBytesAndWhatADeviceHolds() {
        assertThat(plan("--device-memory=80GiB"))
                .contains("6,880 bytes per token", "Does not fit", "not enough GPU memory", "it needs a larger GPU");
        assertThat(plan("--device=cpu", "--device-memory=1024GiB")).doesNotContain("Does not fit");
        assertThat(plan("--device=cpu", "--device-memory=1024GiB", "--chunked-prefill-size=2048"))
                .contains("Does not fit", "raise -Xmx");

        JsonNode roomy = Json.parse(
                plan("--device-memory=192GiB", "--kv-cache-dtype=fp8_e4m3", "--index-k-dtype=fp8_e4m3", "--json"));

        assertThat(roomy.required("kv_bytes_per_token").doubleValue()).isEqualTo(3850.25);
        assertThat(roomy.required("longest_context").intValue()).isEqualTo(1 << 20);
        double held = roomy.required("weight_bytes").doubleValue()
                + roomy.required("tails").doubleValue()
                        * roomy.required("tail_bytes").doubleValue()
                + roomy.required("pool_tokens").doubleValue() * 3850.25;
        assertThat(0.85 * (192L << 30) - held)
                .as("less than a page is left over")
                .isBetween(0.0, 3850.25 * PAGE_TOKENS);
    }

    @Test
    @Tag("slow")
    void startUpRefusesWhatPlanSaysCannotFit() {
        String flash = "--model-path=" + Fixture.DEEPSEEK_V4_FLASH.folder();
        String pool = "--max-total-tokens=2000000000";
        String refusal = Json.parse(plan(pool, "--json")).required("refusal").textValue();

        try (Command worker = Command.start(
                "decode",
                List.of(flash, pool, "--load-format=dummy", Endpoint.free().portFlag()))) {
            assertThat(worker.awaitExit()).isEqualTo(2);
            // What is available changes from moment to moment.
            assertThat(worker.output()).contains(refusal.substring(0, refusal.indexOf(" exceed ")));
        }
    }

    private static String plan(String... flags) {
        List<String> arguments = new ArrayList<>(List.of(flags));
        arguments.add("--model-path=" + Fixture.DEEPSEEK_V4_FLASH.folder());
        try (Command plan = Command.start("plan", arguments)) {
            assertThat(plan.awaitExit()).as(plan::output).isZero();
            return plan.output();
        }
    }
}
