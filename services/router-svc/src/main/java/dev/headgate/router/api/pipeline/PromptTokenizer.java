package dev.headgate.router.api.pipeline;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.models.ServedModel;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;

/** Turns a field's prompts into token ids that leave room for at least one more. */
public final class PromptTokenizer {
    /** For a text that may be longer than the context, since it is only to be counted, or is to be cut. */
    public static final int MOST_TOKENS = 1 << 20;

    /** Few texts have more, so a text that would need more to fit is measured before it is tokenized whole. */
    private static final int USUAL_CHARS_PER_TOKEN = 6;

    private static final int SLICE_CHARS = 32 << 10;

    /** Far more than the tokens that cutting a text in two can add. */
    private static final int SLACK_TOKENS_PER_SLICE = 32;

    private final ServedModel model;
    private final int contextTokens;

    public PromptTokenizer(ServedModel model, int contextTokens) {
        this.model = model;
        this.contextTokens = contextTokens;
    }

    /** Whether the field is a list of prompts, and not one prompt of token ids. */
    static boolean isBatch(Field prompt) {
        JsonNode first = prompt.value().path(0);
        return first.isTextual() || first.isArray();
    }

    public int[] chat(Conversation conversation) {
        return chat(
                conversation.source(),
                new ChatRenderer(model).render(conversation).text());
    }

    /** @param text in which the template has placed the special tokens */
    int[] chat(Field source, String text) {
        return fitting(source, encode(source, text, model.tokenizer()::encodeDefused));
    }

    public List<int[]> prompts(InferenceRequest.RawPrompt raw, int most) {
        Field prompt = raw.value();
        List<Field> each = isBatch(prompt) ? prompt.list(most) : List.of(prompt);
        return each.stream()
                .map(single ->
                        fitting(prompt, textOrIds(new Field(prompt.path(), single.value()), raw.addSpecialTokens())))
                .toList();
    }

    /** For each prompt, the special tokens that {@link #prompts} puts around it. */
    List<int[]> addedTokens(InferenceRequest.RawPrompt raw) {
        int[] added = model.tokenizer().encode("", raw.addSpecialTokens());
        JsonNode prompt = raw.value().value();
        return (isBatch(raw.value()) ? prompt.valueStream() : Stream.of(prompt))
                .map(single -> single.isTextual() ? added : new int[0])
                .toList();
    }

    private int[] fitting(Field prompt, int[] ids) {
        if (ids.length == 0) {
            throw prompt.invalid("must not be empty");
        }
        if (ids.length >= contextTokens) {
            throw tooLong(prompt, Integer.toString(ids.length));
        }
        return ids;
    }

    private int[] textOrIds(Field prompt, boolean addSpecialTokens) {
        if (prompt.value().isArray()) {
            return prompt.tokenIds(model.vocabSize());
        }
        if (!prompt.value().isTextual()) {
            throw prompt.wrongType("a string or a list of token ids");
        }
        String text = prompt.text();
        return text.isEmpty()
                ? new int[0]
                : encode(prompt, text, whole -> model.tokenizer().encode(whole, addSpecialTokens));
    }

    private int[] encode(Field prompt, String text, Function<String, int[]> encoder) {
        if (text.length() > Math.max(SLICE_CHARS, (long) USUAL_CHARS_PER_TOKEN * contextTokens)) {
            requireChanceToFit(prompt, text);
        }
        int[] ids = encoder.apply(text);
        for (int id : ids) {
            if (id >= model.vocabSize()) {
                throw prompt.invalid("holds token " + id + ", which the tokenizer knows but the model does not");
            }
        }
        return ids;
    }

    /** Counts slice by slice and stops at the limit, so a refusal costs one context of tokenizing, not one body. */
    private void requireChanceToFit(Field prompt, String text) {
        long leastTokens = 0;
        for (int start = 0; start < text.length(); start += SLICE_CHARS) {
            String slice = text.substring(start, Math.min(text.length(), start + SLICE_CHARS));
            int tokens = model.tokenizer().encodeDefused(slice).length;
            leastTokens += tokens - SLACK_TOKENS_PER_SLICE;
            if (leastTokens >= contextTokens) {
                throw tooLong(prompt, "at least " + leastTokens);
            }
        }
    }

    private ApiError tooLong(Field prompt, String promptTokens) {
        // Clients recognise this error by OpenAI's opening words.
        return ApiError.badRequest(
                "context_length_exceeded",
                prompt.path(),
                "This model's maximum context length is " + contextTokens + " tokens. The prompt has " + promptTokens
                        + " tokens, which leaves no room for a reply.");
    }
}
