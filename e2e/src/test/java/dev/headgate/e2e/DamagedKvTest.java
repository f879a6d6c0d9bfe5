package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Cluster;
import dev.headgate.e2e.harness.FaultyProxy;
import dev.headgate.e2e.harness.Logged;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * KV that cannot be trusted is noticed and computed again. Prefill's pool is a file that the test can write to, and
 * decode reads it through a proxy. Decode's pool is so small that one other prompt empties its cache.
 */
@Tag("slow")
class DamagedKvTest {
    private static final int DECODE_POOL_TOKENS = 512;
    private static final int PROMPT_TOKENS = 300;
    private static final Request REQUEST = Request.completion(randomPrompt(0, PROMPT_TOKENS))
            .exactly(32)
            .logprobs(2)
            .streamed(true);

    @TempDir
    private static Path shmFolder;

    @AutoClose
    private static Cluster cluster;

    @AutoClose
    private static FaultyProxy proxy;

    private static Cluster.Service router;
    private static Cluster.Service prefill;
    private static Cluster.Service decode;
    private static Reply.Output expected;
    private static long unusedSeed = 1;

    @BeforeAll
    static void recordTheReference() throws IOException {
        cluster = new Cluster(shmFolder);
        prefill = cluster.start("prefill", "--kv-transport=shm", "--log-level=debug");
        decode = cluster.start("decode", "--kv-transport=http2", "--max-total-tokens=" + DECODE_POOL_TOKENS);
        proxy = new FaultyProxy(prefill.endpoint());
        router = cluster.start("router", "--prefill=" + proxy.url(), decode.flag())
                .awaitReady();
        expected = router.endpoint().complete(REQUEST).output();
    }

    @Test
    void aReplyThatEndsAtItsFirstTokenDoesNotWaitForItsTransfer() {
        var release = new CompletableFuture<Void>();
        proxy.stallAt("Release", release);
        Request request =
                Request.completion(randomPrompt(unusedSeed++, PROMPT_TOKENS)).exactly(1);
        try {
            assertThat(router.endpoint().complete(request).completionTokens()).isOne();
            assertThat(decode.endpoint().metric("headgate_kv_pages_in_use")).isPositive();
        } finally {
            release.complete(null);
        }
        decode.endpoint().assertBecomesEmpty();
    }

    @BeforeEach
    void emptyTheCacheOfDecode() {
        long readBefore = bytesRead();
        router.endpoint()
                .complete(Request.completion(randomPrompt(unusedSeed++, DECODE_POOL_TOKENS - 2))
                        .exactly(2));
        assertThat(bytesRead()).isGreaterThan(readBefore);
    }

    @AfterEach
    void nothingIsHeldAndDecodeComputedNoPrompt() {
        prefill.endpoint().assertBecomesEmpty();
        decode.endpoint().assertBecomesEmpty();
        assertThat(decode.endpoint().metric("headgate_prefilled_tokens_total")).isZero();
    }

    @Test
    void bitFlippedOnTheWireIsDetectedAndThePageReadAgain() {
        proxy.flipABit();

        Call call = router.endpoint().send(REQUEST);

        assertThat(call.reply().output()).isEqualTo(expected);
        Logged ending = Logged.of(call, router.command());
        assertThat(ending.attempts()).isEqualTo(2);
        assertThat(router.command().output()).containsPattern(ending.id() + " .* has a wrong checksum");
    }

    @Test
    void bitsFlippedInCachedPagesAreDetectedAndThePromptComputedAgain() throws IOException {
        assertThat(router.endpoint().complete(REQUEST).cachedTokens())
                .as("tokens that an intact cache gives")
                .isPositive();
        emptyTheCacheOfDecode();
        long damagedBefore = prefill.endpoint().metric("headgate_damaged_pages_total");
        long computedBefore = prefill.endpoint().metric("headgate_prefilled_tokens_total");

        flipABitInEveryPageOfPrefill();
        Reply reply = router.endpoint().complete(REQUEST);

        assertThat(reply.output()).isEqualTo(expected);
        assertThat(reply.cachedTokens()).isZero();
        assertThat(prefill.endpoint().metric("headgate_damaged_pages_total")).isGreaterThan(damagedBefore);
        assertThat(prefill.endpoint().metric("headgate_prefilled_tokens_total"))
                .isEqualTo(computedBefore + PROMPT_TOKENS);
    }

    @Test
    void pagesReadUnderALeaseThatLapsesAreNotUsed() {
        long readBefore = bytesRead();
        long generatedBefore = decode.endpoint().metric("headgate_generated_tokens_total");
        var lapsed = new CompletableFuture<Boolean>();
        // By its release decode has every page, with good checksums. Its heartbeats wait behind that message.
        proxy.stallAt("Release", lapsed);

        Call call = router.endpoint().send(REQUEST);
        try {
            eventually(() ->
                    assertThat(prefill.command().output()).containsPattern("transfer session \\S+ ended: silent"));
            assertThat(bytesRead()).isGreaterThan(readBefore);
            assertThat(decode.endpoint().metric("headgate_generated_tokens_total"))
                    .isEqualTo(generatedBefore);
        } finally {
            lapsed.complete(true);
        }

        assertThat(call.reply().output()).isEqualTo(expected);
        assertThat(Logged.of(call, router.command()).attempts()).isEqualTo(2);
    }

    private static long bytesRead() {
        return decode.endpoint().metric("headgate_kv_read_bytes_total");
    }

    /** The least bit of a bfloat16, at a stride shorter than a page. */
    private static void flipABitInEveryPageOfPrefill() throws IOException {
        File[] pools = shmFolder.toFile().listFiles();
        assertThat(pools).hasSize(1);
        try (Arena arena = Arena.ofConfined();
                FileChannel file =
                        FileChannel.open(pools[0].toPath(), StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            MemorySegment pool = file.map(FileChannel.MapMode.READ_WRITE, 0, file.size(), arena);
            for (long offset = 0; offset < pool.byteSize(); offset += 16_384) {
                pool.set(ValueLayout.JAVA_BYTE, offset, (byte) (pool.get(ValueLayout.JAVA_BYTE, offset) ^ 1));
            }
        }
    }
}
