package dev.headgate.modelfiles.gguf;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A GGUF's vocabulary, and the {@code tokenizer.json} that it stands for. */
public final class GgufTokenizer {
    private static final String PREFIX = "tokenizer.ggml.";
    /** SentencePiece's pieces, with a list of merges. */
    private static final String GEMMA = "gemma4";

    private static final String SPACE_MARK = "▁";

    // Values of token_type.
    private static final int NORMAL = 1;
    private static final int UNKNOWN = 2;
    private static final int CONTROL = 3;
    private static final int USER_DEFINED = 4;
    private static final int UNUSED = 5;

    /** GGUF has fields for few ids, so a chat model's other ends are known by their names. */
    private static final Set<String> ENDS_OF_REPLY = Set.of(
            "<|im_end|>",
            "<|eot_id|>",
            "<|eom_id|>",
            "<|end_of_text|>",
            "<|endoftext|>",
            "<|end|>",
            "<end_of_turn>",
            "<turn|>",
            "<|tool_response>",
            "<eos>",
            "<|return|>",
            "<|call|>",
            "</s>",
            "<｜end▁of▁sentence｜>");

    /** By what templates call them. The misspelling is GGUF's. */
    private static final Map<String, String> ROLES = Map.of(
            "bos_token",
            "bos",
            "eos_token",
            "eos",
            "unk_token",
            "unknown",
            "sep_token",
            "seperator",
            "pad_token",
            "padding",
            "mask_token",
            "mask");

    private final Metadata metadata;

    /** Null for SentencePiece. */
    private final @Nullable PreTokenizer words;

    private final List<String> tokens;
    private final float[] types;

    private GgufTokenizer(Metadata metadata, @Nullable PreTokenizer words) {
        this.metadata = metadata;
        this.words = words;
        this.tokens = metadata.texts(PREFIX + "tokens");
        if (tokens.isEmpty()) {
            throw GgufException.damaged(metadata.file(), "it has no tokens");
        }
        this.types = metadata.numbers(PREFIX + "token_type", tokens.size());
        // The converter invents names for the ids that pad a vocabulary.
        ids().filter(id -> types[id] == UNUSED).forEach(id -> tokens.set(id, ""));
    }

    static Optional<GgufTokenizer> read(Metadata metadata) {
        String model = metadata.text(PREFIX + "model", "none");
        return switch (model) {
            case "none", "no_vocab" -> Optional.empty();
            case "llama", GEMMA -> Optional.of(new GgufTokenizer(metadata, null));
            case "gpt2" ->
                Optional.of(new GgufTokenizer(
                        metadata, PreTokenizer.named(metadata.file(), metadata.text(PREFIX + "pre", ""))));
            default ->
                throw GgufException.unsupported(
                        metadata.file(),
                        "the tokenizer " + GgufException.quote(model),
                        "Headgate has gpt2 (byte-level BPE), llama (SentencePiece) and gemma4");
        };
    }

    /** In the order of their ids. One that is not in use is empty. */
    public List<String> tokens() {
        return Collections.unmodifiableList(tokens);
    }

    /** The part of {@link #json} that decoding needs beside the tokens: {@code added_tokens} and {@code decoder}. */
    public ObjectNode decoding() {
        ObjectNode root = JsonNodeFactory.instance.objectNode();
        // Phi-3's own tokenizer drops the whitespace after a role, which GGUF does not record.
        boolean phi = words == null && metadata.text("general.architecture").equals("phi3");
        ArrayNode added = root.putArray("added_tokens");
        ids().filter(this::isAdded)
                .forEach(id -> added.addObject()
                        .put("id", id)
                        .put("content", tokens.get(id))
                        .put("special", types[id] != USER_DEFINED)
                        .put("single_word", false)
                        .put("lstrip", false)
                        .put(
                                "rstrip",
                                phi && !Set.of("<unk>", "<s>", "<|endoftext|>").contains(tokens.get(id)))
                        .put("normalized", false));
        ObjectNode decoder = root.putObject("decoder");
        if (words != null) {
            PreTokenizer.byteLevel(decoder, true);
            return root;
        }
        ArrayNode steps = decoder.put("type", "Sequence").putArray("decoders");
        replace(steps.addObject(), SPACE_MARK, " ");
        steps.addObject().put("type", "ByteFallback");
        steps.addObject().put("type", "Fuse");
        if (addsSpace()) {
            steps.addObject()
                    .put("type", "Strip")
                    .put("content", " ")
                    .put("start", 1)
                    .put("stop", 0);
        }
        return root;
    }

    public String json() {
        ObjectNode root = decoding().put("version", "1.0");
        ObjectNode model = root.putObject("model").put("type", "BPE");
        ObjectNode vocab = model.putObject("vocab");
        ids().filter(id -> !tokens.get(id).isEmpty()).forEach(id -> vocab.put(tokens.get(id), id));
        Set<String> known = new HashSet<>(tokens);
        known.remove("");
        List<Merges.Pair> pairs;
        if (words != null) {
            words.describe(root);
            model.put("ignore_merges", words.ignoresMerges());
            pairs = Merges.listed(metadata, known);
        } else {
            describeSentencePiece(root, model);
            pairs = metadata.text(PREFIX + "model").equals(GEMMA)
                    ? Merges.listed(metadata, known)
                    : Merges.byScore(metadata, tokens, id -> types[id] == NORMAL || types[id] == USER_DEFINED, known);
        }
        ArrayNode merges = model.putArray("merges");
        pairs.forEach(pair -> merges.addArray().add(pair.left()).add(pair.right()));
        describeSurroundings(root.putObject("post_processor"));
        return root.toString();
    }

    IntStream endOfReplyIds() {
        // In gpt-oss, this token ends each message of a reply.
        String notAnEnd = tokens.contains("<|return|>") ? "<|end|>" : "";
        return IntStream.concat(
                        Stream.of("eos", "eot", "eom")
                                .flatMap(role -> id(role).stream())
                                .mapToInt(id -> id),
                        ids().filter(id -> isAdded(id)
                                && ENDS_OF_REPLY.contains(tokens.get(id))
                                && !tokens.get(id).equals(notAnEnd)))
                .distinct();
    }

    Map<String, String> namedTokens() {
        var named = new HashMap<String, String>();
        ROLES.forEach((name, role) -> id(role).ifPresent(id -> named.put(name, tokens.get(id))));
        return named;
    }

    private void describeSentencePiece(ObjectNode root, ObjectNode model) {
        ArrayNode steps = root.putObject("normalizer").put("type", "Sequence").putArray("normalizers");
        if (addsSpace()) {
            steps.addObject().put("type", "Prepend").put("prepend", SPACE_MARK);
        }
        replace(steps.addObject(), " ", SPACE_MARK);
        model.put("byte_fallback", true).put("fuse_unk", true);
        ids().filter(id -> types[id] == UNKNOWN && isAdded(id))
                .findFirst()
                .ifPresent(id -> model.put("unk_token", tokens.get(id)));
    }

    private void describeSurroundings(ObjectNode processor) {
        processor.put("type", "TemplateProcessing").putArray("pair");
        processor.putObject("special_tokens");
        ArrayNode single = processor.putArray("single");
        addIfAsked(processor, "bos", words == null || words.addsBos());
        single.addObject().putObject("Sequence").put("id", "A").put("type_id", 0);
        addIfAsked(processor, "eos", false);
    }

    private void addIfAsked(ObjectNode processor, String role, boolean byDefault) {
        if (!metadata.flag(PREFIX + "add_" + role + "_token", byDefault)) {
            return;
        }
        id(role).ifPresent(id -> {
            processor
                    .withArrayProperty("single")
                    .addObject()
                    .putObject("SpecialToken")
                    .put("id", role)
                    .put("type_id", 0);
            ObjectNode token = processor
                    .withObjectProperty("special_tokens")
                    .putObject(role)
                    .put("id", role);
            token.putArray("ids").add(id);
            token.putArray("tokens").add(tokens.get(id));
        });
    }

    private static void replace(ObjectNode step, String pattern, String content) {
        step.put("type", "Replace").put("content", content).putObject("pattern").put("String", pattern);
    }

    /** Some converters write -1, signed or not, for a token that the model lacks. */
    private Optional<Integer> id(String role) {
        String key = PREFIX + role + "_token_id";
        double id = metadata.number(key, -1);
        return id == -1 || id == 0xFFFF_FFFFL
                ? Optional.empty()
                : Optional.of(metadata.integer(key, 0, tokens.size() - 1));
    }

    /** GGUF does not record where the space goes. It follows each special token too, as in Llama 2 and llama.cpp. */
    private boolean addsSpace() {
        return metadata.flag(PREFIX + "add_space_prefix", true);
    }

    private boolean isAdded(int id) {
        return (types[id] == CONTROL || types[id] == USER_DEFINED || types[id] == UNKNOWN)
                && !tokens.get(id).isEmpty();
    }

    private IntStream ids() {
        return IntStream.range(0, tokens.size());
    }
}
