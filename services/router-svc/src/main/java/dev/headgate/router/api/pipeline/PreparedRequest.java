package dev.headgate.router.api.pipeline;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Steering;
import dev.headgate.router.api.pipeline.tools.ReplySplitter;
import dev.headgate.router.api.pipeline.tools.ThinkingTags;
import dev.headgate.router.models.ServedModel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A request that has been rendered and tokenized: what the cluster is to generate, and how its tokens become text.
 *
 * @param addedTokens for each prompt that is echoed, those that the tokenizer put around its text, such as BOS
 * @param batched whether the prompts came as a list, even of one
 * @param continuesPrompt whether the reply goes on with the prompt's text; a new turn starts a text of its own
 * @param splitters makes what sorts one choice's text into reasoning, content and calls
 * @param topLogprobs how many alternatives come with each token, or {@link Sampling#NO_LOGPROBS}
 */
public record PreparedRequest(
        String id,
        @Nullable String alias,
        ServedModel model,
        List<Generation> prompts,
        List<int[]> addedTokens,
        boolean batched,
        int choicesPerPrompt,
        InferenceRequest.Stops stops,
        boolean continuesPrompt,
        Supplier<ReplySplitter> splitters,
        InferenceRequest.Echo echo,
        InferenceRequest.TokenOptions tokens,
        int topLogprobs,
        boolean streamed) {

    /** @param contextTokens the most that prompt and output may take together */
    static PreparedRequest of(String id, InferenceRequest asked, ServedModel model, int contextTokens) {
        int kept = keptPromptTokens(asked, contextTokens);
        var tokenizer = new PromptTokenizer(
                model, kept < contextTokens ? Math.max(contextTokens, PromptTokenizer.MOST_TOKENS) : contextTokens);
        ChatRenderer.Rendered chat = asked.prompt() instanceof Conversation conversation
                ? new ChatRenderer(model).render(conversation)
                : null;
        boolean continuesPrompt = !(asked.prompt() instanceof Conversation conversation)
                || conversation.ending() == Conversation.Ending.OPEN_MESSAGE;
        if (asked.form() != null
                && asked.prompt() instanceof Conversation conversation
                && continuesPrompt
                && !conversation.messages().getLast().content().isEmpty()) {
            throw asked.form()
                    .source()
                    .invalid(
                            "cannot be enforced on a message that has been begun; leave out the last assistant message");
        }
        Grammar grammar = Constraint.compile(
                asked.form(),
                chat,
                chat != null && model.tokenizer().dropsLeadingSpace() && !continuesPrompt,
                asked.stops().ignoreEos());
        List<int[]> prompts = switch (asked.prompt()) {
            case Conversation conversation ->
                List.of(tokenizer.chat(
                        conversation.source(), requireNonNull(chat).text()));
            case InferenceRequest.RawPrompt raw ->
                tokenizer.prompts(raw, InferenceRequest.MAX_CHOICES / asked.choicesPerPrompt());
        };
        // After a grammar's end nothing but EOS can come, so it cannot be ignored there.
        int[] stopIds = IntStream.concat(
                        asked.stops().ignoreEos() && grammar == null ? IntStream.empty() : IntStream.of(model.eosIds()),
                        asked.stops().tokenIds().stream().mapToInt(Integer::intValue))
                .distinct()
                .toArray();
        Sampling given = asked.sampling();
        int promptLogprobs = asked.tokens().promptLogprobs();
        boolean scores = promptLogprobs != Sampling.NO_LOGPROBS
                || (asked.echo() != InferenceRequest.Echo.NONE && given.topLogprobs() != Sampling.NO_LOGPROBS);
        Sampling sampling = given.withTopLogprobs(Math.max(given.topLogprobs(), promptLogprobs))
                .with(
                        given.seed(),
                        new Steering(
                                given.steering().bias(),
                                grammar,
                                scores,
                                asked.stops().minTokens()));
        List<int[]> added = new ArrayList<>(
                asked.echo() != InferenceRequest.Echo.NONE && asked.prompt() instanceof InferenceRequest.RawPrompt raw
                        ? tokenizer.addedTokens(raw)
                        : Collections.nCopies(prompts.size(), new int[0]));
        List<Generation> generations = new ArrayList<>();
        for (int[] whole : prompts) {
            int[] ids = whole;
            if (whole.length > kept) {
                ids = Arrays.copyOfRange(whole, whole.length - kept, whole.length);
                added.set(generations.size(), new int[0]);
            }
            int maxTokens = (int) Math.min(asked.maxTokens(), contextTokens - ids.length);
            Generation generation = Generation.of(id, ids, maxTokens, stopIds, sampling);
            generation = asked.cacheSalt() == null ? generation : generation.within(asked.cacheSalt());
            // A cached token has no logits, so a prompt that is to be scored shares no page.
            generations.add(scores ? generation.within(id + " " + generations.size()) : generation);
        }
        return new PreparedRequest(
                id,
                asked.alias(),
                model,
                generations,
                added,
                asked.prompt() instanceof InferenceRequest.RawPrompt raw && PromptTokenizer.isBatch(raw.value()),
                asked.choicesPerPrompt(),
                asked.stops(),
                continuesPrompt,
                chat == null ? () -> ThinkingTags.NONE.splitter(null) : chat.splitters(),
                asked.echo(),
                asked.tokens(),
                given.topLogprobs(),
                asked.streamed());
    }

    private static int keptPromptTokens(InferenceRequest asked, int contextTokens) {
        return switch (asked.tokens().keptPromptTokens()) {
            case InferenceRequest.TokenOptions.WHOLE -> contextTokens;
            case InferenceRequest.TokenOptions.WHAT_FITS ->
                contextTokens - (asked.maxTokens() < contextTokens ? (int) asked.maxTokens() : 1);
            default -> asked.tokens().keptPromptTokens();
        };
    }

    public int choices() {
        return prompts.size() * choicesPerPrompt;
    }

    public Generation promptOf(int choice) {
        return prompts.get(choice / choicesPerPrompt);
    }

    int[] addedTo(int choice) {
        return addedTokens.get(choice / choicesPerPrompt);
    }

    public boolean wantsLogprobs() {
        return topLogprobs() != Sampling.NO_LOGPROBS;
    }
}
