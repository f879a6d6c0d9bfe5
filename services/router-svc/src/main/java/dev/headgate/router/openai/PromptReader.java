package dev.headgate.router.openai;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.function.Function;

/** Turns a field's prompts into token ids that leave room for at least one more. */
final class PromptReader {

    /** Few texts have more, so a text that would need more to fit is measured before it is tokenized whole. */
    private static final int USUAL_CHARS_PER_TOKEN = 6;

    private static final int SLICE_CHARS = 32 << 10;

    /** Far more than the tokens that cutting a text in two can add. */
    private static final int SLACK_TOKENS_PER_SLICE = 32;

    private final Field prompt;
    private final ServedModel model;
    private final int contextTokens;

    PromptReader(Field prompt, ServedModel model, int contextTokens) {
        this.prompt = prompt;
        this.model = model;
        this.contextTokens = contextTokens;
    }

    /** A chat's text, in which the template has placed the special tokens. */
    int[] chat(String text) {
        return fitting(encode(text, model.tokenizer()::encodeDefused));
    }

    /** Whether the field is a list of prompts, and not one prompt of token ids. */
    boolean isBatch() {
        JsonNode first = prompt.value().path(0);
        return first.isTextual() || first.isArray();
    }

    /** Each is a string or a list of token ids. */
    List<int[]> prompts(int most, boolean addSpecialTokens) {
        return (isBatch() ? prompt.list(most) : List.of(prompt))
                .stream()
                        .map(single -> fitting(textOrIds(new Field(prompt.path(), single.value()), addSpecialTokens)))
                        .toList();
    }

    private int[] fitting(int[] ids) {
        if (ids.length == 0) {
            throw empty();
        }
        if (ids.length >= contextTokens) {
            throw tooLong(Integer.toString(ids.length));
        }
        return ids;
    }

    private int[] textOrIds(Field single, boolean addSpecialTokens) {
        if (single.value().isArray()) {
            return single.tokenIds(model.vocabSize());
        }
        if (!single.value().isTextual()) {
            throw prompt.wrongType("a string or a list of token ids");
        }
        String text = single.text();
        if (text.isEmpty()) {
            throw empty();
        }
        return encode(text, whole -> model.tokenizer().encode(whole, addSpecialTokens));
    }

    private int[] encode(String text, Function<String, int[]> encoder) {
        if (text.length() > Math.max(SLICE_CHARS, (long) USUAL_CHARS_PER_TOKEN * contextTokens)) {
            requireChanceToFit(text);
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
    private void requireChanceToFit(String text) {
        long leastTokens = 0;
        for (int start = 0; start < text.length(); start += SLICE_CHARS) {
            String slice = text.substring(start, Math.min(text.length(), start + SLICE_CHARS));
            int tokens = model.tokenizer().encodeDefused(slice).length;
            leastTokens += tokens - SLACK_TOKENS_PER_SLICE;
            if (leastTokens >= contextTokens) {
                throw tooLong("at least " + leastTokens);
            }
        }
    }

    private ApiError empty() {
        return prompt.invalid("must not be empty");
    }

    private ApiError tooLong(String promptTokens) {
        // Clients recognise this error by OpenAI's opening words.
        return ApiError.badRequest(
                "context_length_exceeded",
                prompt.path(),
                "This model's maximum context length is " + contextTokens + " tokens. The prompt has " + promptTokens
                        + " tokens, which leaves no room for a reply.");
    }
}
