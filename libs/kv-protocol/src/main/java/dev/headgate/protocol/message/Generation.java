package dev.headgate.protocol.message;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.TokenChain;
import org.jspecify.annotations.Nullable;

/**
 * Everything needed to start or continue one request on any worker.
 *
 * @param attempt counts from 0, and rises each time the router places the request again
 * @param emittedIds output that earlier attempts produced
 * @param maxTokens limits the whole output, {@code emittedIds} included
 * @param stopTokenIds tokens that end the output; the one that does is still emitted
 * @param scope where its prefixes start; only requests with equal scopes share cached pages
 * @param overtakes whether this attempt's prompt goes before those already under way
 * @param traceParent the span that this is part of, in the W3C header's form
 */
public record Generation(
        String requestId,
        int attempt,
        int[] promptIds,
        int[] emittedIds,
        int maxTokens,
        int[] stopTokenIds,
        Sampling sampling,
        PrefixHash scope,
        boolean overtakes,
        @Nullable String traceParent) {
    public Generation {
        requireNonNull(requestId, "requestId");
        requireNonNull(stopTokenIds, "stopTokenIds");
        requireNonNull(sampling, "sampling");
        requireNonNull(scope, "scope");
        if (promptIds.length == 0) {
            throw new IllegalArgumentException("the prompt is empty");
        }
        if (maxTokens <= emittedIds.length) {
            throw new IllegalArgumentException("no token is left to generate");
        }
    }

    public static Generation of(
            String requestId, int[] promptIds, int maxTokens, int[] stopTokenIds, Sampling sampling) {
        return new Generation(
                requestId, 0, promptIds, new int[0], maxTokens, stopTokenIds, sampling, PrefixHash.EMPTY, false, null);
    }

    public Generation resumed(int attempt, int[] emittedIds) {
        return new Generation(
                requestId,
                attempt,
                promptIds,
                emittedIds,
                maxTokens,
                stopTokenIds,
                sampling,
                scope,
                overtakes,
                traceParent);
    }

    public Generation overtaking(boolean overtakes) {
        return new Generation(
                requestId,
                attempt,
                promptIds,
                emittedIds,
                maxTokens,
                stopTokenIds,
                sampling,
                scope,
                overtakes,
                traceParent);
    }

    public Generation limitedTo(int maxTokens) {
        return new Generation(
                requestId,
                attempt,
                promptIds,
                emittedIds,
                maxTokens,
                stopTokenIds,
                sampling,
                scope,
                overtakes,
                traceParent);
    }

    /** Shares cached pages only with those that shared them before, and that have this label too. */
    public Generation within(String label) {
        return new Generation(
                requestId,
                attempt,
                promptIds,
                emittedIds,
                maxTokens,
                stopTokenIds,
                sampling,
                scope.within(label),
                overtakes,
                traceParent);
    }

    public Generation traced(@Nullable String traceParent) {
        return new Generation(
                requestId,
                attempt,
                promptIds,
                emittedIds,
                maxTokens,
                stopTokenIds,
                sampling,
                scope,
                overtakes,
                traceParent);
    }

    /** Another output for the same prompt, which shares its cached pages. */
    public Generation sibling(String requestId, Sampling sampling) {
        return new Generation(
                requestId,
                attempt,
                promptIds,
                emittedIds,
                maxTokens,
                stopTokenIds,
                sampling,
                scope,
                overtakes,
                traceParent);
    }

    /** Only until the first token, since the prompt's logprobs come before it. */
    public boolean scoresPrompt() {
        return sampling.steering().scoresPrompt() && emittedIds.length == 0;
    }

    public TokenChain chain(int pageTokens) {
        return new TokenChain(pageTokens, scope, promptIds, emittedIds);
    }

    /** The tokens whose KV must exist before the next one can be sampled. */
    public int knownTokens() {
        return promptIds.length + emittedIds.length;
    }

    /** Why the output ends with this token, or null if it goes on. */
    public @Nullable FinishReason finishAt(Token token) {
        for (int stop : stopTokenIds) {
            if (stop == token.id()) {
                return FinishReason.STOP;
            }
        }
        return token.index() + 1 >= maxTokens ? FinishReason.LENGTH : null;
    }
}
