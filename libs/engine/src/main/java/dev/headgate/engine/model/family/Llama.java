package dev.headgate.engine.model.family;

import dev.headgate.engine.model.ConfigChecks;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Rope;
import dev.headgate.engine.model.layer.Decoder;
import dev.headgate.engine.model.layer.DecoderLayer;
import dev.headgate.engine.model.layer.DecoderModel;
import dev.headgate.engine.model.layer.GatedMlp;
import dev.headgate.engine.model.layer.Heads;
import dev.headgate.engine.model.layer.SelfAttention;
import dev.headgate.engine.model.layer.SelfAttention.Trait;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.runtime.ElementType;

final class Llama {
    private Llama() {}

    static Model read(ModelConfig config, ElementType cacheType) {
        var block = new DecoderLayer(
                attention(config, 0, config.flag("attention_bias", false)),
                GatedMlp.read(config, config.flag("mlp_bias", false), false));
        return new DecoderModel(Decoder.read(config), _ -> block, cacheType);
    }

    /**
     * Attention over the whole context. A GGUF says of each bias whether it has it.
     *
     * @param headSize zero for the model's width over its heads
     */
    static SelfAttention attention(ModelConfig config, int headSize, boolean biased) {
        new ConfigChecks(config).silu().noWindow();
        Heads heads = Heads.read(config, headSize);
        return new SelfAttention(heads, Rope.read(config, heads.size()))
                .with(Trait.QKV_BIAS, config.flag("qkv_bias", biased))
                .with(Trait.OUTPUT_BIAS, config.flag("attention_out_bias", biased));
    }
}
