package dev.headgate.engine.model;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.modelfiles.TensorType;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.runtime.ElementType;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** DeepSeek-V4-Flash at its real size, as far as that can go without its weights. */
class FlashTest {
    private static final Path FLASH = Path.of(System.getProperty("headgate.root"), "fixtures", "deepseek-v4-flash");

    private record Tensor(TensorType type, List<Integer> shape) {
        long bytes() {
            return shape.stream().mapToLong(size -> size).reduce(type.bits() / 8, Math::multiplyExact);
        }
    }

    private final ModelConfig config = ModelFolder.local(FLASH).config();
    private final Model model = Model.of(config, ElementType.BFLOAT16, ElementType.BFLOAT16);
    private final Map<String, Tensor> tensors = new LinkedHashMap<>();

    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource({
        "BFLOAT16, BFLOAT16, 5376, 1344, 160",
        "BFLOAT16, FLOAT8_E4M3, 5376, 693, 160",
        "FLOAT8_E4M3, FLOAT8_E4M3, 3066, 693, 91.25"
    })
    void theCacheIsThreeGroupsAndAWindowState(
            ElementType entries, ElementType keys, double indexed, double keyBytes, double pooled) {
        CacheLayout layout = Model.of(config, entries, keys).layout();

        assertThat(layout.groups())
                .map(group -> (double) group.rowBytes() / group.tokensPerRow())
                .containsExactly(indexed, keyBytes, pooled);
        assertThat(layout.pageTokens()).isEqualTo(128);
        assertThat(layout.blockBytes(Block.Kind.TAIL)).isBetween(3_600_000L, 6_100_000L);
    }

    @Test
    void theLoaderAccountsForEveryNameShapeAndType() throws IOException {
        listPublishedTensors();
        long stored = tensors.values().stream().mapToLong(Tensor::bytes).sum();
        add("mtp.0.norm.weight", TensorType.BF16, 4096);

        Footprint loaded = Footprint.onGpu(model, model.weights(checkpoint()), 1, ElementType.BFLOAT16);

        assertThat(tensors).hasSizeGreaterThan(43 * 256 * 6);
        assertThat(loaded.unusedTensors()).isEmpty();
        // FP8 scales are held for each row, not each tile.
        assertThat(loaded.weightBytes()).isCloseTo(stored, within(stored / 500));
        assertThat(Footprint.onGpu(model, Weights.dummy(), 1, ElementType.BFLOAT16)
                        .weightBytes())
                .as("what config.json alone implies")
                .isEqualTo(loaded.weightBytes());
    }

    @ParameterizedTest
    @CsvSource({
        "layers.42.ffn.experts.255.w2.scale, BF16, 4096, 64, scales must be",
        "layers.42.ffn.experts.255.w2.weight, I8, 4096, 2048, 'implies [4096, 1024]'",
        "layers.7.ffn.experts.9.w3.weight, F8_E4M3, 2048, 4096, must have the same type",
        "layers.2.attn.wo_a.scale, F8_E8M0, 64, 128, 'implies [64, 32]'",
        "head.weight, F8_E4M3, 129280, 4096, 'only BF16, F16 and F32'"
    })
    @Tag("slow")
    void andRefusesAWrongOne(String name, TensorType type, int rows, int columns, String message) throws IOException {
        listPublishedTensors();
        add(name, type, rows, columns);
        Weights weights = model.weights(checkpoint());

        assertThatThrownBy(() -> Footprint.onCpu(model, weights, 1))
                .isInstanceOf(ModelFileException.class)
                .hasMessageContainingAll(name, message);
    }

    private void listPublishedTensors() {
        int hidden = size("hidden_size");
        int streams = size("hc_mult");
        add("embed.weight", TensorType.BF16, size("vocab_size"), hidden);
        add("head.weight", TensorType.BF16, size("vocab_size"), hidden);
        add("norm.weight", TensorType.BF16, hidden);
        addMixer("hc_head", streams, 1);
        for (int i = 0; i < size("num_hidden_layers"); i++) {
            String layer = "layers." + i + ".";
            for (String block : List.of("attn", "ffn")) {
                addMixer(layer + "hc_" + block, streams * (2 + streams), 3);
                add(layer + block + "_norm.weight", TensorType.BF16, hidden);
            }
            addAttention(layer + "attn.", config.counts("compress_ratios").get(i));
            addExperts(layer + "ffn.", i < size("num_hash_layers"));
        }
    }

    private void addMixer(String prefix, int coefficients, int kinds) {
        add(prefix + "_fn", TensorType.F32, coefficients, size("hc_mult") * size("hidden_size"));
        add(prefix + "_base", TensorType.F32, coefficients);
        add(prefix + "_scale", TensorType.F32, kinds);
    }

    private void addAttention(String prefix, int ratio) {
        int hidden = size("hidden_size");
        int queries = size("num_attention_heads") * size("head_dim");
        int grouped = size("o_groups") * size("o_lora_rank");
        addFp8(prefix + "wq_a", size("q_lora_rank"), hidden);
        addFp8(prefix + "wq_b", queries, size("q_lora_rank"));
        addFp8(prefix + "wkv", size("head_dim"), hidden);
        addFp8(prefix + "wo_a", grouped, queries / size("o_groups"));
        addFp8(prefix + "wo_b", hidden, grouped);
        add(prefix + "q_norm.weight", TensorType.BF16, size("q_lora_rank"));
        add(prefix + "kv_norm.weight", TensorType.BF16, size("head_dim"));
        add(prefix + "attn_sink", TensorType.F32, size("num_attention_heads"));
        if (ratio > 0) {
            addCompressor(prefix + "compressor.", ratio, size("head_dim"));
        }
        if (ratio == 4) {
            addCompressor(prefix + "indexer.compressor.", ratio, size("index_head_dim"));
            addFp8(prefix + "indexer.wq_b", size("index_n_heads") * size("index_head_dim"), size("q_lora_rank"));
            add(prefix + "indexer.weights_proj.weight", TensorType.BF16, size("index_n_heads"), hidden);
        }
    }

    private void addCompressor(String prefix, int ratio, int width) {
        int channels = ratio == 4 ? 2 * width : width;
        add(prefix + "wkv.weight", TensorType.BF16, channels, size("hidden_size"));
        add(prefix + "wgate.weight", TensorType.BF16, channels, size("hidden_size"));
        add(prefix + "norm.weight", TensorType.BF16, width);
        add(prefix + "ape", TensorType.F32, ratio, channels);
    }

    private void addExperts(String prefix, boolean byToken) {
        int experts = size("n_routed_experts");
        add(prefix + "gate.weight", TensorType.BF16, experts, size("hidden_size"));
        if (byToken) {
            add(prefix + "gate.tid2eid", TensorType.I64, size("vocab_size"), size("num_experts_per_tok"));
        } else {
            add(prefix + "gate.bias", TensorType.F32, experts);
        }
        for (String part : List.of("w1", "w2", "w3")) {
            int rows = size(part.equals("w2") ? "hidden_size" : "moe_intermediate_size");
            int columns = size(part.equals("w2") ? "moe_intermediate_size" : "hidden_size");
            addFp8(prefix + "shared_experts." + part, rows, columns);
            for (int expert = 0; expert < experts; expert++) {
                add(prefix + "experts." + expert + "." + part + ".weight", TensorType.I8, rows, columns / 2);
                add(prefix + "experts." + expert + "." + part + ".scale", TensorType.F8_E8M0, rows, columns / 32);
            }
        }
    }

    private void addFp8(String module, int rows, int columns) {
        add(module + ".weight", TensorType.F8_E4M3, rows, columns);
        add(module + ".scale", TensorType.F8_E8M0, Math.ceilDiv(rows, 128), Math.ceilDiv(columns, 128));
    }

    private void add(String name, TensorType type, Integer... shape) {
        tensors.put(name, new Tensor(type, List.of(shape)));
    }

    private int size(String key) {
        return config.positiveInt(key);
    }

    /** A real header, and a hole for the data. */
    private Checkpoint checkpoint() throws IOException {
        Map<String, Object> entries = new LinkedHashMap<>();
        long end = 0;
        for (var named : tensors.entrySet()) {
            Tensor tensor = named.getValue();
            entries.put(
                    named.getKey(),
                    Map.of(
                            "dtype",
                            tensor.type(),
                            "shape",
                            tensor.shape(),
                            "data_offsets",
                            List.of(end, end + tensor.bytes())));
            end += tensor.bytes();
        }
        byte[] header = new ObjectMapper().writeValueAsBytes(entries);
        try (var file = new RandomAccessFile(folder.resolve("model.safetensors").toFile(), "rw")) {
            file.writeLong(Long.reverseBytes(header.length));
            file.write(header);
            file.setLength(file.length() + end);
        }
        Files.copy(FLASH.resolve("config.json"), folder.resolve("config.json"));
        return Checkpoint.open(ModelFolder.local(folder));
    }
}
