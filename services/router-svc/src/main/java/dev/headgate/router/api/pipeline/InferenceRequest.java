package dev.headgate.router.api.pipeline;

import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.api.http.Field;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a client asks for, whatever API it spoke.
 *
 * @param maxTokens for each choice; it is cut to what the context leaves
 * @param form null if the output is free
 * @param cacheSalt only requests with the same salt share cached prefixes
 * @param alias the client's own name for it, by which it can be aborted
 */
public record InferenceRequest(
        Prompt prompt,
        Sampling sampling,
        long maxTokens,
        int choicesPerPrompt,
        Stops stops,
        @Nullable OutputForm form,
        Echo echo,
        @Nullable String cacheSalt,
        @Nullable String alias,
        boolean streamed) {
    /** Of all its prompts together. */
    public static final int MAX_CHOICES = 256;

    public sealed interface Prompt permits RawPrompt, Conversation {}

    /** @param value a text or a list of token ids, or a list of either, for the model to continue */
    public record RawPrompt(Field value, boolean addSpecialTokens) implements Prompt {}

    /** @param tokenIds beyond the model's own end tokens */
    public record Stops(List<String> strings, List<Integer> tokenIds, boolean ignoreEos) {}

    public enum Echo {
        NONE,
        PROMPT_THEN_OUTPUT,
        /** The one token that the cluster has to generate is not told. */
        PROMPT_ONLY
    }
}
