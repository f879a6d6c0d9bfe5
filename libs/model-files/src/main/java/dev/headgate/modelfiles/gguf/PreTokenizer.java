package dev.headgate.modelfiles.gguf;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** How a byte-level tokenizer cuts text into words. A GGUF gives only a name for it. */
enum PreTokenizer {
    GPT2("gpt-2"),
    SMOLLM("smollm", "starcoder", "refact"),
    LLAMA3("llama-bpe", "llama3", "llama-v3"),
    SMAUG("smaug-bpe", "dbrx"),
    QWEN2("qwen2", "deepseek-r1-qwen"),
    QWEN35("qwen35"),
    GPT4O("gpt-4o", "llama4"),
    TEKKEN("tekken", "pixtral");

    private static final String CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
    private static final String LEAD = "[^\\r\\n\\p{L}\\p{N}]?";
    private static final String UPPER = "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]";
    private static final String LOWER = "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]";
    private static final String DIGIT = "\\p{N}";
    private static final String DIGITS = "\\p{N}{1,3}";
    private static final String SPACES = "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";

    @SuppressWarnings("ImmutableEnumChecker") // Made by List.of.
    private final List<String> names;

    PreTokenizer(String... names) {
        this.names = List.of(names);
    }

    static PreTokenizer named(Path file, String name) {
        return Stream.of(values())
                .filter(known -> known.names.contains(name))
                .findFirst()
                .orElseThrow(() -> GgufException.unsupported(
                        file,
                        name.isEmpty()
                                ? "a byte-level tokenizer without tokenizer.ggml.pre"
                                : "the pre-tokenizer " + GgufException.quote(name),
                        Stream.of(values())
                                .flatMap(known -> known.names.stream())
                                .collect(Collectors.joining(", ", "Headgate has ", ""))));
    }

    /** Whether a word that is in the vocabulary is one token, whatever the merges would make of it. */
    boolean ignoresMerges() {
        return this == LLAMA3 || this == TEKKEN;
    }

    /** For a file that does not say. */
    boolean addsBos() {
        return this == LLAMA3 || this == TEKKEN;
    }

    /** Sets the normalizer and the pre-tokenizer of a {@code tokenizer.json}. */
    void describe(ObjectNode tokenizer) {
        if (this == QWEN2 || this == QWEN35) {
            tokenizer.putObject("normalizer").put("type", "NFC"); // As Qwen's own do; GGUF does not record it.
        }
        ArrayNode steps =
                tokenizer.putObject("pre_tokenizer").put("type", "Sequence").putArray("pretokenizers");
        String pattern = pattern();
        if (this == SMOLLM) {
            steps.addObject().put("type", "Digits").put("individual_digits", true);
        }
        if (!pattern.isEmpty()) {
            ObjectNode split = steps.addObject()
                    .put("type", "Split")
                    .put("behavior", "Isolated")
                    .put("invert", false);
            split.putObject("pattern").put("Regex", pattern);
        }
        byteLevel(steps.addObject(), pattern.isEmpty());
    }

    static void byteLevel(ObjectNode step, boolean ownPattern) {
        step.put("type", "ByteLevel")
                .put("add_prefix_space", false)
                .put("trim_offsets", false)
                .put("use_regex", ownPattern);
    }

    /** Empty for the one that {@code ByteLevel} has built in. */
    private String pattern() {
        return switch (this) {
            case GPT2, SMOLLM -> "";
            case LLAMA3, SMAUG -> byLetters("\\p{L}", DIGITS);
            case QWEN2 -> byLetters("\\p{L}", DIGIT);
            case QWEN35 -> byLetters("\\p{L}\\p{M}", DIGIT);
            case GPT4O -> byCase(CONTRACTION + "?", DIGITS);
            case TEKKEN -> byCase("", DIGIT);
        };
    }

    private static String byLetters(String letters, String number) {
        return String.join(
                "|",
                CONTRACTION,
                LEAD + "[" + letters + "]+",
                number,
                " ?[^\\s" + letters + "\\p{N}]+[\\r\\n]*",
                SPACES);
    }

    private static String byCase(String ending, String number) {
        return String.join(
                "|",
                LEAD + UPPER + "*" + LOWER + "+" + ending,
                LEAD + UPPER + "+" + LOWER + "*" + ending,
                number,
                " ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*",
                SPACES);
    }
}
