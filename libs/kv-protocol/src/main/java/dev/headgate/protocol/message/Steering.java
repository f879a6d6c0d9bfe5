package dev.headgate.protocol.message;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What only some requests ask of the sampler. A grammar's state follows from the output so far, so any worker can go on.
 *
 * @param bias added to these tokens' logits
 * @param scoresPrompt whether to report the logprobs of the prompt tokens that are computed
 * @param minTokens until the output has so many, a stop token is drawn only if the grammar allows nothing else
 */
public record Steering(Map<Integer, Float> bias, @Nullable Grammar grammar, boolean scoresPrompt, int minTokens) {
    public static final Steering NONE = new Steering(Map.of(), null, false);

    public Steering {
        bias = Map.copyOf(bias);
        if (!bias.values().stream().allMatch(Float::isFinite)) {
            throw new IllegalArgumentException("logit_bias is out of range");
        }
    }

    public Steering(Map<Integer, Float> bias, @Nullable Grammar grammar, boolean scoresPrompt) {
        this(bias, grammar, scoresPrompt, 0);
    }
}
