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

/** Phi-3 and Phi-4: Mistral with fused projections, and RoPE on a part of each head. */
final class Phi3 {
    private Phi3() {}

    static Model read(ModelConfig config, ElementType cacheType) {
        new ConfigChecks(config)
                .silu()
                .flag("attention_bias", false)
                .flag("mlp_bias", false)
                .flag("lm_head_bias", false);
        Heads heads = Heads.read(config, 0);
        SelfAttention attention = new SelfAttention(heads, Rope.partial(config, heads.size(), 1)).with(Trait.FUSED);
        var block = new DecoderLayer(Mistral.windowed(config, attention), GatedMlp.read(config, false, true));
        return new DecoderModel(Decoder.read(config, 1e-5, 0, false), _ -> block, cacheType);
    }
}
