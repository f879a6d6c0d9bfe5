package dev.headgate.modelfiles.gguf;

import static dev.headgate.modelfiles.gguf.GgufException.quote;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Map;

/** Writes a model's dimensions as {@code config.json} would give them. Errors name the GGUF's own keys. */
final class Hyperparameters {
    private static final List<String> ARCHITECTURES = List.of("llama", "qwen2", "qwen3");
    private static final int MAX_WIDTH = 1 << 20;
    private static final int MAX_PARTS = 1 << 10;

    private final Metadata metadata;
    private final Map<String, GgufTensor> tensors;
    private final String architecture;

    Hyperparameters(Metadata metadata, Map<String, GgufTensor> tensors) {
        this.metadata = metadata;
        this.tensors = tensors;
        String kind = metadata.text("general.type", "model");
        if (!kind.equals("model")) {
            throw unsupported("a GGUF of type " + quote(kind), "give the file of the model itself");
        }
        this.architecture = metadata.text("general.architecture");
        if (!ARCHITECTURES.contains(architecture)) {
            throw unsupported(
                    "the architecture " + quote(architecture),
                    "from GGUF, Headgate runs " + String.join(", ", ARCHITECTURES));
        }
    }

    /** Whether rows 2i and 2i + 1 of each query and key head are Hugging Face's rows i and i + half the head. */
    boolean interleavesHeads() {
        return architecture.equals("llama");
    }

    int headSize() {
        return metadata.integer(key("attention.key_length"), 1, MAX_WIDTH, Math.max(1, hidden() / heads()));
    }

    ObjectNode config() {
        int contextLength = metadata.integer(key("context_length"), 1, Integer.MAX_VALUE);
        requirePlainLayers(contextLength);
        ObjectNode config = JsonNodeFactory.instance
                .objectNode()
                .put("model_type", architecture)
                .put("vocab_size", vocabulary())
                .put("max_position_embeddings", contextLength)
                .put("num_hidden_layers", metadata.integer(key("block_count"), 1, MAX_PARTS))
                .put("hidden_size", hidden())
                .put("intermediate_size", metadata.integer(key("feed_forward_length"), 1, MAX_WIDTH))
                .put("num_attention_heads", heads())
                .put("num_key_value_heads", metadata.integer(key("attention.head_count_kv"), 1, MAX_PARTS, heads()))
                .put("head_dim", headSize())
                .put("rms_norm_eps", metadata.positive(key("attention.layer_norm_rms_epsilon")))
                .put("rope_theta", metadata.has(key("rope.freq_base")) ? metadata.positive(key("rope.freq_base")) : 1e4)
                .put("tie_word_embeddings", !tensors.containsKey(TensorNames.HEAD))
                .put("qkv_bias", tensors.containsKey("blk.0.attn_q.bias"))
                .put("attention_out_bias", tensors.containsKey("blk.0.attn_output.bias"))
                .put("mlp_bias", tensors.containsKey("blk.0.ffn_up.bias"));
        addRopeScaling(config);
        addRopeDivisors(config);
        return config;
    }

    private void requirePlainLayers(int contextLength) {
        int experts = metadata.integer(key("expert_count"), 0, Integer.MAX_VALUE, 0);
        if (experts > 0) {
            throw unsupported("a mixture of " + experts + " experts", "from GGUF, Headgate runs dense models");
        }
        if (!metadata.flag(key("attention.causal"), true)) {
            throw unsupported("attention that is not causal", "Headgate runs causal language models");
        }
        int window = metadata.integer(key("attention.sliding_window"), 0, Integer.MAX_VALUE, 0);
        if (window > 0 && window < contextLength) {
            throw unsupported("sliding-window attention", "choose a model without it");
        }
        for (String name : List.of("attention.value_length", "rope.dimension_count")) {
            int size = metadata.integer(key(name), 0, MAX_WIDTH, headSize());
            if (size != headSize()) {
                throw unsupported(key(name) + " of " + size, "it must be the head size, " + headSize());
            }
        }
    }

    private int vocabulary() {
        GgufTensor embedding = tensors.get(TensorNames.EMBEDDING);
        if (embedding == null) {
            throw new GgufException(
                    metadata.file() + " has no " + TensorNames.EMBEDDING + "; give a GGUF with a model's weights");
        }
        if (embedding.shape().size() != 2 || embedding.shape().getFirst() > MAX_WIDTH) {
            throw GgufException.damaged(embedding.file(), embedding.name() + " has the shape " + embedding.shape());
        }
        return embedding.shape().getFirst().intValue();
    }

    private void addRopeScaling(ObjectNode config) {
        String type = metadata.text(key("rope.scaling.type"), "linear");
        if (!List.of("none", "linear", "yarn").contains(type)) {
            throw unsupported("RoPE scaling " + quote(type), "Headgate has linear and yarn");
        }
        requireNeutral("rope.scaling.attn_factor", 1);
        String factor = key(metadata.has(key("rope.scaling.factor")) ? "rope.scaling.factor" : "rope.scale_linear");
        if (type.equals("none") || metadata.number(factor, 0) == 0) {
            return;
        }
        ObjectNode scaling =
                config.putObject("rope_scaling").put("rope_type", type).put("factor", metadata.positive(factor));
        if (type.equals("yarn")) {
            addYarn(scaling);
        }
    }

    private void addYarn(ObjectNode scaling) {
        requireNeutral("rope.scaling.yarn_ext_factor", 1);
        requireNeutral("rope.scaling.yarn_log_multiplier", 0);
        String trainedLength = key("rope.scaling.original_context_length");
        if (metadata.has(trainedLength)) {
            scaling.put("original_max_position_embeddings", metadata.integer(trainedLength, 1, Integer.MAX_VALUE));
        }
        scaling.put("truncate", metadata.flag(key("rope.scaling.yarn_truncate"), true));
        Map.of("attn_factor", "attention_factor", "beta_fast", "beta_fast", "beta_slow", "beta_slow")
                .forEach((own, theirs) -> {
                    if (metadata.has(key("rope.scaling.yarn_" + own))) {
                        scaling.put(theirs, metadata.positive(key("rope.scaling.yarn_" + own)));
                    }
                });
    }

    /** These stand in for the keys of {@code llama3} scaling. */
    private void addRopeDivisors(ObjectNode config) {
        GgufTensor tensor = tensors.get(TensorNames.ROPE_DIVISORS);
        if (tensor == null) {
            return;
        }
        int pairs = headSize() / 2;
        if (!tensor.type().equals("F32") || !tensor.shape().equals(List.of((long) pairs))) {
            throw GgufException.damaged(tensor.file(), tensor.name() + " is not " + pairs + " values of F32");
        }
        ArrayNode divisors = config.putArray("rope_frequency_divisors");
        for (float divisor : Metadata.numbersAt(tensor.source(), tensor.fileOffset(), ValueType.FLOAT32, pairs)) {
            if (!Float.isFinite(divisor) || divisor <= 0) {
                throw GgufException.damaged(tensor.file(), tensor.name() + " holds " + divisor);
            }
            divisors.add((double) divisor);
        }
    }

    private void requireNeutral(String name, int neutral) {
        double value = metadata.number(key(name), neutral);
        if (value != neutral) {
            throw unsupported(key(name) + " of " + (float) value, "it must be " + neutral);
        }
    }

    private int hidden() {
        return metadata.integer(key("embedding_length"), 1, MAX_WIDTH);
    }

    private int heads() {
        return metadata.integer(key("attention.head_count"), 1, MAX_PARTS);
    }

    private String key(String name) {
        return architecture + "." + name;
    }

    private GgufException unsupported(String what, String instead) {
        return GgufException.unsupported(metadata.file(), what, instead);
    }
}
