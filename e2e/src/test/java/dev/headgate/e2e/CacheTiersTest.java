package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Stack;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The host and disk tiers, on the real processes. Equal outputs have bit-identical logprobs. */
@Tag("slow")
class CacheTiersTest {
    private static final int POOL_TOKENS = 1024;
    private static final List<Integer> PROMPT = randomPrompt(0, 650);

    /** Whole pages of either model. */
    private static final int CACHED_TOKENS = 640;

    private static final Request REQUEST = Request.completion(PROMPT).exactly(8).logprobs(2);

    @TempDir
    private Path folder;

    private long unusedSeed = 1;

    private Stack serve(Path model, String... flags) {
        Stream<String> common = Stream.of(
                "--max-total-tokens=" + POOL_TOKENS,
                "--threads=1",
                "--hicache-size=0.1",
                "--hicache-dir=" + folder.resolve("cache"));
        return Stack.serve(model, Stream.concat(common, Stream.of(flags)).toArray(String[]::new));
    }

    @ParameterizedTest
    @CsvSource({"LLAMA, write_through", "DEEPSEEK_V4, write_back"})
    void aHitFromEachTierGivesTheColdRunsTokens(Fixture model, String policy) throws IOException {
        Reply cold;
        Request nextTurn;
        Reply secondReply;
        try (Stack stack = serve(model.folder(), "--hicache-write-policy=" + policy)) {
            Endpoint router = stack.router();
            cold = router.complete(REQUEST);
            assertThat(cold.cachedTokens()).isZero();
            assertHit(stack, cold, "host", 0);

            IntStream.range(0, 2).forEach(_ -> router.complete(unrelated(POOL_TOKENS - 1)));
            assertHit(stack, cold, "host", CACHED_TOKENS);
            assertThat(stack.decode().loadedTokens("host")).isEqualTo(CACHED_TOKENS);

            List<Integer> conversation = new ArrayList<>(PROMPT);
            conversation.addAll(router.complete(REQUEST.exactly(130)).output().ids());
            conversation.addAll(randomPrompt(unusedSeed++, 100));
            nextTurn = Request.completion(conversation).exactly(8).logprobs(2);
            secondReply = router.complete(nextTurn);
            assertThat(secondReply.cachedTokens()).as("with the first reply").isEqualTo(768);
            // Under write-through, some of decode's pages are on the shared disk by now.
            assertThat(stack.prefill().loadedTokens("peer") + stack.prefill().loadedTokens("disk"))
                    .isEqualTo(768 - CACHED_TOKENS);

            assertThat(Stream.of("a", "b", "a"))
                    .map(salt -> router.complete(Request.completion(PROMPT.subList(0, 130))
                                    .exactly(1)
                                    .with("cache_salt", salt))
                            .cachedTokens())
                    .containsExactly(0, 0, 128);
            stack.assertHandedOver("shm");
            stack.command().terminate();
            assertThat(stack.command().awaitExit()).isZero();
        }
        try (Stack stack = serve(model.folder())) {
            Endpoint router = stack.router();
            assertHit(stack, cold, "disk", CACHED_TOKENS);
            assertThat(router.complete(Request.completion(PROMPT.subList(0, 130))
                                    .exactly(1)
                                    .with("cache_salt", "b"))
                            .cachedTokens())
                    .as("never evicted, so under write-back only the stop wrote it")
                    .isEqualTo(128);

            router.flush("host");
            List<Path> files = blockFiles();
            for (int i = 0; i < files.size(); i++) {
                byte[] bytes = Files.readAllBytes(files.get(i));
                bytes[bytes.length / 2] ^= 1;
                Files.write(files.get(i), Arrays.copyOf(bytes, i % 2 == 0 ? bytes.length : bytes.length / 3));
            }
            Reply recomputed = router.complete(nextTurn);
            assertThat(recomputed.cachedTokens()).isZero();
            assertThat(recomputed.output()).isEqualTo(secondReply.output());
            assertThat(stack.prefill().metric("headgate_damaged_pages_total")).isPositive();

            assertThat(router.post("/flush_cache", "").response().status()).isEqualTo(200);
            assertThat(blockFiles()).isEmpty();
            assertThat(router.complete(REQUEST)).isEqualTo(cold);
            stack.assertBecomesIdle();
        }
    }

    /** {@code cached_tokens} is true: prefill computed the rest, and no more. */
    private static void assertHit(Stack stack, Reply cold, String tier, int loadedTokens) {
        Endpoint prefill = stack.prefill();
        long computed = prefill.metric("headgate_prefilled_tokens_total");

        Reply hit = stack.router().complete(REQUEST);

        assertThat(hit.output()).isEqualTo(cold.output());
        assertThat(hit.cachedTokens()).isEqualTo(CACHED_TOKENS);
        assertThat(prefill.loadedTokens(tier)).isEqualTo(loadedTokens);
        assertThat(prefill.metric("headgate_cache_hit_tokens_total{tier=\"" + tier + "\"}"))
                .isEqualTo(loadedTokens);
        assertThat(prefill.metric("headgate_prefilled_tokens_total") - computed)
                .isEqualTo(PROMPT.size() - CACHED_TOKENS);
    }

    @Test
    void theCapHoldsAcrossKillsAndChangedWeightsFindNothing() throws IOException {
        long cap = 3_000_000;
        Path model = Fixture.LLAMA.copyTo(Files.createDirectory(folder.resolve("model")), Map.of());
        try (Stack stack = serve(model, "--hicache-disk-size=" + cap + "B")) {
            Endpoint router = stack.router();
            for (int kill = 0; kill < 3; kill++) {
                Set<Path> before = Set.copyOf(blockFiles());
                List<Call> calls = Stream.generate(() -> router.send(unrelated(900)))
                        .limit(8)
                        .toList();
                eventually(() -> assertThat(blockFiles())
                        .filteredOn(file -> !before.contains(file))
                        .hasSizeGreaterThan(40));
                killWorkers(stack, () -> {
                    calls.forEach(Call::hangUp);
                    assertThat(bytesOnDisk()).isBetween(cap / 2, cap);
                });
            }
            Reply cold = router.complete(REQUEST);
            awaitOnDisk(router, stack);
            assertThat(router.complete(REQUEST).output()).isEqualTo(cold.output());

            Path weights = model.resolve("model.safetensors");
            byte[] bytes = Files.readAllBytes(weights);
            bytes[bytes.length - 2] ^= 1;
            Files.move(Files.write(folder.resolve("retrained"), bytes), weights, StandardCopyOption.REPLACE_EXISTING);
            killWorkers(stack, () -> {});

            assertThat(router.complete(REQUEST).cachedTokens()).isZero();
            router.complete(unrelated(900));
            stack.command().terminate();
            assertThat(stack.command().awaitExit()).isZero();
            assertThat(bytesOnDisk()).as("with the old weights' blocks").isBetween(cap / 2, cap);
        }
    }

    /** Write-through takes a moment, and a request that comes too early writes the prefix again. */
    private static void awaitOnDisk(Endpoint router, Stack stack) {
        eventually(() -> {
            router.flush("host");
            long before = stack.prefill().loadedTokens("disk");
            router.complete(REQUEST);
            assertThat(stack.prefill().loadedTokens("disk") - before).isEqualTo(CACHED_TOKENS);
        });
    }

    private static void killWorkers(Stack stack, Runnable whileDead) {
        List<ProcessHandle> workers =
                stack.status().workers().stream().map(stack::process).toList();
        workers.forEach(ProcessHandle::destroyForcibly);
        eventually(() -> assertThat(workers).noneMatch(ProcessHandle::isAlive));
        whileDead.run();
        eventually(() -> assertThat(stack.status().workers())
                .allMatch(worker -> worker.state().equals("ready")
                        && workers.stream().noneMatch(old -> old.pid() == worker.pid())));
    }

    private Request unrelated(int tokens) {
        return Request.completion(randomPrompt(unusedSeed++, tokens)).exactly(1);
    }

    private File[] files() {
        return folder.resolve("cache/kv-blocks").toFile().listFiles();
    }

    private List<Path> blockFiles() {
        return Stream.of(files())
                .filter(file -> file.getName().endsWith(".kv"))
                .map(File::toPath)
                .toList();
    }

    private long bytesOnDisk() {
        return Stream.of(files())
                .mapToLong(file -> Math.ceilDiv(file.length(), 4096) * 4096)
                .sum();
    }
}
