package dev.headgate.router.models;

import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;

/** What a request gets for the settings that it leaves out. */
public record SamplingDefaults(float temperature, float topP, int topK, float minP, float repetitionPenalty) {
    static final SamplingDefaults OPENAI = new SamplingDefaults(1, 1, 0, 0, 1);

    static SamplingDefaults of(ModelConfig generation) {
        return new SamplingDefaults(
                within(generation, "temperature", 0, 100, OPENAI.temperature),
                within(generation, "top_p", 0, 1, OPENAI.topP),
                (int) Math.max(0, within(generation, "top_k", -1, Integer.MAX_VALUE, OPENAI.topK)),
                within(generation, "min_p", 0, 1, OPENAI.minP),
                within(generation, "repetition_penalty", 0.01, 100, OPENAI.repetitionPenalty));
    }

    private static float within(ModelConfig generation, String key, double least, double most, float fallback) {
        double value = generation.number(key, fallback);
        if (value < least || value > most) {
            throw new ModelFileException(generation.origin() + ": " + key + " cannot be " + value
                    + "; correct it, or use --sampling-defaults openai");
        }
        return (float) value;
    }
}
