package dev.headgate.engine.model.family;

import dev.headgate.engine.model.ConfigChecks;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Rope;
import dev.headgate.engine.model.layer.Decoder;
import dev.headgate.engine.model.layer.DecoderLayer;
import dev.headgate.engine.model.layer.DecoderModel;
import dev.headgate.engine.model.layer.Experts;
import dev.headgate.engine.model.layer.Heads;
import dev.headgate.engine.model.layer.SelfAttention;
import dev.headgate.engine.model.layer.SelfAttention.Trait;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Gating;
import java.util.List;

/** Windows and full attention in turn, with sinks, and experts in every layer. */
final class GptOss {

    private GptOss() {}

    static Model read(ModelConfig config, ElementType cacheType) {
        // In the releases that others have expanded to bfloat16, the experts' matrices are transposed.
        boolean packed = config.section("quantization_config")
                .filter(section -> section.text("quant_method", "").equals("mxfp4"))
                .isPresent();
        List<Boolean> full = new ConfigChecks(config)
                .silu()
                .require(
                        packed || config.flag("converted_to_gguf", false),
                        "gpt-oss needs the quant_method mxfp4; use the original release, or a GGUF")
                .fullLayers("sliding_attention", 2);
        boolean biased = config.flag("attention_bias", true);
        Heads heads = Heads.read(config, 64);
        SelfAttention attention = new SelfAttention(heads, Rope.read(config, heads.size()))
                .with(Trait.SINKS)
                .with(Trait.QKV_BIAS, biased)
                .with(Trait.OUTPUT_BIAS, biased);
        SelfAttention windowed =
                attention.sliding(config.width("sliding_window")).with(Trait.RING);
        int count = config.parts("num_local_experts");
        var gating = new Gating(
                (float) config.number("swiglu_alpha", 1.702), 0, 1, (float) config.number("swiglu_limit", 7));
        var experts = new Experts(
                "mlp.experts.",
                "mlp.router",
                "num_local_experts",
                count,
                config.upTo("num_experts_per_tok", count),
                config.width("intermediate_size"),
                gating,
                true,
                true);
        return new DecoderModel(
                Decoder.read(config, 1e-5, 0, false),
                i -> new DecoderLayer(full.get(i) ? attention : windowed, experts),
                cacheType);
    }
}
