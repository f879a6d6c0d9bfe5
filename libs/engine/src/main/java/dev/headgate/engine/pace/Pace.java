package dev.headgate.engine.pace;

import dev.headgate.protocol.StepFit;
import dev.headgate.protocol.message.Cost;
import dev.headgate.runtime.Span;
import java.util.List;
import java.util.function.LongSupplier;

/** An engine's speed. Its thread records the steps; any thread may read the cost. */
public final class Pace {
    private static final int RATED_PROMPT_TOKENS = 512;

    /** Reading the weights once takes about as long as computing this many tokens. */
    private static final double STEP_OVERHEAD_TOKENS = 8;

    private static final double UNMEASURED_SECONDS_PER_TOKEN = 1e-3;
    private static final double KEPT_PER_STEP = 0.98;
    private static final double HALF_LIFE_CHUNKS = 8;

    private final LongSupplier nanoClock;
    private final int chunkTokens;
    private final StepFit prefill;
    private final StepFit decode;
    private volatile Cost cost;

    /** @param parityTokens the context at which a token's attention costs as much as the rest of the model */
    public Pace(int chunkTokens, double parityTokens, LongSupplier nanoClock) {
        this.nanoClock = nanoClock;
        this.chunkTokens = chunkTokens;
        this.prefill = new StepFit(STEP_OVERHEAD_TOKENS, parityTokens, UNMEASURED_SECONDS_PER_TOKEN);
        this.decode = new StepFit(STEP_OVERHEAD_TOKENS, parityTokens, UNMEASURED_SECONDS_PER_TOKEN);
        this.cost = fitted();
    }

    public Cost cost() {
        return cost;
    }

    public long nanoTime() {
        return nanoClock.getAsLong();
    }

    /** Replaces what is known of prefill with a rate for a 512-token prompt, which holds until the next is measured. */
    public void assumePrefillRate(double tokensPerSecond) {
        prefill.rescale(RATED_PROMPT_TOKENS / tokensPerSecond / cost.prefillSeconds(0, RATED_PROMPT_TOKENS));
        cost = fitted();
    }

    public double expectedSeconds(List<Span> step) {
        int rows = step.stream().mapToInt(Span::count).sum();
        return fitFor(step).cost().seconds(1, rows, pairs(step) * rows / tokens(step));
    }

    /** Spans hold computed tokens only, so cache hits cannot inflate the rate. */
    public void record(List<Span> step, long startNanos) {
        record(step, (nanoTime() - startNanos) / 1e9, 0);
    }

    /** A step with drafts counts as the plain steps that it stood for, so that the cost stays the time between two tokens. */
    public void record(List<Span> step, double seconds, long acceptedGuesses) {
        double steps = 1 + (double) acceptedGuesses / step.size();
        double kept = KEPT_PER_STEP * Math.pow(0.5, tokens(step) / (HALF_LIFE_CHUNKS * chunkTokens));
        fitFor(step).add(steps, steps * tokens(step), steps * pairs(step), seconds, kept);
        cost = fitted();
    }

    private Cost fitted() {
        return new Cost(prefill.cost(), decode.cost(), chunkTokens);
    }

    private StepFit fitFor(List<Span> step) {
        return tokens(step) > step.size() ? prefill : decode;
    }

    /** Without guesses. */
    private static int tokens(List<Span> step) {
        return step.stream()
                .mapToInt(span -> span.count() - span.checks().size())
                .sum();
    }

    private static double pairs(List<Span> step) {
        return step.stream()
                .mapToDouble(span ->
                        Cost.pairs(span.from(), span.end() - span.checks().size()))
                .sum();
    }
}
