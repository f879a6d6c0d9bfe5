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
        TokenOptions tokens,
        @Nullable String cacheSalt,
        @Nullable String alias,
        boolean streamed) {
    /** Of all its prompts together. */
    public static final int MAX_CHOICES = 256;

    public sealed interface Prompt permits RawPrompt, Conversation {}

    /** @param value a text or a list of token ids, or a list of either, for the model to continue */
    public record RawPrompt(Field value, boolean addSpecialTokens) implements Prompt {}

    /**
     * @param tokenIds beyond the model's own end tokens
     * @param minTokens no stop holds before the output has so many
     * @param shown whether the reply keeps the string or the token that ends it
     */
    public record Stops(
            List<String> strings, List<Integer> tokenIds, boolean ignoreEos, int minTokens, boolean shown) {}

    /**
     * @param keptPromptTokens a longer prompt loses its start; or {@link #WHOLE} or {@link #WHAT_FITS}
     * @param promptLogprobs how many alternatives to give with each token of the prompt, or {@link Sampling#NO_LOGPROBS}
     */
    public record TokenOptions(int keptPromptTokens, int promptLogprobs, boolean showsSpecialTokens) {
        public static final int WHOLE = 0;
        public static final int WHAT_FITS = -1;
    }

    public enum Echo {
        NONE,
        PROMPT_THEN_OUTPUT,
        /** The one token that the cluster has to generate is not told. */
        PROMPT_ONLY
    }
}
