package dev.headgate.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.runtime.ElementType;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Same request, same tokens: with a delta net, with windows and shared keys, and with experts and sinks. */
@ParameterizedClass
@ValueSource(strings = {"qwen3.5-moe", "gemma4-edge", "gpt-oss"})
record FamiliesSameTokensTest(String fixture) {
    private static final int[] TEXT = new SplittableRandom(1).ints(700, 0, 512).toArray();
    private static final List<Generation> REQUESTS = List.of(
            request(0, 5, Sampling.greedy(3)),
            request(10, 570, new Sampling(0.9f, 0.9f, 50, 0.01f, 0.3f, 0.2f, 1.1f, 42, 3)),
            request(20, 128, Sampling.greedy(3)),
            request(30, 60, new Sampling(1.2f, 1, 0, 0, 0, 0, 1, -7, 3)));
    private static final Map<String, List<List<String>>> ALONE = new HashMap<>();

    @ParameterizedTest
    @CsvSource({"1, 512", "3, 7", "2, 130"})
    void inABatchWithOtherThreadsAndChunks(int threads, int chunk) {
        try (var rig = rig(threads, chunk, 64)) {
            assertThat(rig.generateTogether(REQUESTS)).map(TestEngine.Run::bits).isEqualTo(alone());
        }
    }

    @Test
    void fromTheStateSavedNearEachPromptsEnd() {
        try (var rig = rig(2, 512, 64)) {
            rig.generateTogether(REQUESTS);
            List<TestEngine.Run> again = rig.generateTogether(REQUESTS);
            assertThat(again).map(TestEngine.Run::cachedTokens).containsExactly(0, 544, 96, 32);
            assertThat(again).map(TestEngine.Run::bits).isEqualTo(alone());
        }
    }

    @Test
    void afterPreemption() {
        try (var rig = rig(2, 512, 21)) {
            List<TestEngine.Run> runs = rig.generateTogether(List.of(REQUESTS.get(1), REQUESTS.get(3)));
            assertThat(rig.engine.totals().preemptions()).isPositive();
            assertThat(runs).map(TestEngine.Run::bits).containsExactly(alone().get(1), alone().get(3));
        }
    }

    @Test
    void whenAnotherEngineGoesOnFromTheMiddle() {
        List<String> whole = alone().get(1);
        int[] emitted = whole.stream()
                .limit(17)
                .mapToInt(token -> Integer.parseInt(token.split(" ", 2)[0]))
                .toArray();
        assertThat(cold(REQUESTS.get(1).resumed(1, emitted))).isEqualTo(whole.subList(17, 30));
    }

    private List<List<String>> alone() {
        return ALONE.computeIfAbsent(
                fixture, _ -> REQUESTS.stream().map(this::cold).toList());
    }

    private List<String> cold(Generation request) {
        try (var rig = rig(1, 512, 64)) {
            return rig.generate(request).bits();
        }
    }

    private TestEngine rig(int threads, int chunk, int pages) {
        return new TestEngine(fixture, ElementType.BFLOAT16, threads, chunk, pages);
    }

    private static Generation request(int from, int length, Sampling sampling) {
        return TestEngine.generation(Arrays.copyOfRange(TEXT, from, from + length), 30, sampling);
    }
}
