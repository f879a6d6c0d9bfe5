package dev.headgate.engine.model.family;

import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.layer.Decoder;
import dev.headgate.engine.model.layer.DecoderLayer;
import dev.headgate.engine.model.layer.DecoderModel;
import dev.headgate.engine.model.layer.Experts;
import dev.headgate.engine.model.layer.GatedMlp;
import dev.headgate.engine.model.layer.SelfAttention;
import dev.headgate.engine.model.layer.SelfAttention.Trait;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.runtime.ElementType;
import java.util.List;

/** Qwen2 is Llama with some biases, and Qwen3 has norms of queries and keys in their place. */
final class Qwen {
    private Qwen() {}

    static Model readQwen2(ModelConfig config, ElementType cacheType) {
        var block = new DecoderLayer(
                Llama.attention(config, 0, false).with(Trait.QKV_BIAS, config.flag("qkv_bias", true)),
                GatedMlp.read(config, false, false));
        return new DecoderModel(Decoder.read(config), _ -> block, cacheType);
    }

    static Model readQwen3(ModelConfig config, ElementType cacheType) {
        var block = new DecoderLayer(normed(config, 128), GatedMlp.read(config, false, false));
        return new DecoderModel(Decoder.read(config), _ -> block, cacheType);
    }

    static Model readQwen3Moe(ModelConfig config, ElementType cacheType) {
        SelfAttention attention = normed(config, 0);
        Experts experts = Experts.read(config, config.flag("norm_topk_prob", false));
        List<Integer> dense = config.counts("mlp_only_layers");
        int step = config.positiveInt("decoder_sparse_step", 1);
        return new DecoderModel(
                Decoder.read(config),
                i -> new DecoderLayer(
                        attention,
                        dense.contains(i) || (i + 1) % step != 0 ? GatedMlp.read(config, false, false) : experts),
                cacheType);
    }

    private static SelfAttention normed(ModelConfig config, int headSize) {
        return Llama.attention(config, headSize, config.flag("attention_bias", false))
                .with(Trait.HEAD_NORMS);
    }
}
