package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.engine.cache.TieredCache;
import dev.headgate.launch.Role;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Token;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A GPU's pages and recurrent states through pinned host memory, the disk and a peer. */
class TiersTest {
    private static final int PROMPT_TOKENS = 130;
    private static final int CACHED_TOKENS = 128;

    @TempDir
    Path disk;

    @ParameterizedTest
    @CsvSource({"llama, write_through", "deepseek-v4, write_back", "qwen3.5, write_through"})
    void eachTierGivesTheColdRunsTokens(String name, String policy) throws Exception {
        List<String> flags = Fixture.flags(
                Fixture.folder(name),
                true,
                "--kv-transport=http2",
                "--hicache-size=8MB",
                "--hicache-write-policy=" + policy);
        List<String> withDisk = Stream.concat(flags.stream(), Stream.of("--hicache-dir=" + disk))
                .toList();
        Generation request = Generation.of(
                "tiers",
                new SplittableRandom(1).ints(PROMPT_TOKENS, 0, 512).toArray(),
                3,
                new int[0],
                Sampling.greedy(0));
        var gpu = new InstrumentedCuda(Gpus.open());
        List<Integer> cold;
        try (var node = new Node(Role.DECODE, gpu.cuda, withDisk)) {
            cold = node.compute(request);
            assertThat(node.compute(request)).as("from the device").isEqualTo(cold);
            cache(node).persist().toCompletableFuture().join();
            cache(node).flush(Tier.DEVICE).toCompletableFuture().join();

            assertThat(node.compute(request)).as("from the host").isEqualTo(cold);
            assertLoaded(node, Tier.HOST, PROMPT_TOKENS + 2 * (PROMPT_TOKENS - CACHED_TOKENS));
            assertThat(gpu.calls)
                    .as("copies with no buffer between")
                    .doesNotContainKeys("gather_blocks", "scatter_blocks");
        }
        try (var decode = new Node(Role.DECODE, Gpus.open(), withDisk);
                var prefill = new Node(Role.PREFILL, Gpus.open(), flags)) {
            assertThat(decode.generate(request, prefill.peer)).map(Token::id).isEqualTo(cold);
            assertLoaded(decode, Tier.DISK, 0);
            assertLoaded(prefill, Tier.PEER, PROMPT_TOKENS - CACHED_TOKENS);
        }
    }

    private static TieredCache cache(Node node) {
        return node.worker.backend().orElseThrow().engine().cache();
    }

    private static void assertLoaded(Node node, Tier tier, int computedTokens) {
        assertThat(cache(node).use())
                .allSatisfy(use -> assertThat(use.loadedTokens())
                        .as(use.tier().label())
                        .isEqualTo(use.tier() == tier ? CACHED_TOKENS : 0));
        assertThat(node.worker.backend().orElseThrow().engine().totals().prefilledTokens())
                .isEqualTo(computedTokens);
    }
}
