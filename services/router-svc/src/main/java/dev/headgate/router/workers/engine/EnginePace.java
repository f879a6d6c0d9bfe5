package dev.headgate.router.workers.engine;

import dev.headgate.protocol.StepFit;
import dev.headgate.protocol.message.Cost;
import dev.headgate.protocol.net.Loop;
import java.time.Duration;

/**
 * An engine's speed, as it shows from outside. Prefill's cost is the time that a prompt takes of a busy engine, so on
 * one that computes several at once it is less than the wait for any one of them.
 */
final class EnginePace {
    /**
     * These shapes, and the rates before any sample, err on the fast side. An estimate that is too fast is corrected by
     * the first prompt, and the queue is then reviewed. One that is too slow refuses the prompts that would correct it.
     */
    private static final double PROMPT_OVERHEAD_TOKENS = 128;

    private static final double PROMPT_PARITY_TOKENS = 32_768;
    private static final double PROMPT_SECONDS_PER_TOKEN = 5e-5;
    private static final double STEP_OVERHEAD_STREAMS = 32;
    private static final double STEP_PARITY_TOKENS = 4096;
    private static final double STEP_SECONDS_PER_STREAM = 3e-4;

    /** What a slow processor would take, for an engine that has shown nothing yet. */
    private static final double SLOW_SECONDS_PER_TOKEN = 0.02;

    private static final double SLOW_SECONDS_PER_STEP = 0.2;

    private static final double KEPT_PER_SAMPLE = 0.92;
    private static final double FAR_FASTER = 4;

    /** For so long after a prompt was timed, weaker evidence is ignored. */
    private static final Duration TRUST = Duration.ofMinutes(1);

    /** Prompts are sent this far ahead, so that a batching engine never runs dry. */
    private static final double LEAD_SECONDS = 0.25;

    private static final int UNMEASURED_LEAD_TOKENS = 2048;
    private static final double MOST_LANES = 64;

    /** The counters of fewer tokens mostly show the engine's warm-up. */
    private static final double LEAST_COUNTED_TOKENS = 2048;

    private final Loop loop;
    private final StepFit prefill = promptFit();
    private final StepFit alone = promptFit();
    private final StepFit decode = new StepFit(STEP_OVERHEAD_STREAMS, STEP_PARITY_TOKENS, STEP_SECONDS_PER_STREAM);
    private PromptWork typical = PromptWork.of(0, UNMEASURED_LEAD_TOKENS, 1);
    private boolean anySent;
    private boolean prefillKnown;
    private boolean aloneKnown;
    private boolean decodeKnown;
    private boolean lastWasFarFaster;
    private long trustedUntilNanos;
    private double countedTokens;
    private double countedSeconds;
    private double streamSeconds = 5;

    EnginePace(Loop loop) {
        this.loop = loop;
        this.trustedUntilNanos = loop.nanoTime();
    }

    private static StepFit promptFit() {
        return new StepFit(PROMPT_OVERHEAD_TOKENS, PROMPT_PARITY_TOKENS, PROMPT_SECONDS_PER_TOKEN);
    }

    /** A prompt is one step, since the engine's own chunks cannot be seen. */
    Cost cost() {
        return new Cost(prefill.cost(), decode.cost(), Integer.MAX_VALUE);
    }

    double seconds(PromptWork work) {
        return work.seconds(prefill.cost());
    }

    /** If each prompt had the engine to itself, and none of it went on waiting for a slot. */
    double secondsAlone(PromptWork work) {
        return work.seconds((aloneKnown ? alone : prefill).cost());
    }

    /** With a wide margin, for telling a slow engine from one that hangs. */
    double slowestSeconds(PromptWork work, double steps, int streams) {
        double tokens = work.tokens() + PROMPT_OVERHEAD_TOKENS * work.prompts();
        double prompts = prefillKnown
                ? Math.max(seconds(work), tokens * seconds(typical) / typical.tokens())
                : work.tokens() * SLOW_SECONDS_PER_TOKEN;
        double step = decodeKnown ? cost().decodeSeconds(streams, streams * typical.tokens()) : SLOW_SECONDS_PER_STEP;
        return 3 * (prompts + steps * step);
    }

    PromptWork typical() {
        return typical;
    }

    /** How long a request usually holds its slot. */
    double streamSeconds() {
        return streamSeconds;
    }

    /**
     * How many tokens may be pending when the next prompt is sent. Prompts always overlap a little. If that makes them
     * cheaper than one alone, the engine computes several at once, and they overlap more.
     */
    int leadTokens() {
        if (!prefillKnown) {
            return UNMEASURED_LEAD_TOKENS;
        }
        double lanes = aloneKnown ? Math.clamp(typical.seconds(alone.cost()) / seconds(typical), 1, MOST_LANES) : 1;
        double prompts = Math.max(LEAD_SECONDS / seconds(typical), 1.25 * lanes - 0.75);
        // Short prompts share one step, and would each take a step of their own if they were sent one by one.
        double tokens = Math.max(prompts * typical.tokens(), PROMPT_OVERHEAD_TOKENS - typical.tokens());
        return (int) Math.min(Integer.MAX_VALUE / 2.0, Math.ceil(tokens));
    }

    void onSent(PromptWork work) {
        typical = anySent ? typical.times(0.9).plus(work.times(0.1)) : work;
        anySent = true;
    }

    /** The engine was busy with these prompts, and no others, for so long. */
    void onPrefill(PromptWork work, double seconds) {
        trustedUntilNanos = loop.nanoTime() + TRUST.toNanos();
        addPrefill(work, seconds);
    }

    /** A prompt that found no other before it had its first token after so long. */
    void onLonePrefill(PromptWork work, double seconds, boolean wasFollowed) {
        // One such prompt may be a cache hit that nobody foresaw. Two say that the earlier ones met a slow spell.
        boolean farFaster = FAR_FASTER * seconds < seconds(work);
        if (farFaster && lastWasFarFaster) {
            prefill.rescale(1);
            alone.rescale(1);
        }
        lastWasFarFaster = farFaster;
        if (!wasFollowed || !aloneKnown) {
            alone.add(work.prompts(), work.tokens(), work.pairs(), seconds, KEPT_PER_SAMPLE);
            aloneKnown = true;
        }
    }

    /** The totals since the engine's start, which give its speed before the first request. */
    void onCounters(double tokens, double seconds) {
        double more = tokens - countedTokens;
        if (more >= LEAST_COUNTED_TOKENS && seconds > countedSeconds && !hasTimedPrompts()) {
            PromptWork work = typical.times(Math.min(4, more / typical.tokens()));
            addPrefill(work, (seconds - countedSeconds) * work.tokens() / more);
        }
        if (more >= LEAST_COUNTED_TOKENS || more < 0) {
            countedTokens = tokens;
            countedSeconds = seconds;
        }
    }

    /** The time includes the steps that other requests' prompts took, since those hold a slot too. */
    void onDecode(int steps, double streams, double contextTokens, double seconds) {
        streamSeconds = 0.9 * streamSeconds + 0.1 * seconds;
        if (steps > 0) {
            decode.add(steps, steps * streams, steps * streams * contextTokens, seconds, KEPT_PER_SAMPLE);
            decodeKnown = true;
        }
    }

    /** A whole reply shows only the sum of both phases. Unless prefill is known, both share the error. */
    void onWholeReply(
            PromptWork work, double waitSeconds, int steps, double streams, double contextTokens, double seconds) {
        double prompt = seconds(work);
        double output = steps * cost().decodeSeconds(streams, streams * contextTokens);
        if (hasTimedPrompts() || countedTokens > 0) {
            onDecode(steps, streams, contextTokens, Math.max(seconds / 10, seconds - waitSeconds - prompt));
        } else {
            double error = seconds / (waitSeconds + prompt + output);
            addPrefill(work, error * prompt);
            onDecode(steps, streams, contextTokens, error * output);
        }
    }

    private boolean hasTimedPrompts() {
        return loop.nanoTime() - trustedUntilNanos < 0;
    }

    private void addPrefill(PromptWork work, double seconds) {

        prefill.add(work.prompts(), work.tokens(), work.pairs(), seconds, KEPT_PER_SAMPLE);
        prefillKnown = true;
    }
}
