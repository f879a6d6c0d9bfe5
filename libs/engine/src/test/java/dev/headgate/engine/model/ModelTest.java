package dev.headgate.engine.model;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.engine.model.quantized.Quantization;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.modelfiles.TensorType;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cpu.CpuDevice;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ModelTest {
    private static final Path LLAMA = Path.of(System.getProperty("headgate.root"), "fixtures", "llama");

    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            {"model_type": "mamba"}                               | unsupported architecture: model_type mamba
            {"architectures": ["LlamaForSequenceClassification"]} | unsupported architecture
            {"quantization_config": {"bits": 4}}                  | quantised
            {"hidden_act": "gelu"}                                | hidden_act gelu
            {"use_sliding_window": true}                          | sliding-window
            {"rope_scaling": {"type": "dynamic", "factor": 2}}    | RoPE scaling dynamic
            {"partial_rotary_factor": 0.5}                        | partial_rotary_factor
            {"num_key_value_heads": 3}                            | does not divide
            {"hidden_size": 2000000000}                           | hidden_size must be at most
            {"num_hidden_layers": 2000000000}                     | num_hidden_layers must be at most
            {"head_dim": 1024}                                    | head size (1024)
            {"intermediate_size": 128}                            | has shape [256, 256], but the model's config implies [128, 256]
            {"num_hidden_layers": 9}                              | lacks tensor model.layers.
            {"quantization": {"bits": 4}}                         | quantised
            {"rope_scaling": {"type": "linear", "factor": 2}, "rope_parameters": {"partial_rotary_factor": 0.5}} | partial_rotary_factor
            """)
    void refusesWhatItWouldComputeWrongly(String change, String message) throws IOException {
        assertRefused(LLAMA, change, message);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            {"compress_ratios": [0, 4, 128]}                     | has 3 items for 4 layers
            {"compress_ratios": [0, 4, 8, 4]}                    | compress_ratios has 8
            {"compress_ratios": [0, 4, "128", 4]}                | must be a list of integers
            {"compress_ratios": [4, 4, 128, 4]}                  | lacks tensor layers.0.attn.compressor.wkv.weight
            {"mlp_layer_types": ["moe", "dense", "moe", "moe"]}  | mlp_layer_types has dense
            {"num_hash_layers": 3}                               | lacks tensor layers.2.ffn.gate.tid2eid
            {"num_key_value_heads": 2}                           | num_key_value_heads must be 1
            {"scoring_func": "softmax"}                          | scoring_func must be sqrtsoftplus
            {"qk_rope_head_dim": 66}                             | qk_rope_head_dim (66)
            {"head_dim": 1024}                                   | at most 512
            {"vocab_size": 1000000000}                           | vocab_size must be at most
            {"n_routed_experts": 1000000000}                     | n_routed_experts must be at most
            {"norm_topk_prob": false}                            | norm_topk_prob must be true
            {"topk_method": "group_limited_greedy"}              | topk_method must be noaux_tc
            {"quantization_config": {}, "expert_dtype": "int3"}  | expert_dtype must be fp4 or fp8
            {"o_groups": 3}                                      | o_groups must divide
            {"num_experts_per_tok": 9}                           | at most n_routed_experts
            {"quantization_config": {"quant_method": "awq"}}     | quant_method awq
            {"o_lora_rank": 16}                                  | has shape [128, 128], but the model's config implies [64, 128]
            """)
    void refusesASparseModelThatItWouldComputeWrongly(String change, String message) throws IOException {
        assertRefused(LLAMA.resolveSibling("deepseek-v4"), change, message);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            gpt-oss   | {"layer_types": ["chunked_attention"]}      | layer_types has 1 items for 4 layers
            gpt-oss   | {"quantization_config": null}               | needs the quant_method mxfp4
            mistral   | {"model_type": "ministral3"}                | model_type ministral3
            phi3      | {"lm_head_bias": true}                      | lm_head_bias must be false
            gemma4    | {"attn_logit_softcapping": 50}              | attn_logit_softcapping is not supported
            qwen3.5   | {"output_gate_type": "sigmoid"}             | output_gate_type sigmoid
            llama-awq | {"quantization_config": {"quant_method": "awq", "version": "gemv"}} | version
            llama-awq | {"quantization_config": {"quant_method": "gptq", "desc_act": true, "group_size": 32}} | desc_act
            llama-awq | {"quantization_config": {"quant_method": "bitsandbytes"}} | bitsandbytes
            """)
    void refusesInOtherFamiliesWhatItWouldComputeWrongly(String fixture, String change, String message)
            throws IOException {
        assertRefused(LLAMA.resolveSibling(fixture), change, message);
    }

    @Test
    void gemma26bsWindowsHoldNoKeysForTheWholeContext() throws IOException {
        var text = (ObjectNode) new ObjectMapper()
                .readTree(LLAMA.resolveSibling("gemma4-moe/config.json").toFile())
                .required("text_config");
        text.put("global_head_dim", 512)
                .put("num_global_key_value_heads", 2)
                .put("hidden_size", 2816)
                .put("intermediate_size", 2112)
                .put("num_hidden_layers", 30)
                .put("num_attention_heads", 16)
                .put("num_key_value_heads", 8)
                .put("head_dim", 256)
                .put("num_experts", 128)
                .put("top_k_experts", 8)
                .put("moe_intermediate_size", 704)
                .put("sliding_window", 1024)
                .put("vocab_size", 262144)
                .remove("layer_types");
        copyWith(LLAMA.resolveSibling("gemma4-moe"), "{\"text_config\": " + text + "}");
        Model model = Model.of(ModelFolder.local(folder).config(), ElementType.BFLOAT16, ElementType.BFLOAT16);

        assertThat(model.layout().blockBytes(Block.Kind.PAGE))
                .as("five full layers")
                .isEqualTo(32L * 5 * 2 * 2 * 512 * 2);
        assertThat(model.layout().blockBytes(Block.Kind.TAIL))
                .as("25 windows, with two spare pages")
                .isEqualTo((1024L + 64) * 25 * 2 * 8 * 256 * 2);
        assertThat(Footprint.onGpu(model, Weights.dummy(), 1, ElementType.BFLOAT16)
                                .weightBytes()
                        / 2e9)
                .as("billions of parameters")
                .isBetween(25.2, 25.3);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "'modules_to_not_convert': ['self_attn']",
                "'modules_to_not_convert': ['model.layers.*.self_attn', 'mlp.gate']",
                "'ignore': ['re:.*attn.*']",
                "'dynamic': {'-:.*attn.*': {}}"
            })
    void theEstimateCountsWhatAQuantiserLeftPlain(String rule) throws IOException {
        copyWith(
                LLAMA,
                "{'quantization_config': {'quant_method': 'gptq', 'group_size': 32, %s}}"
                        .formatted(rule)
                        .replace('\'', '"'));
        Quantization quantization = Quantization.read(ModelFolder.local(folder).config());

        assertThat(quantization.of("model.layers.1.self_attn.q_proj").type()).isEqualTo(TensorType.BF16);
        assertThat(quantization.of("model.layers.1.mlp.gate_proj").type()).isEqualTo(TensorType.Q4_0);
    }

    @Test
    void refusesAnExpertThatDoesNotExist() throws IOException {
        copyWithByte(LLAMA.resolveSibling("deepseek-v4"), "layers.1.ffn.gate.tid2eid", 8);

        assertThatThrownBy(() -> digest(folder))
                .hasMessageContaining("tid2eid holds 8, but config.json allows only 0 to 7");
    }

    @Test
    void refusesAnFp8WeightThatIsNotANumber() throws IOException {
        Path source = LLAMA.resolveSibling("deepseek-v4-quantised");
        copyWithByte(source, "layers.1.attn.wkv.weight", 0xff);

        assertThatThrownBy(() -> digest(folder)).hasMessageContaining("layers.1.attn.wkv.weight holds NaN");
    }

    @Test
    void refusesAWindowStateThatNoBlockCouldHold() throws IOException {
        assertRefused(LLAMA.resolveSibling("deepseek-v4-flash"), "{\"sliding_window\": 65536}", "would pass 2 GiB");
    }

    @Test
    void refusesForAGpuWhatOnlyTheCpuCanChoose() throws IOException {
        copyWith(LLAMA.resolveSibling("deepseek-v4-flash"), "{\"index_topk\": 8192}");

        assertThat(Footprint.onCpu(model(folder), Weights.dummy(), 1).weightBytes())
                .isPositive();
        assertThatThrownBy(() -> Footprint.onGpu(model(folder), Weights.dummy(), 1, ElementType.BFLOAT16))
                .hasMessageContaining("index_topk must be at most 4096");
    }

    @Test
    void namesTheTensorsThatAConfigLeavesOut() throws IOException {
        copyWith(LLAMA.resolveSibling("deepseek-v4"), "{\"compress_ratios\": [0, 0, 0, 0]}");
        Weights weights = model(folder).weights(Checkpoint.open(ModelFolder.local(folder)));

        assertThat(Footprint.onCpu(model(folder), weights, 1).unusedTensors())
                .contains("layers.1.attn.compressor.wkv.weight");
    }

    private void copyWithByte(Path source, String tensor, int first) throws IOException {
        Files.copy(source.resolve("config.json"), folder.resolve("config.json"));
        byte[] checkpoint = Files.readAllBytes(source.resolve("model.safetensors"));
        long offset = Checkpoint.open(ModelFolder.local(source))
                .find(tensor)
                .orElseThrow()
                .fileOffset();
        checkpoint[(int) offset] = (byte) first;
        Files.write(folder.resolve("model.safetensors"), checkpoint);
    }

    private void copyWith(Path source, String change) throws IOException {
        var json = new ObjectMapper();
        ObjectNode config =
                (ObjectNode) json.readTree(source.resolve("config.json").toFile());
        json.writeValue(folder.resolve("config.json").toFile(), config.setAll((ObjectNode) json.readTree(change)));
        if (Files.exists(source.resolve("model.safetensors"))) {
            Files.copy(source.resolve("model.safetensors"), folder.resolve("model.safetensors"));
        }
    }

    private void assertRefused(Path source, String change, String message) throws IOException {
        copyWith(source, change);

        assertThatThrownBy(() -> digest(folder))
                .isInstanceOf(ModelFileException.class)
                .hasMessageContaining(message);
    }

    @Test
    void oneChangedBitChangesTheDigest() throws IOException {
        Files.copy(LLAMA.resolve("config.json"), folder.resolve("config.json"));
        byte[] checkpoint = Files.readAllBytes(LLAMA.resolve("model.safetensors"));
        checkpoint[checkpoint.length / 2] ^= 1;
        Files.write(folder.resolve("model.safetensors"), checkpoint);

        assertThat(digest(folder)).isNotEqualTo(digest(LLAMA));
    }

    @Test
    void dummyWeightsAreTheSameOnEveryWorker() {
        assertThat(digest(LLAMA, Weights.dummy()))
                .isEqualTo(digest(LLAMA, Weights.dummy()))
                .isNotEqualTo(Weights.dummy().digest());
    }

    @ParameterizedTest
    @ValueSource(strings = {"deepseek-v4", "deepseek-v4-quantised"})
    void dummyWeightsFitASparseModel(String fixture) {
        Path path = LLAMA.resolveSibling(fixture);

        assertThat(digest(path, Weights.dummy()))
                .isEqualTo(digest(path, Weights.dummy()))
                .isNotEqualTo(digest(path));
    }

    private static Model model(Path path) {
        return Model.of(ModelFolder.local(path).config(), ElementType.BFLOAT16, ElementType.BFLOAT16);
    }

    private static String digest(Path path) {
        return digest(path, model(path).weights(Checkpoint.open(ModelFolder.local(path))));
    }

    private static String digest(Path path, Weights weights) {
        Model model = model(path);
        var pool = new PoolShape(model.layout(), 1, 1);
        try (var device = new CpuDevice(1)) {
            model.compile(device, weights, pool, device.allocate(pool.bytes()), 1);
        }
        return weights.digest();
    }
}
