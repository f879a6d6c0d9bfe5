package dev.headgate.protocol.message;

import static java.util.Objects.requireNonNull;

/**
 * How to pick each token. The sampler keeps no state: a token is a function of these values, the tokens before it
 * and their logits.
 *
 * @param temperature 0 is greedy
 * @param topK 0 keeps the whole vocabulary
 * @param topLogprobs how many alternatives to report with each token's logprob, or {@link #NO_LOGPROBS}
 */
public record Sampling(
        float temperature,
        float topP,
        int topK,
        float minP,
        float presencePenalty,
        float frequencyPenalty,
        float repetitionPenalty,
        long seed,
        int topLogprobs,
        Steering steering) {
    public static final int NO_LOGPROBS = -1;
    public static final int MAX_TOP_LOGPROBS = 20;

    public Sampling {
        requireNonNull(steering, "steering");
        require(Float.isFinite(temperature) && temperature >= 0, "temperature");
        require(topP >= 0 && topP <= 1, "top_p");
        require(topK >= 0, "top_k");
        require(minP >= 0 && minP <= 1, "min_p");
        require(Float.isFinite(presencePenalty), "presence_penalty");
        require(Float.isFinite(frequencyPenalty), "frequency_penalty");
        require(Float.isFinite(repetitionPenalty) && repetitionPenalty > 0, "repetition_penalty");
        require(topLogprobs >= NO_LOGPROBS && topLogprobs <= MAX_TOP_LOGPROBS, "top_logprobs");
    }

    public Sampling(
            float temperature,
            float topP,
            int topK,
            float minP,
            float presencePenalty,
            float frequencyPenalty,
            float repetitionPenalty,
            long seed,
            int topLogprobs) {
        this(
                temperature,
                topP,
                topK,
                minP,
                presencePenalty,
                frequencyPenalty,
                repetitionPenalty,
                seed,
                topLogprobs,
                Steering.NONE);
    }

    public Sampling with(long newSeed, Steering newSteering) {
        return new Sampling(
                temperature,
                topP,
                topK,
                minP,
                presencePenalty,
                frequencyPenalty,
                repetitionPenalty,
                newSeed,
                topLogprobs,
                newSteering);
    }

    public Sampling withTopLogprobs(int count) {
        return new Sampling(
                temperature,
                topP,
                topK,
                minP,
                presencePenalty,
                frequencyPenalty,
                repetitionPenalty,
                seed,
                count,
                steering);
    }

    public static Sampling greedy(int topLogprobs) {
        return new Sampling(0, 1, 0, 0, 0, 0, 1, 0, topLogprobs);
    }

    private static void require(boolean inRange, String field) {
        if (!inRange) {
            throw new IllegalArgumentException(field + " is out of range");
        }
    }
}
