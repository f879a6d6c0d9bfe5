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

/** Llama, perhaps with a sliding window in every layer. */
final class Mistral {
    /** A ring takes a whole window for even the shortest request, so it pays only where the context is far longer. */
    private static final int WINDOWS_FOR_RING = 4;

    private Mistral() {}

    static Model read(ModelConfig config, ElementType cacheType) {
        new ConfigChecks(config).silu().absent("layer_types").oneOf("text_model_type", "mistral");
        Heads heads = Heads.read(config, 0);
        var block = new DecoderLayer(
                windowed(config, new SelfAttention(heads, Rope.read(config, heads.size()))),
                GatedMlp.read(config, false, false));
        return new DecoderModel(Decoder.read(config), _ -> block, cacheType);
    }

    static SelfAttention windowed(ModelConfig config, SelfAttention attention) {
        int window = config.positiveInt("sliding_window", SelfAttention.UNLIMITED);
        int context = Rope.reach(config);
        return window >= context
                ? attention
                : attention.sliding(window).with(Trait.RING, window < context / WINDOWS_FOR_RING);
    }
}
