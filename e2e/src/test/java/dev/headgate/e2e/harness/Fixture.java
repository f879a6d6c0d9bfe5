package dev.headgate.e2e.harness;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** A folder under {@code fixtures}, whose README describes the recorded answers. */
public enum Fixture {
    LLAMA,
    QWEN2,
    QWEN3,
    QWEN3_5,
    QWEN3_5_MOE,
    GEMMA4,
    GEMMA4_MOE,
    GEMMA4_EDGE,
    QWEN3_MOE,
    GPT_OSS,
    MISTRAL,
    PHI3,
    LLAMA_FP8,
    LLAMA_AWQ,
    LLAMA_W4A16,
    DEEPSEEK_V4,
    /** Its config only. */
    DEEPSEEK_V4_FLASH,
    /** Answers only. */
    SMOLLM2;

    private static final int TINY_VOCABULARY = 512;
    private static final double TOLERANCE = 1e-3;

    /** Enough to include the reference's best five, however near ties are ranked. */
    private static final int ALTERNATIVES = 20;

    /** Fields that a fixture does not record are null. */
    public record Case(
            String name,
            List<Map<String, String>> messages,
            List<Integer> promptIds,
            List<Integer> outputIds,
            String outputText,
            List<Double> outputLogprobs,
            List<List<Integer>> topIds,
            List<List<Double>> topLogprobs) {
        public Request request() {
            return messages == null ? Request.completion(promptIds) : Request.chat(messages);
        }

        /** Asks for this case, and holds the reply to the float32 tolerance. */
        public Reply check(Endpoint router, boolean streamed) {
            Reply reply = router.complete(
                    request().exactly(outputIds.size()).logprobs(ALTERNATIVES).streamed(streamed));

            String label = name + (streamed ? ", streamed" : "");
            assertThat(reply.promptIds()).as(label).isEqualTo(promptIds);
            assertThat(reply.output().ids()).as(label).isEqualTo(outputIds);
            assertThat(reply.output().text()).as(label).isEqualTo(outputText);
            assertThat(reply.output().finishReason()).as(label).isEqualTo("length");
            assertThat(reply.promptTokens()).as(label).isEqualTo(promptIds.size());
            assertThat(reply.completionTokens()).as(label).isEqualTo(outputIds.size());
            assertThat(reply.output().logprobs()).as(label).hasSameSizeAs(outputIds);
            for (int step = 0; step < outputIds.size(); step++) {
                Reply.Logprobs actual = reply.output().logprobs().get(step);
                List<Double> expected = topLogprobs.get(step);
                assertThat(actual.chosen())
                        .as("%s, step %d", label, step)
                        .isCloseTo(expected.getFirst(), within(TOLERANCE));
                for (int rank = 0; rank < expected.size(); rank++) {
                    assertThat(actual.top().get(topIds.get(step).get(rank)))
                            .as("%s, step %d, rank %d", label, step, rank)
                            .isCloseTo(expected.get(rank), within(TOLERANCE));
                }
            }
            return reply;
        }

        @Override
        public String toString() {
            return name;
        }
    }

    /** A prompt for the tiny checkpoints that shares no page with one of another seed. */
    public static List<Integer> randomPrompt(long seed, int tokens) {
        return new SplittableRandom(seed)
                .ints(tokens, 0, TINY_VOCABULARY)
                .boxed()
                .toList();
    }

    public Path folder() {
        return Checkout.ROOT
                .resolve("fixtures")
                .resolve(name().toLowerCase(Locale.ROOT).replace("3_5", "3.5").replace('_', '-'));
    }

    public List<Case> cases() {
        return List.of(Json.MAPPER.convertValue(read("expected.json").required("cases"), Case[].class));
    }

    /** One token's keys and values, in all heads and layers. */
    public long kvValuesPerToken() {
        JsonNode config = read("config.json");
        int headSize = config.path("head_dim")
                .asInt(config.required("hidden_size").intValue()
                        / config.required("num_attention_heads").intValue());
        return 2L
                * config.required("num_hidden_layers").intValue()
                * config.required("num_key_value_heads").intValue()
                * headSize;
    }

    /** Copies the model into {@code target}, with these fields of its config replaced. */
    public Path copyTo(Path target, Map<String, Object> configChanges) throws IOException {
        try (Stream<Path> files = Files.list(folder())) {
            for (Path file : files.toList()) {
                Files.write(target.resolve(file.getFileName()), Files.readAllBytes(file));
            }
        }
        var config = (ObjectNode) read("config.json");
        configChanges.forEach(config::putPOJO);
        Json.MAPPER.writeValue(target.resolve("config.json").toFile(), config);
        return target;
    }

    private JsonNode read(String file) {
        try {
            return Json.parse(Files.readString(folder().resolve(file)));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
