package dev.headgate.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What llama.cpp's converter made of a checkpoint, against what transformers computes for that checkpoint. */
class GgufModelsTest {
    private static final String MIXED = "gguf/mixed.gguf";
    private static final String MIXED_ANSWERS = "gguf/mixed.expected.json";

    @ParameterizedTest
    @CsvSource({
        "llama.gguf, llama, 1",
        "llama.gguf, llama, 2",
        "qwen3-bf16-wide-heads.gguf, odd/qwen3-bf16-wide-heads, 1",
        "llama-f16-00002-of-00003.gguf, odd/llama-f16-sharded, 1",
        "qwen2-f32-yarn.gguf, odd/qwen2-f32-yarn, 1",
        "qwen3.5.gguf, qwen3.5, 1",
        "qwen3.5.gguf, qwen3.5, 2",
        "qwen3.5-moe.gguf, qwen3.5-moe, 1",
        "gemma4-moe.gguf, gemma4-moe, 2",
        "gemma4-edge.gguf, gemma4-edge, 1",
        "qwen3-moe.gguf, qwen3-moe, 1",
        "phi3.gguf, phi3, 1"
    })
    void float32GivesTheSameTokensAndLogprobs(String file, String original, int ranks) throws IOException {
        ReferenceModelsTest.assertReferenceAnswers(original, TestEngine.ofRanks(ranks, "gguf/" + file, 1, 128));
    }

    /** GGUF does not record the limit on gpt-oss's gates, which the fixture has lower than the published models. */
    @Test
    void gptOssGivesTheBitsOfItsCheckpointAtThePublishedLimit(@TempDir Path folder) throws IOException {
        Path original = TestEngine.FIXTURES.resolve("gpt-oss");
        Files.copy(original.resolve("model.safetensors"), folder.resolve("model.safetensors"));
        Files.writeString(
                folder.resolve("config.json"),
                Files.readString(original.resolve("config.json"))
                        .replace("\"swiglu_limit\": 1.5", "\"swiglu_limit\": 7"));
        Generation request =
                TestEngine.generation(new Random(1).ints(150, 0, 512).toArray(), 8, Sampling.greedy(5));
        try (TestEngine converted = TestEngine.ofRanks(1, "gguf/gpt-oss.gguf", 1, 128);
                TestEngine stored = TestEngine.ofRanks(1, folder.toString(), 1, 128)) {
            assertThat(converted.generate(request).bits())
                    .hasSize(8)
                    .isEqualTo(stored.generate(request).bits());
        }
    }

    @Test
    void everyTypeGivesTheAnswersOfItsDequantisedWeights() throws IOException {
        ReferenceModelsTest.assertReferenceAnswers(MIXED_ANSWERS, TestEngine.ofRanks(1, MIXED, 2, 128));
    }

    /** The limits are those of bfloat16 activations, which also keep eight bits. */
    @Test
    void roundedActivationsStayWithinTheirLimits() throws IOException {
        List<Float> errors = ReferenceModelsTest.sortedErrors(MIXED_ANSWERS, TestEngine.rounding(MIXED, 2, 128));

        assertThat(errors.get(errors.size() / 2)).isBetween(1e-3f, 0.08f);
        assertThat(errors.getLast()).isLessThan(0.6f);
    }

    @Test
    void theBitsDependOnNeitherBatchNorChunkNorThreads() {
        List<Generation> generations = IntStream.of(1, 45, 140)
                .mapToObj(length -> TestEngine.generation(
                        new Random(length).ints(length, 0, 512).toArray(), 4, Sampling.greedy(5)))
                .toList();
        List<List<String>> together;
        try (TestEngine rig = TestEngine.rounding(MIXED, 3, 512)) {
            together = rig.generateTogether(generations).stream()
                    .map(TestEngine.Run::bits)
                    .toList();
            assertThat(rig.kernels()).doesNotContain("java");
        }
        try (TestEngine rig = TestEngine.rounding(MIXED, 1, 7)) {
            assertThat(generations.stream().map(each -> rig.generate(each).bits()))
                    .isEqualTo(together);
        }
    }

    @Test
    void twoRanksCutTheBlocksOfARowBetweenThem() throws IOException {
        ReferenceModelsTest.assertReferenceAnswers(MIXED_ANSWERS, TestEngine.ofRanks(2, MIXED, 1, 128));
    }

    @Test
    void ranksThatWouldCutABlockAreRefused() {
        assertThatThrownBy(() -> TestEngine.ofRanks(4, MIXED, 1, 128))
                .hasMessageContainingAll("down_proj", "Q6_K", "lower --tp-size");
    }
}
