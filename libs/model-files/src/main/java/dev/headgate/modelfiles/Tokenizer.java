package dev.headgate.modelfiles;

import dev.headgate.modelfiles.gguf.GgufModel;
import dev.headgate.modelfiles.gguf.GgufTokenizer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Text to token ids and back, as a model's {@code tokenizer.json} or GGUF defines. Thread-safe. */
public final class Tokenizer implements AutoCloseable {
    private final NativeEncoder encoder;
    private final PiecewiseEncoder piecewise;
    private final Vocabulary vocabulary;

    private Tokenizer(NativeEncoder encoder, Vocabulary vocabulary) {
        this.encoder = encoder;
        this.piecewise = new PiecewiseEncoder(encoder, PiecewiseEncoder.PIECE_CHARS);
        this.vocabulary = vocabulary;
    }

    public static Tokenizer load(ModelFolder folder) {
        if (folder.gguf().isPresent()) {
            return folder.gguf().get().read(Tokenizer::ofGguf);
        }
        Path file = folder.path().resolve("tokenizer.json");
        if (!JsonFiles.isPresent(file)
                && Stream.of("tokenizer.model", "vocab.json")
                        .map(file::resolveSibling)
                        .anyMatch(Files::exists)) {
            throw new ModelFileException(folder.path() + " has its tokenizer only in an older format; load it with"
                    + " transformers' AutoTokenizer and call save_pretrained(), which writes tokenizer.json");
        }
        String json = JsonFiles.readText(file);
        Vocabulary vocabulary = Vocabulary.parse(file, json);
        return new Tokenizer(NativeEncoder.create(file, json), vocabulary);
    }

    private static Tokenizer ofGguf(GgufModel model) {
        GgufTokenizer tokenizer = model.tokenizer()
                .orElseThrow(() -> new ModelFileException(model.file() + " has no tokenizer; choose a GGUF with one"));
        Vocabulary vocabulary = Vocabulary.of(model.file(), tokenizer);
        return new Tokenizer(NativeEncoder.create(model.file(), tokenizer.json()), vocabulary);
    }

    /** The bytes of each of the model's ids, empty for one that is not text. It needs no native library, nor even the file. */
    public static List<byte[]> textOfTokens(ModelFolder folder) {
        Vocabulary vocabulary = vocabularyOf(folder).orElse(null);
        byte[] none = {};
        return IntStream.range(0, folder.config().vocabSize())
                .mapToObj(id -> vocabulary != null && vocabulary.isText(id) ? vocabulary.bytes(id) : none)
                .toList();
    }

    private static Optional<Vocabulary> vocabularyOf(ModelFolder folder) {
        if (folder.gguf().isPresent()) {
            return folder.gguf()
                    .get()
                    .read(model -> model.tokenizer().map(found -> Vocabulary.of(model.file(), found)));
        }
        Path file = folder.path().resolve("tokenizer.json");
        return Files.exists(file) ? Optional.of(Vocabulary.parse(file, JsonFiles.readText(file))) : Optional.empty();
    }

    /** @param withMarkup whether tags such as {@code <think>} count, beside the special tokens */
    public ControlTokens controlTokens(boolean withMarkup) {
        return new ControlTokens(Stream.concat(
                        vocabulary.specialSpellings().stream(),
                        withMarkup ? vocabulary.markupSpellings().stream() : Stream.empty())
                .toList());
    }

    /** Like {@link #encode} without special tokens around, for a text that holds results of {@link ControlTokens#defuse}. */
    public int[] encodeDefused(String text) {
        String[] pieces = text.split(ControlTokens.CUT, -1);
        return IntStream.range(0, pieces.length)
                .flatMap(i -> IntStream.of(
                        i == 0 || vocabulary.isByteLevel() ? encode(pieces[i], false) : encodeContinuation(pieces[i])))
                .toArray();
    }

    /** SentencePiece puts a space before a text. A line break takes that space here, and merges with nothing. */
    private int[] encodeContinuation(String text) {
        int[] lead = encode("\n", false);
        int[] ids = encode("\n" + text, false);
        return Arrays.mismatch(lead, ids) == lead.length
                ? Arrays.copyOfRange(ids, lead.length, ids.length)
                : encode(text, false);
    }

    /**
     * Never truncates or pads. Takes time in proportion to the text, so keep it off event loops. Special tokens spelled
     * out in the text become their ids, which is how chat templates place them.
     *
     * @param addSpecialTokens whether to add what the tokenizer puts around a sequence, such as BOS
     */
    public int[] encode(String text, boolean addSpecialTokens) {
        String wellFormed = replaceLoneSurrogates(text);
        return vocabulary.isByteLevel()
                ? piecewise.encode(wellFormed, addSpecialTokens)
                : encoder.encode(wellFormed, addSpecialTokens);
    }

    /** Drops special tokens and unknown ids, and gives U+FFFD for broken UTF-8. */
    public String decode(int[] ids) {
        return decode(ids, detokenizer(new int[0]));
    }

    /** Spells special tokens out. */
    public String decodeAll(int[] ids) {
        return decode(ids, verbatimDetokenizer());
    }

    /** From the start of a text, with special tokens spelled out. */
    public Detokenizer verbatimDetokenizer() {
        return new Detokenizer(vocabulary, vocabulary.dropsLeadingSpace(), _ -> true);
    }

    private static String decode(int[] ids, Detokenizer detokenizer) {
        var text = new StringBuilder();
        for (int id : ids) {
            text.append(detokenizer.push(id));
        }
        return text.append(detokenizer.finish()).toString();
    }

    /**
     * The bytes that a token stands for, which need not be whole characters. Special tokens are spelled out. Empty for an
     * id that the tokenizer lacks: models pad their vocabularies.
     */
    public byte[] tokenBytes(int id) {
        return vocabulary.bytes(id).clone();
    }

    /**
     * Starts decoding a stream of tokens.
     *
     * @param precedingIds the prompt, or nothing. SentencePiece drops the space at the very start of a text, which a
     *     continuation must keep.
     */
    public Detokenizer detokenizer(int[] precedingIds) {
        return detokenizer(precedingIds, _ -> false);
    }

    /** @param spelled the special tokens that are not to be dropped */
    public Detokenizer detokenizer(int[] precedingIds, IntPredicate spelled) {
        boolean dropLeadingSpace =
                vocabulary.dropsLeadingSpace() && Arrays.stream(precedingIds).noneMatch(vocabulary::isText);
        return new Detokenizer(vocabulary, dropLeadingSpace, spelled);
    }

    /** Whether decoding drops a space at the very start of a text, as SentencePiece does. */
    public boolean dropsLeadingSpace() {
        return vocabulary.dropsLeadingSpace();
    }

    /** Waits for calls to {@link #encode} in progress; later ones throw. Decoding goes on working. */
    @Override
    public void close() {
        encoder.close();
    }

    /** One lone surrogate makes the native side garble every emoji in the same string. */
    private static String replaceLoneSurrogates(String text) {
        if (text.codePoints().noneMatch(Tokenizer::isSurrogate)) {
            return text;
        }
        var repaired = new StringBuilder(text.length());
        text.codePoints().forEach(c -> repaired.appendCodePoint(isSurrogate(c) ? Utf8Decoder.REPLACEMENT : c));
        return repaired.toString();
    }

    private static boolean isSurrogate(int codePoint) {
        return codePoint >= Character.MIN_SURROGATE && codePoint <= Character.MAX_SURROGATE;
    }
}
