package dev.headgate.router.api.pipeline;

import dev.headgate.protocol.message.Token;
import dev.headgate.router.api.pipeline.tools.Parts;
import dev.headgate.router.request.Usage;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * A stretch of one choice: a chunk of a stream, or all of it. The text need not be that of these tokens, since some may
 * be held back for a later stretch.
 *
 * @param callsBefore how many calls its earlier stretches had
 * @param echoed the prompt's tokens, in the first stretch of a choice that echoes them
 * @param scoredPrompt the prompt's tokens after its first, in the first stretch of a choice whose client asked
 * @param end set on the last stretch only
 * @param usage up to the end of this stretch
 */
public record Output(
        int choice,
        Parts parts,
        int callsBefore,
        List<PlacedToken> echoed,
        List<Token> scoredPrompt,
        List<PlacedToken> tokens,
        @Nullable End end,
        Usage usage) {
    /**
     * @param stopString the one that ended the choice, if one did
     * @param reasoningTokens of the whole choice
     */
    public record End(Finish finish, @Nullable String stopString, int reasoningTokens) {}

    /** @param textOffset the code points of the reply before this token */
    public record PlacedToken(Token token, int textOffset) {}

    public enum Finish {
        STOP,
        LENGTH,
        TOOL_CALLS,
        ABORT;

        public String code() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    public @Nullable Finish finish() {
        return end == null ? null : end.finish();
    }

    public int[] tokenIds() {
        return tokens.stream().mapToInt(placed -> placed.token().id()).toArray();
    }

    /** One choice's stretches, in order, as one. */
    public static Output joined(List<Output> stretches) {
        Output last = stretches.getLast();
        return new Output(
                last.choice,
                Parts.joined(stretches.stream().map(Output::parts)),
                0,
                stretches.getFirst().echoed,
                stretches.getFirst().scoredPrompt,
                stretches.stream().flatMap(stretch -> stretch.tokens.stream()).toList(),
                last.end,
                last.usage);
    }
}
