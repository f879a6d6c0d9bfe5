package dev.headgate.engine.model;

import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.runtime.KvShape;

/** The dimensions of a Llama, Qwen2 or Qwen3 model, and the few switches in which those families differ. */
record DenseConfig(
        int vocabulary,
        int contextLength,
        int maxContextLength,
        int layers,
        int hidden,
        int intermediate,
        int queryHeads,
        int kvHeads,
        int headSize,
        float normEpsilon,
        Rope rope,
        boolean qkvBias,
        boolean outputBias,
        boolean mlpBias,
        boolean headNorms,
        boolean tiedEmbeddings,
        Encoding encoding) {

    static DenseConfig read(ModelConfig config) {
        String type = config.modelType();
        requireSupported(config);
        int hidden = config.width("hidden_size");
        int queryHeads = config.parts("num_attention_heads");
        int kvHeads = config.positiveInt("num_key_value_heads", queryHeads);
        int headSize = config.positiveInt("head_dim", type.equals("qwen3") ? 128 : hidden / queryHeads);
        if (queryHeads % kvHeads != 0) {
            throw new ModelFileException(config.origin() + ": num_key_value_heads (" + kvHeads
                    + ") does not divide num_attention_heads (" + queryHeads + ")");
        }
        if (headSize == 0 || headSize % 2 != 0 || headSize > KvShape.MAX_HEAD_SIZE) {
            throw new ModelFileException(config.origin() + ": the head size (" + headSize + ") must be even, from 2 to "
                    + KvShape.MAX_HEAD_SIZE);
        }
        boolean attentionBias = !type.equals("qwen2") && config.flag("attention_bias", false);
        return new DenseConfig(
                config.vocabSize(),
                config.contextLength(),
                Rope.reach(config),
                config.parts("num_hidden_layers"),
                hidden,
                config.width("intermediate_size"),
                queryHeads,
                kvHeads,
                headSize,
                (float) config.number("rms_norm_eps", 1e-6),
                Rope.read(config, headSize),
                config.flag("qkv_bias", attentionBias || type.equals("qwen2")),
                config.flag("attention_out_bias", attentionBias),
                type.equals("llama") && config.flag("mlp_bias", false),
                type.equals("qwen3"),
                config.flag("tie_word_embeddings", false),
                Encoding.plain(config));
    }

    private static void requireSupported(ModelConfig config) {
        if (config.has("quantization_config") || config.has("quantization")) {
            throw new ModelFileException(config.origin()
                    + ": quantised checkpoints of this family are not supported; use the bf16, f16 or f32 release");
        }

        // Qwen's window applies only from max_window_layers on, which may be no layer at all.
        boolean slides = config.has("layer_types")
                ? config.texts("layer_types").contains("sliding_attention")
                : config.flag("use_sliding_window", false)
                        && config.count("max_window_layers", 0) < config.parts("num_hidden_layers");
        if (slides) {
            throw new ModelFileException(config.origin() + ": sliding-window attention is not supported");
        }
    }

    int queryWidth() {
        return queryHeads * headSize;
    }

    int kvWidth() {
        return kvHeads * headSize;
    }
}
