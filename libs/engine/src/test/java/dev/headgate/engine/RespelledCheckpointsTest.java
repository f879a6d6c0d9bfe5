package dev.headgate.engine;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.modelfiles.TensorInfo;
import dev.headgate.runtime.ElementType;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A fixture that is saved another way, or whose config contradicts its tensors, is still the same model. */
class RespelledCheckpointsTest {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final String EMBEDDINGS = "model.embed_tokens.weight";

    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource({
        "qwen2, true, lm_head.weight differs from the embeddings",
        "llama, false, has no lm_head.weight",
        "deepseek-v4, true, head.weight differs from the embeddings",
        "odd/deepseek-v4-modules, false, has no head.weight"
    })
    void tensorsDecideWhetherEmbeddingsAreTied(String fixture, boolean tied, String warning) throws IOException {
        save(fixture, "{'tie_word_embeddings': " + tied + "}", List::of);

        assertSameModel(fixture);
        assertThat(weights(folder).warnings()).singleElement().asString().contains(warning);
    }

    @ParameterizedTest
    @CsvSource({"lm_head.weight", EMBEDDINGS + " lm_head.weight"})
    void tiedEmbeddingsMayBeStoredUnderEitherNameOrBoth(String names) throws IOException {
        save("llama", "{}", name -> name.equals(EMBEDDINGS) ? List.of(names.split(" ", -1)) : List.of(name));

        assertSameModel("llama");
        assertThat(weights(folder).warnings()).isEmpty();
    }

    @Test
    void namesMayLackTheirPrefix() throws IOException {
        save("llama", "{}", name -> List.of(name.replace("model.", "")));

        assertSameModel("llama");
    }

    @Test
    void namesWithAWrappersPrefixAreExplained() throws IOException {
        save("llama", "{}", name -> List.of("_orig_mod." + name));

        assertThatThrownBy(() -> digest(folder)).hasMessageContaining("it has _orig_mod." + EMBEDDINGS);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            odd/qwen2-f32-yarn | {'rope_parameters': {'rope_type': 'default', 'rope_theta': THETA}, 'rope_scaling': {'type': 'yarn', 'factor': 4, 'original_max_position_embeddings': 128}}
            odd/qwen2-f32-yarn | {'rope_parameters': {'rope_type': 'yarn', 'rope_theta': THETA, 'factor': 4}, 'original_max_position_embeddings': 128}
            odd/qwen2-f32-yarn | {'rope_parameters': {'rope_type': 'yarn', 'rope_theta': THETA, 'factor': null, 'original_max_position_embeddings': 128}}
            odd/qwen2-f32-yarn | {'rope_scaling': {}}
            qwen2              | {'rope_theta': null, 'rope_parameters': {'full_attention': {'rope_theta': 1e6}}}
            qwen2              | {'use_sliding_window': true, 'sliding_window': 8, 'max_window_layers': 2}
            qwen2              | {'use_sliding_window': true, 'layer_types': ['full_attention', 'full_attention']}
            """)
    void keysMayBeSpelledAnotherWay(String fixture, String change) throws IOException {
        String theta = config(fixture).findPath("rope_theta").asText();
        assertThat(Double.parseDouble(theta)).isNotEqualTo(10_000);
        save(fixture, change.replace("THETA", theta), List::of);

        assertSameModel(fixture);
    }

    @Test
    void gemmasWideHeadsMayBeListedByLayer() throws IOException {
        var text = (ObjectNode) config("gemma4").required("text_config");
        text.remove(List.of("global_head_dim", "num_global_key_value_heads"));
        text.putObject("per_layer_config").putObject("02").put("head_dim", 64).put("num_key_value_heads", 4);
        save("gemma4", "{'text_config': " + text + "}", List::of);
        assertSameModel("gemma4");
    }

    /** GPTQ packs the same codes along the inputs, and in plain order. */
    @Test
    void awqsWeightsGiveItsAnswersInGptqsLayout() throws IOException {
        save(
                "llama-awq",
                "{'quantization_config': {'quant_method': 'gptq', 'checkpoint_format': 'gptq_v2', 'sym': false, 'group_size': %s}}"
                        .formatted(config("llama-awq").findPath("group_size")),
                List::of,
                RespelledCheckpointsTest::asGptq);
        assertSameModel("llama-awq");
    }

    private static Stored asGptq(String name, Stored awq) {
        if (!name.endsWith("qweight") && !name.endsWith("qzeros")) {
            return awq;
        }
        IntBuffer from = ByteBuffer.wrap(awq.data()).order(LITTLE_ENDIAN).asIntBuffer();
        byte[] data = new byte[awq.data().length];
        IntBuffer to = ByteBuffer.wrap(data).order(LITTLE_ENDIAN).asIntBuffer();
        int outputs = 8 * awq.shape().getLast().intValue();
        boolean zeros = name.endsWith("qzeros");
        for (int nibble = 0; nibble < 2 * data.length; nibble++) {
            int code = (from.get(nibble / 8) >>> (nibble % 8 * 4)) & 15;
            int row = nibble / outputs;
            int output =
                    nibble % outputs / 8 * 8 + List.of(0, 2, 4, 6, 1, 3, 5, 7).get(nibble % 8);
            int word = zeros ? nibble / 8 : row / 8 * outputs + output;
            to.put(word, to.get(word) | (code << ((zeros ? output : row) % 8 * 4)));
        }
        return new Stored(zeros ? awq.shape() : List.of(awq.shape().getFirst() / 8, (long) outputs), data);
    }

    private record Stored(List<Long> shape, byte[] data) {}

    /** In its answers, and in the digest of its weights, by which workers pair and find cached KV. */
    private void assertSameModel(String fixture) throws IOException {
        ReferenceModelsTest.assertReferenceAnswers(fixture, TestEngine.ofRanks(1, folder.toString(), 1, 128));
        assertThat(digest(folder)).isEqualTo(digest(TestEngine.FIXTURES.resolve(fixture)));
        assertThat(Footprint.onCpu(model(folder), weights(folder), 1).unusedTensors())
                .isEmpty();
    }

    /** @param naming under which names to store a tensor */
    private void save(String fixture, String change, Function<String, List<String>> naming) throws IOException {
        save(fixture, change, naming, (_, stored) -> stored);
    }

    private void save(
            String fixture,
            String change,
            Function<String, List<String>> naming,
            BiFunction<String, Stored, Stored> repacking)
            throws IOException {
        JSON.writeValue(folder.resolve("config.json").toFile(), config(fixture).setAll((ObjectNode)
                JSON.readTree(change.replace('\'', '"'))));
        Checkpoint source = Checkpoint.open(ModelFolder.local(TestEngine.FIXTURES.resolve(fixture)));
        ObjectNode header = JSON.createObjectNode();
        var data = new ByteArrayOutputStream();
        for (TensorInfo tensor : source.tensors()) {
            for (String name : naming.apply(tensor.name())) {
                try (var mapped = source.map(tensor)) {
                    Stored stored = repacking.apply(
                            name, new Stored(tensor.shape(), mapped.data().toArray(ValueLayout.JAVA_BYTE)));
                    header.putObject(name)
                            .put("dtype", tensor.type().name())
                            .putPOJO("shape", stored.shape())
                            .putPOJO("data_offsets", List.of(data.size(), data.size() + tensor.byteSize()));
                    data.write(stored.data());
                }
            }
        }
        byte[] table = JSON.writeValueAsBytes(header);
        var file = ByteBuffer.allocate(Long.BYTES + table.length + data.size()).order(LITTLE_ENDIAN);
        Files.write(
                folder.resolve("model.safetensors"),
                file.putLong(table.length).put(table).put(data.toByteArray()).array());
    }

    private static ObjectNode config(String fixture) throws IOException {
        return (ObjectNode) JSON.readTree(
                TestEngine.FIXTURES.resolve(fixture + "/config.json").toFile());
    }

    private static Model model(Path path) {
        return Model.of(ModelFolder.local(path).config(), ElementType.FLOAT32, ElementType.FLOAT32);
    }

    private static Weights weights(Path path) {
        return model(path).weights(Checkpoint.open(ModelFolder.local(path)));
    }

    private static String digest(Path path) {
        return Footprint.digest(model(path), weights(path));
    }
}
