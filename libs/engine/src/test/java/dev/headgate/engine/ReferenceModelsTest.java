package dev.headgate.engine;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Token;
import dev.headgate.runtime.ElementType;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The models against what transformers computes for the same checkpoints. */
class ReferenceModelsTest {

    record Case(String name, int[] promptIds, int[] outputIds, int[][] topIds, float[][] topLogprobs) {}

    record Expected(List<Case> cases) {}

    @ParameterizedTest
    @ValueSource(
            strings = {
                "llama",
                "qwen2",
                "qwen3",
                "odd/llama-f16-sharded",
                "odd/qwen2-f32-yarn",
                "odd/qwen3-bf16-wide-heads",
                "deepseek-v4",
                "deepseek-v4-quantised",
                "odd/deepseek-v4-saved",
                "odd/deepseek-v4-modules",
                "odd/deepseek-v4-packed",
                "qwen3.5",
                "qwen3.5-moe",
                "gemma4",
                "gemma4-moe",
                "gemma4-edge",
                "qwen3-moe",
                "gpt-oss",
                "mistral",
                "phi3",
                "llama-fp8",
                "llama-awq",
                "llama-w4a16"
            })
    void float32GivesTheSameTokensAndLogprobs(String fixture) throws IOException {
        assertReferenceAnswers(fixture, TestEngine.ofRanks(1, fixture, 2, 128));
    }

    /** At 8, two ranks share each KV head. */
    @ParameterizedTest
    @CsvSource({
        "llama, 2",
        "llama, 4",
        "llama, 8",
        "qwen2, 2",
        "qwen2, 4",
        "qwen3, 2",
        "qwen3, 4",
        "deepseek-v4, 2",
        "deepseek-v4, 4",
        "deepseek-v4-quantised, 2",
        "deepseek-v4-quantised, 4",
        "qwen3.5, 2",
        "qwen3.5, 4",
        "qwen3.5-moe, 2",
        "gemma4, 2",
        "gemma4, 4",
        "gemma4-moe, 2",
        "gemma4-edge, 2",
        "qwen3-moe, 4",
        "gpt-oss, 2",
        "mistral, 2",
        "phi3, 2",
        "llama-fp8, 2",
        "llama-awq, 2",
        "llama-w4a16, 2"
    })
    void soDoSeveralRanks(String fixture, int ranks) throws IOException {
        assertReferenceAnswers(fixture, TestEngine.ofRanks(ranks, fixture, 1, 128));
    }

    static void assertReferenceAnswers(String fixture, TestEngine rig) throws IOException {
        try (rig) {
            for (Case expected : cases(fixture)) {
                List<Token> tokens = rig.generate(TestEngine.generation(
                                expected.promptIds(), expected.outputIds().length, Sampling.greedy(20)))
                        .tokens;

                assertThat(tokens.stream().mapToInt(Token::id).toArray())
                        .as(expected.name())
                        .isEqualTo(expected.outputIds());
                assertThat(tokens.stream().flatMap(token -> errors(expected, token)))
                        .as(expected.name())
                        .allMatch(error -> error < 1e-3);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"llama", "qwen2", "qwen3"})
    void aBfloat16CacheStaysWithinItsLimits(String fixture) throws IOException {
        List<Float> errors = sortedErrors(fixture, ElementType.BFLOAT16);

        assertThat(errors.get(errors.size() / 2)).isBetween(1e-4f, 0.02f);
        assertThat(errors.getLast()).isLessThan(0.15f);
    }

    /** Rounding can swap a chosen entry or expert, so the largest errors have no limit. */
    @Test
    void aSparseModelsNarrowCachesStayWithinTheirLimits() throws IOException {
        List<Float> bfloat16 = sortedErrors("deepseek-v4", ElementType.BFLOAT16);
        List<Float> fp8Keys = sortedErrors("deepseek-v4", ElementType.FLOAT8_E4M3);

        assertThat(fp8Keys).isNotEqualTo(bfloat16);
        assertThat(List.of(bfloat16, fp8Keys)).allSatisfy(errors -> {
            assertThat(errors.get(errors.size() / 2)).isBetween(1e-4f, 0.03f);
            assertThat(errors.get(errors.size() * 9 / 10)).isLessThan(0.4f);
        });
    }

    @ParameterizedTest
    @CsvSource({"llama, 1", "qwen2, 2", "deepseek-v4, 1"})
    void int8WeightsStayWithinTheirLimits(String fixture, int ranks) throws IOException {
        List<Float> errors = sortedErrors(fixture, TestEngine.ofInt8(ranks, fixture));

        assertThat(errors.get(errors.size() / 2)).isBetween(1e-3f, 0.25f);
    }

    @Test
    void int8WeightsAreAnotherModelToPeersAndCaches() {
        Model model = Model.of(
                ModelFolder.local(TestEngine.FIXTURES.resolve("llama")).config(),
                ElementType.FLOAT32,
                ElementType.FLOAT32);

        assertThat(Footprint.digest(model, Weights.dummy().quantized()))
                .isNotEqualTo(Footprint.digest(model, Weights.dummy()));
    }

    private static List<Float> sortedErrors(String fixture, ElementType keyType) throws IOException {
        return sortedErrors(fixture, new TestEngine(fixture, ElementType.BFLOAT16, keyType, 2, 128, 64));
    }

    /** With the expected tokens fed in. */
    static List<Float> sortedErrors(String fixture, TestEngine rig) throws IOException {
        List<Float> errors = new ArrayList<>();
        try (rig) {
            for (Case expected : cases(fixture)) {
                for (int step = 0; step < expected.outputIds().length; step++) {
                    Generation fed = TestEngine.generation(expected.promptIds(), step + 1, Sampling.greedy(20))
                            .resumed(0, Arrays.copyOf(expected.outputIds(), step));
                    errors(expected, rig.generate(fed).tokens.getFirst()).forEach(errors::add);
                }
            }
        }
        Collections.sort(errors);

        assertThat(errors).hasSize(fixture.endsWith(".json") ? 120 : 960);
        return errors;
    }

    private static Stream<Float> errors(Case expected, Token token) {
        List<Integer> ids = Arrays.stream(token.logprobs().topIds()).boxed().toList();
        int step = token.index();
        return IntStream.range(0, 5)
                .mapToObj(rank -> ids.contains(expected.topIds()[step][rank])
                        ? Math.abs(token.logprobs().topValues()[ids.indexOf(expected.topIds()[step][rank])]
                                - expected.topLogprobs()[step][rank])
                        : Float.POSITIVE_INFINITY);
    }

    private static List<Case> cases(String fixture) throws IOException {
        return JsonMapper.builder()
                .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
                .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
                .build()
                .readValue(
                        TestEngine.FIXTURES
                                .resolve(fixture.endsWith(".json") ? fixture : fixture + "/expected.json")
                                .toFile(),
                        Expected.class)
                .cases();
    }
}
