package dev.headgate.engine.draft;

import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.runtime.Span;
import java.util.Objects;
import java.util.function.Function;

/**
 * Where an engine's drafts come from.
 *
 * @param draftTokens the most that one sequence guesses in a step
 */
public record Speculation(Function<TokenChain, Guesser> guessers, int draftTokens) {
    public static final Speculation NONE = ofNgrams(0);

    public Speculation {
        Objects.checkIndex(draftTokens, Span.MAX_CHECKS + 1);
    }

    public static Speculation ofNgrams(int draftTokens) {
        return new Speculation(NgramGuesser::new, draftTokens);
    }
}
