package dev.headgate.router.api.pipeline;

import dev.headgate.protocol.message.Token;
import dev.headgate.router.api.pipeline.tools.ReplySplitter;
import dev.headgate.router.request.Usage;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A stretch of one choice: a chunk of a stream, or all of it. The text need not be that of these tokens, since some may
 * be held back for a later stretch.
 *
 * @param callsBefore how many calls its earlier stretches had
 * @param echoed the prompt's tokens, in the first stretch of a choice that echoes them
 * @param finish set on the last stretch only
 * @param usage up to the end of this stretch
 */
public record Output(
        int choice,
        ReplySplitter.Parts parts,
        int callsBefore,
        List<PlacedToken> echoed,
        List<PlacedToken> tokens,
        @Nullable Finish finish,
        Usage usage) {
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

    public int[] tokenIds() {
        return tokens.stream().mapToInt(placed -> placed.token().id()).toArray();
    }

    /** One choice's stretches, in order, as one. */
    public static Output joined(List<Output> stretches) {
        var parts = new ReplySplitter.Parts(
                stretches.stream().map(stretch -> stretch.parts.reasoning()).collect(Collectors.joining()),
                stretches.stream().map(stretch -> stretch.parts.content()).collect(Collectors.joining()),
                stretches.stream()
                        .flatMap(stretch -> stretch.parts.calls().stream())
                        .toList());
        Output last = stretches.getLast();
        return new Output(
                last.choice,
                parts,
                0,
                stretches.getFirst().echoed,
                stretches.stream().flatMap(stretch -> stretch.tokens.stream()).toList(),
                last.finish,
                last.usage);
    }
}
