package dev.headgate.engine;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.cache.Tier;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/** What an engine has done since its start. The engine thread counts; any thread may read. */
public final class Totals {
    final AtomicLong eagerSteps = new AtomicLong();
    final AtomicLong graphSteps = new AtomicLong();
    final AtomicLong promptStepNanos = new AtomicLong();
    final AtomicLong decodeStepNanos = new AtomicLong();
    final AtomicLong prefilledTokens = new AtomicLong();
    final AtomicLong generatedTokens = new AtomicLong();
    final AtomicLong decodedTokens = new AtomicLong();
    final AtomicLong draftedTokens = new AtomicLong();
    final AtomicLong acceptedTokens = new AtomicLong();
    final AtomicLong preemptions = new AtomicLong();
    final AtomicLong damagedPages = new AtomicLong();
    private final Map<Tier, AtomicLong> hitTokens = new EnumMap<>(Tier.class);

    Totals() {
        Stream.of(Tier.values()).forEach(tier -> hitTokens.put(tier, new AtomicLong()));
    }

    /** @param loadedTokens for this sequence, by tier; the device had the rest */
    void countHit(int tokens, Map<Tier, Integer> loadedTokens) {
        int left = tokens;
        for (Map.Entry<Tier, Integer> loaded : loadedTokens.entrySet()) {
            int used = Math.min(left, loaded.getValue());
            requireNonNull(hitTokens.get(loaded.getKey())).addAndGet(used);
            left -= used;
        }
        requireNonNull(hitTokens.get(Tier.DEVICE)).addAndGet(left);
    }

    public long steps() {
        return eagerSteps() + graphSteps();
    }

    public long eagerSteps() {
        return eagerSteps.get();
    }

    public long graphSteps() {
        return graphSteps.get();
    }

    /** The time of the steps that held part of a prompt. */
    public long promptStepNanos() {
        return promptStepNanos.get();
    }

    /** The time of the steps that extended an output. A step may do both. */
    public long decodeStepNanos() {
        return decodeStepNanos.get();
    }

    /** Prompt tokens that this engine computed itself. */
    public long prefilledTokens() {
        return prefilledTokens.get();
    }

    public long cachedTokens() {
        return hitTokens.values().stream().mapToLong(AtomicLong::get).sum();
    }

    /** The cached tokens that came from one tier. */
    public long hitTokens(Tier tier) {
        return requireNonNull(hitTokens.get(tier)).get();
    }

    public long generatedTokens() {
        return generatedTokens.get();
    }

    /** The generated tokens that did not end a prompt. */
    public long decodedTokens() {
        return decodedTokens.get();
    }

    /** Cached pages and recurrent states of any tier that had changed or gone when they were next needed. */
    public long damagedPages() {
        return damagedPages.get();
    }

    public long preemptions() {
        return preemptions.get();
    }

    /** Guessed tokens that a step checked. */
    public long draftedTokens() {
        return draftedTokens.get();
    }

    /** Those of them that were right, and so saved a step. */
    public long acceptedTokens() {
        return acceptedTokens.get();
    }
}
