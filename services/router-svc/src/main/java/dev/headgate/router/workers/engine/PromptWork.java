package dev.headgate.router.workers.engine;

import dev.headgate.protocol.message.Cost;

/** The terms of a cost, summed over some prompts. */
record PromptWork(double prompts, double tokens, double pairs) {
    static final PromptWork NONE = new PromptWork(0, 0, 0);

    /** @param prompts among which the tokens are divided */
    static PromptWork of(int cachedTokens, int totalTokens, int prompts) {
        return new PromptWork(1, totalTokens - cachedTokens, Cost.pairs(cachedTokens, totalTokens) / prompts);
    }

    PromptWork plus(PromptWork other) {
        return new PromptWork(prompts + other.prompts, tokens + other.tokens, pairs + other.pairs);
    }

    PromptWork times(double factor) {
        return new PromptWork(factor * prompts, factor * tokens, factor * pairs);
    }

    double seconds(Cost.Step cost) {
        return cost.seconds(prompts, tokens, pairs);
    }
}
