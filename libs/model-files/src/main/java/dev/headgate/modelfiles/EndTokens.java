package dev.headgate.modelfiles;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** Finds the tokens that end a reply. Up to three files name them, and fine-tunes often update only one. */
public final class EndTokens {
    private static final String PROBE = "probe_of_turns";

    private EndTokens() {}

    /**
     * Those of {@link ModelConfig#eosTokenIds} and the tokenizer's {@code eos_token}, as in vLLM.
     *
     * @param warn hears where the files disagree
     */
    public static int[] of(
            ModelFolder folder, Tokenizer tokenizer, Optional<ChatTemplate> template, Consumer<String> warn) {
        int vocabulary = folder.config().vocabSize();
        int[] configured = folder.config().eosTokenIds();
        IntStream.of(configured)
                .filter(id -> id >= vocabulary)
                .forEach(id -> warn.accept("eos_token_id " + id + " is beyond vocab_size, and is ignored"));
        int[] ids = IntStream.concat(
                        IntStream.of(configured).filter(id -> id < vocabulary), ofTokenizer(folder, tokenizer, warn))
                .distinct()
                .toArray();
        if (ids.length == 0) {
            warn.accept("the model names no token that ends a reply, so replies run to max_tokens;"
                    + " set eos_token_id in generation_config.json");
        }
        template.flatMap(chat -> endOfTurn(chat, tokenizer))
                .filter(id -> !contains(ids, id))
                .ifPresent(id -> warn.accept(
                        "the chat template ends a turn with %s, which does not end a reply; if replies run on, add %s to eos_token_id in generation_config.json"
                                .formatted(tokenizer.decodeAll(new int[] {id}), id)));
        return ids;
    }

    private static IntStream ofTokenizer(ModelFolder folder, Tokenizer tokenizer, Consumer<String> warn) {
        // A GGUF has one list, which is in its config.
        String spelling = folder.isGguf()
                ? ""
                : TokenizerConfig.read(folder).specialTokens().getOrDefault("eos_token", "");
        if (spelling.isEmpty()) {
            return IntStream.empty();
        }
        byte[] bytes = spelling.getBytes(UTF_8);
        int[] found = IntStream.range(0, folder.config().vocabSize())
                .filter(id -> Arrays.equals(tokenizer.tokenBytes(id), bytes))
                .toArray();
        int[] configured = folder.config().eosTokenIds();
        if (found.length == 0) {
            warn.accept("the tokenizer's eos_token, " + spelling + ", is not in the model's vocabulary");
        } else if (configured.length > 0 && !contains(configured, found[0])) {
            warn.accept("the tokenizer's eos_token is %s (%s), but eos_token_id is %s; a reply ends at any of them"
                    .formatted(spelling, found[0], Arrays.toString(configured)));
        }
        return IntStream.of(found);
    }

    /** The special token that the template puts after the model's last turn, if it puts one. */
    private static Optional<Integer> endOfTurn(ChatTemplate template, Tokenizer tokenizer) {
        String prompt;
        try {
            prompt = template.render(
                    List.of(Map.of("role", "user", "content", "Hi"), Map.of("role", "assistant", "content", PROBE)),
                    false,
                    Map.of());
        } catch (TemplateException _) {
            return Optional.empty();
        }
        int turn = prompt.lastIndexOf(PROBE);
        return turn < 0
                ? Optional.empty()
                : IntStream.of(tokenizer.encode(prompt.substring(turn), false))
                        .filter(id -> tokenizer.decodeAll(new int[] {id}).length()
                                > tokenizer.decode(new int[] {id}).length())
                        .boxed()
                        .findFirst();
    }

    private static boolean contains(int[] ids, int id) {
        return IntStream.of(ids).anyMatch(other -> other == id);
    }
}
