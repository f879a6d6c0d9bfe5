package dev.headgate.modelfiles.gguf;

import static dev.headgate.modelfiles.gguf.GgufException.quote;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Map;

/** Writes a model's dimensions as {@code config.json} would give them. Errors name the GGUF's own keys. */
record Hyperparameters(Keys keys, Architecture architecture) {
    static Hyperparameters read(Metadata metadata, Map<String, GgufTensor> tensors) {
        String kind = metadata.text("general.type", "model");
        if (!kind.equals("model")) {
            throw GgufException.unsupported(
                    metadata.file(), "a GGUF of type " + quote(kind), "give the file of the model itself");
        }
        var keys = new Keys(metadata, metadata.text("general.architecture"), tensors);
        return new Hyperparameters(keys, Architecture.of(keys));
    }

    /** Whether rows 2i and 2i + 1 of each query and key head are Hugging Face's rows i and i + half the head. */
    boolean interleavesHeads() {
        return architecture == Architecture.LLAMA || architecture == Architecture.MISTRAL3;
    }

    ObjectNode config() {
        Metadata metadata = keys.metadata();
        if (!metadata.flag(keys.full("attention.causal"), true)) {
            throw keys.unsupported("attention that is not causal", "Headgate runs causal language models");
        }
        keys.require("attention.value_length", keys.headSize());
        int heads = keys.parts("attention.head_count");
        ObjectNode config = JsonNodeFactory.instance
                .objectNode()
                .put("model_type", architecture.modelType)
                .put("converted_to_gguf", true)
                .put("max_position_embeddings", metadata.integer(keys.full("context_length"), 1, Integer.MAX_VALUE))
                .put("vocab_size", keys.vocabulary())
                .put("num_hidden_layers", keys.layers())
                .put("hidden_size", keys.width("embedding_length"))
                .put("num_attention_heads", heads)
                .put(
                        "num_key_value_heads",
                        keys.has("attention.head_count_kv") ? keys.widthOfLayer("attention.head_count_kv", 0) : heads)
                .put("head_dim", keys.headSize())
                .put("rms_norm_eps", keys.positive("attention.layer_norm_rms_epsilon"))
                .put("rope_theta", keys.positive("rope.freq_base", 1e4))
                .put("tie_word_embeddings", !keys.tensors().containsKey(TensorNames.HEAD))
                .put("qkv_bias", keys.tensors().containsKey("blk.0.attn_q.bias"))
                .put("attention_out_bias", keys.tensors().containsKey("blk.0.attn_output.bias"))
                .put("mlp_bias", keys.tensors().containsKey("blk.0.ffn_up.bias"));
        if (architecture != Architecture.QWEN35_MOE) {
            config.put("intermediate_size", keys.widthOfLayer("feed_forward_length", 0));
        }
        architecture.describe(keys, config);
        return config;
    }
}
