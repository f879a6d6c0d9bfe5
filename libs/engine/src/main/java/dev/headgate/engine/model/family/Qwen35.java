package dev.headgate.engine.model.family;

import dev.headgate.engine.model.ConfigChecks;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Rope;
import dev.headgate.engine.model.layer.Decoder;
import dev.headgate.engine.model.layer.DecoderLayer;
import dev.headgate.engine.model.layer.DecoderModel;
import dev.headgate.engine.model.layer.DeltaNet;
import dev.headgate.engine.model.layer.Experts;
import dev.headgate.engine.model.layer.ExpertsWithShared;
import dev.headgate.engine.model.layer.GatedMlp;
import dev.headgate.engine.model.layer.Heads;
import dev.headgate.engine.model.layer.SelfAttention;
import dev.headgate.engine.model.layer.SelfAttention.Trait;
import dev.headgate.engine.model.layer.Sublayer;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Gating;
import java.util.List;

/** Mostly gated delta nets, with a layer of gated attention after every few. */
final class Qwen35 {
    private Qwen35() {}

    static Model readDense(ModelConfig config, ElementType cacheType) {
        return read(config, GatedMlp.read(config, false, false), cacheType);
    }

    static Model readMoe(ModelConfig config, ElementType cacheType) {
        new ConfigChecks(config).require(config.counts("mlp_only_layers").isEmpty(), "mlp_only_layers must be empty");
        String widthKey = "shared_expert_intermediate_size";
        var shared = new GatedMlp("mlp.shared_expert.", widthKey, config.width(widthKey), Gating.SILU, false, false);
        return read(config, new ExpertsWithShared(Experts.read(config, true), shared), cacheType);
    }

    private static Model read(ModelConfig config, Sublayer mlp, ElementType cacheType) {
        List<Boolean> full = new ConfigChecks(config)
                .silu()
                .flag("attn_output_gate", true)
                .oneOf("output_gate_type", "silu", "swish")
                .fullLayers("linear_attention", config.positiveInt("full_attention_interval", 4));
        // The converter has already added the one to the norms' weights.
        boolean ofGguf = config.flag("converted_to_gguf", false);
        boolean biased = config.flag("attention_bias", false);
        Heads heads = Heads.read(config, 256);
        SelfAttention attention = new SelfAttention(heads, Rope.partial(config, heads.size(), 0.25))
                .with(Trait.HEAD_NORMS)
                .with(Trait.GATED)
                .with(Trait.QKV_BIAS, biased)
                .with(Trait.OUTPUT_BIAS, biased);
        DeltaNet deltaNet = DeltaNet.read(config, ofGguf);
        return new DecoderModel(
                Decoder.read(config, 1e-6, ofGguf ? 0 : 1, false),
                i -> new DecoderLayer(full.get(i) ? attention : deltaNet, mlp),
                cacheType);
    }
}
