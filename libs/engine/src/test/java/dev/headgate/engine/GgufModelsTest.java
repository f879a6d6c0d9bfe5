package dev.headgate.engine;

import java.io.IOException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What llama.cpp's converter made of a checkpoint, against what transformers computes for that checkpoint. */
class GgufModelsTest {
    @ParameterizedTest
    @CsvSource({
        "llama.gguf, llama, 1",
        "llama.gguf, llama, 2",
        "qwen2.gguf, qwen2, 1",
        "qwen3.gguf, qwen3, 1",
        "llama-f16-00002-of-00003.gguf, odd/llama-f16-sharded, 1",
        "qwen2-f32-yarn.gguf, odd/qwen2-f32-yarn, 1"
    })
    void float32GivesTheSameTokensAndLogprobs(String file, String original, int ranks) throws IOException {
        ReferenceModelsTest.assertReferenceAnswers(original, Rig.ofRanks(ranks, "gguf/" + file, 1, 128));
    }
}
