package dev.headgate.engine.model.layer;

import dev.headgate.engine.model.Rope;
import dev.headgate.engine.model.quantized.Quantization;
import dev.headgate.modelfiles.ModelConfig;

/**
 * What every family's config says of its model as a whole.
 *
 * @param normOffset added to the weights of its norms
 */
public record Decoder(
        int vocabulary,
        int contextLength,
        int maxContextLength,
        int layers,
        int hidden,
        float epsilon,
        float normOffset,
        boolean tiedEmbeddings,
        Quantization quantization) {
    public static Decoder read(ModelConfig config) {
        return read(config, 1e-6, 0, false);
    }

    public static Decoder read(ModelConfig config, double defaultEpsilon, float normOffset, boolean tiedByDefault) {
        return new Decoder(
                config.vocabSize(),
                config.contextLength(),
                Rope.reach(config),
                config.parts("num_hidden_layers"),
                config.width("hidden_size"),
                (float) config.number("rms_norm_eps", defaultEpsilon),
                normOffset,
                config.flag("tie_word_embeddings", tiedByDefault),
                Quantization.read(config));
    }
}
