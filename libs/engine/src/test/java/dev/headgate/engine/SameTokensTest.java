package dev.headgate.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.runtime.ElementType;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Same request, same tokens: every run is compared, bit for bit, with each request alone on an empty cache. */
class SameTokensTest {
    private static final List<Generation> REQUESTS = List.of(
            request(5, Sampling.greedy(3)),
            request(140, new Sampling(0.9f, 0.9f, 50, 0.01f, 0.3f, 0.2f, 1.1f, 42, 3)),
            request(64, Sampling.greedy(3)),
            request(95, new Sampling(1.2f, 1, 0, 0, 0, 0, 1, -7, 3)));

    private static List<List<String>> alone;

    @BeforeAll
    static void runEachAlone() {
        try (var rig = rig(1, 512, 64)) {
            alone = REQUESTS.stream()
                    .map(request -> rig.generate(request).bits())
                    .toList();
            assertThat(rig.engine.totals().cachedTokens()).isZero();
        }
        assertThat(alone).allMatch(tokens -> tokens.size() == 40);
    }

    @ParameterizedTest
    @CsvSource({"1, 512", "2, 1", "3, 7", "2, 33"})
    void inABatchWithOtherThreadsAndChunks(int threads, int chunk) {
        try (var rig = rig(threads, chunk, 64)) {
            assertThat(bits(rig.generateTogether(REQUESTS))).isEqualTo(alone);
        }
    }

    @Test
    void fromThePrefixCache() {
        try (var rig = rig(2, 512, 64)) {
            rig.generateTogether(REQUESTS);

            List<TestEngine.Run> again = rig.generateTogether(REQUESTS);

            assertThat(again).extracting(TestEngine.Run::cachedTokens).containsExactly(0, 128, 32, 64);
            assertThat(bits(again)).isEqualTo(alone);
        }
    }

    @Test
    void afterPreemption() {
        try (var rig = rig(2, 512, 8)) {
            assertThat(bits(rig.generateTogether(REQUESTS.reversed())).reversed())
                    .isEqualTo(alone);
            assertThat(bits(rig.generateTogether(List.of(REQUESTS.get(0), REQUESTS.get(1)))))
                    .isEqualTo(alone.subList(0, 2));
            assertThat(rig.engine.totals().preemptions()).isPositive();
        }
    }

    @Test
    void whenAnotherEngineGoesOnFromTheMiddle() {
        try (var rig = rig(2, 512, 64)) {
            int[] emitted = alone.get(1).stream()
                    .limit(17)
                    .mapToInt(token -> Integer.parseInt(token.split(" ", 2)[0]))
                    .toArray();

            assertThat(rig.generate(REQUESTS.get(1).resumed(1, emitted)).bits())
                    .isEqualTo(alone.get(1).subList(17, 40));
        }
    }

    @Test
    void butNotWithAnotherSeed() {
        try (var rig = rig(2, 512, 64)) {
            assertThat(rig.generate(request(95, new Sampling(1.2f, 1, 0, 0, 0, 0, 1, -8, 3)))
                            .bits())
                    .isNotEqualTo(alone.get(3));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {Jvm.COLD, Jvm.WARM})
    @Tag("slow")
    void onAColdAndAWarmJvm(String flags, @TempDir Path folder) throws Exception {
        assertThat(Jvm.output(SameTokensTest.class, flags, folder)).isEqualTo(alone.get(1));
    }

    public static void main(String[] args) {
        try (var rig = rig(2, 512, 64)) {
            rig.generate(REQUESTS.get(1)).bits().forEach(System.out::println);
        }
    }

    private static TestEngine rig(int threads, int chunk, int pages) {
        return new TestEngine("qwen3", ElementType.BFLOAT16, threads, chunk, pages);
    }

    private static Generation request(int length, Sampling sampling) {
        return TestEngine.generation(
                new SplittableRandom(length).ints(length, 0, 512).toArray(), 40, sampling);
    }

    private static List<List<String>> bits(List<TestEngine.Run> runs) {
        return runs.stream().map(TestEngine.Run::bits).toList();
    }
}
