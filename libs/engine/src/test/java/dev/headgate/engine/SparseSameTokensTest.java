package dev.headgate.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.runtime.ElementType;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Same request, same tokens, for the model whose cache has a window state. */
class SparseSameTokensTest {
    private static final int[] TEXT = new SplittableRandom(1).ints(700, 0, 512).toArray();
    private static final List<Generation> REQUESTS = List.of(
            request(0, 5, Sampling.greedy(3)),
            request(10, 380, new Sampling(0.9f, 0.9f, 50, 0.01f, 0.3f, 0.2f, 1.1f, 42, 3)),
            request(20, 256, Sampling.greedy(3)),
            request(30, 115, new Sampling(1.2f, 1, 0, 0, 0, 0, 1, -7, 3)));

    private static List<List<String>> alone;

    @BeforeAll
    static void runEachAlone() {
        alone = REQUESTS.stream().map(SparseSameTokensTest::cold).toList();
        assertThat(alone).allMatch(tokens -> tokens.size() == 30);
    }

    @ParameterizedTest
    @CsvSource({"1, 512", "2, 1", "3, 7", "2, 130"})
    void inABatchWithOtherThreadsAndChunks(int threads, int chunk) {
        try (var rig = rig(threads, chunk, 16)) {
            assertThat(rig.generateTogether(REQUESTS)).map(TestEngine.Run::bits).isEqualTo(alone);
        }
    }

    @Test
    void fromTheStateSavedNearEachPromptsEnd() {
        try (var rig = rig(2, 512, 16)) {
            rig.generateTogether(REQUESTS);

            List<TestEngine.Run> again = rig.generateTogether(REQUESTS);

            assertThat(again).map(TestEngine.Run::cachedTokens).containsExactly(0, 256, 128, 0);
            assertThat(again).map(TestEngine.Run::bits).isEqualTo(alone);
        }
    }

    /** The first prompt to leave another at a page with no window state saves one there. */
    @Test
    void fromTheStateSavedWherePromptsPart() {
        try (var rig = rig(2, 512, 16)) {
            List<Generation> parting = IntStream.range(0, 3)
                    .mapToObj(ending -> {
                        int[] prompt = Arrays.copyOf(TEXT, 450);
                        prompt[150] = ending;
                        return TestEngine.generation(prompt, 5, Sampling.greedy(3));
                    })
                    .toList();

            List<TestEngine.Run> runs = parting.stream().map(rig::generate).toList();

            assertThat(runs).map(TestEngine.Run::cachedTokens).containsExactly(0, 0, 128);
            assertThat(runs.getLast().bits()).isEqualTo(cold(parting.getLast()));
        }
    }

    @Test
    void afterPreemption() {
        try (var rig = rig(2, 512, 5)) {
            List<TestEngine.Run> runs = rig.generateTogether(List.of(REQUESTS.get(1), REQUESTS.get(3)));

            assertThat(rig.engine.totals().preemptions()).isPositive();
            assertThat(runs).map(TestEngine.Run::bits).containsExactly(alone.get(1), alone.get(3));
        }
    }

    @Test
    void whenAnotherEngineGoesOnFromTheMiddle() {
        int[] emitted = alone.get(1).stream()
                .limit(17)
                .mapToInt(token -> Integer.parseInt(token.split(" ", 2)[0]))
                .toArray();

        assertThat(cold(REQUESTS.get(1).resumed(1, emitted)))
                .isEqualTo(alone.get(1).subList(17, 30));
    }

    @ParameterizedTest
    @ValueSource(strings = {Jvm.COLD, Jvm.WARM})
    @Tag("slow")
    void onAColdAndAWarmJvm(String flags, @TempDir Path folder) throws Exception {
        assertThat(Jvm.output(SparseSameTokensTest.class, flags, folder)).isEqualTo(alone.get(3));
    }

    public static void main(String[] args) {
        cold(REQUESTS.get(3)).forEach(System.out::println);
    }

    private static List<String> cold(Generation request) {
        try (var rig = rig(1, 512, 16)) {
            return rig.generate(request).bits();
        }
    }

    private static TestEngine rig(int threads, int chunk, int pages) {
        return new TestEngine("deepseek-v4", ElementType.BFLOAT16, threads, chunk, pages);
    }

    private static Generation request(int from, int length, Sampling sampling) {
        return TestEngine.generation(Arrays.copyOfRange(TEXT, from, from + length), 30, sampling);
    }
}
