package dev.headgate.engine;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Steering;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * An engine's bounds.
 *
 * @param sequenceTokens the longest prompt plus output, which the pool must be able to hold
 * @param chunkTokens prompt tokens per step
 */
public record Limits(int vocabulary, int sequenceTokens, int chunkTokens, int runningRequests, int queuedRequests) {
    private static final int SHARED_STEP_DIVISOR = 4;

    /** While others decode, prompts get only this many tokens per step, so that streams do not stutter. */
    int sharedChunkTokens() {
        return Math.ceilDiv(chunkTokens, SHARED_STEP_DIVISOR);
    }

    public int maxStepTokens() {
        return Math.max(chunkTokens, sharedChunkTokens() + runningRequests);
    }

    /** Why a job can never run, if so. */
    Optional<String> violatedBy(Job job) {
        Generation generation = job.generation();
        long length = job instanceof Job.Lend
                ? generation.knownTokens()
                : (long) generation.promptIds().length + generation.maxTokens();
        if (length > sequenceTokens) {
            return Optional.of(
                    "prompt and output come to " + length + " tokens, and this worker holds " + sequenceTokens);
        }
        Steering steering = generation.sampling().steering();
        boolean inVocabulary = Stream.of(
                        IntStream.of(generation.promptIds()),
                        IntStream.of(generation.emittedIds()),
                        IntStream.of(generation.stopTokenIds())
                                .filter(_ -> steering.grammar() != null || steering.minTokens() > 0),
                        steering.bias().keySet().stream().mapToInt(id -> id))
                .flatMapToInt(ids -> ids)
                .allMatch(id -> id >= 0 && id < vocabulary);
        return inVocabulary ? Optional.empty() : Optional.of("a token id is outside the vocabulary of " + vocabulary);
    }
}
