package dev.headgate.runtime;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The sampling parameters for one token. In order: penalties, bias, mask, temperature, top-k, top-p, min-p. Tokens tied
 * at a cut are all kept.
 *
 * @param temperature 0 takes the best token, the lowest id of equals
 * @param topK 0 keeps all
 * @param promptTokens presence and frequency count only the tokens after these; repetition counts them all
 * @param uniform the random number, in [0, 1)
 * @param topLogprobs how many alternatives to report; negative for no logprobs at all
 * @param bias added to these tokens' logits
 * @param allowed a bit for each token, at least one of them set; null allows all
 * @param forced the token to report whatever the logits are, or {@link #FREE}
 */
public record Draw(
        float temperature,
        int topK,
        float topP,
        float minP,
        float presencePenalty,
        float frequencyPenalty,
        float repetitionPenalty,
        int promptTokens,
        double uniform,
        int topLogprobs,
        Map<Integer, Float> bias,
        int @Nullable [] allowed,
        int forced) {
    public static final int FREE = -1;

    public Draw(
            float temperature,
            int topK,
            float topP,
            float minP,
            float presencePenalty,
            float frequencyPenalty,
            float repetitionPenalty,
            int promptTokens,
            double uniform,
            int topLogprobs) {
        this(
                temperature,
                topK,
                topP,
                minP,
                presencePenalty,
                frequencyPenalty,
                repetitionPenalty,
                promptTokens,
                uniform,
                topLogprobs,
                Map.of(),
                null,
                FREE);
    }

    static Draw scoring(int token, int topLogprobs) {
        return new Draw(0, 0, 1, 0, 0, 0, 1, 0, 0, topLogprobs, Map.of(), null, token);
    }

    public boolean penalized() {
        return repetitionPenalty != 1 || presencePenalty != 0 || frequencyPenalty != 0;
    }
}
