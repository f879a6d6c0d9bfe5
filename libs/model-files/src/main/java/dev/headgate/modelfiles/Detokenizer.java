package dev.headgate.modelfiles;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.function.IntPredicate;

/**
 * Turns a stream of tokens into text, holding back only the (at most three) bytes of an unfinished character. The pieces
 * add up to {@link Tokenizer#decode} of the whole stream. A token costs one table look-up, so this may run on an event
 * loop. Not thread-safe.
 */
public final class Detokenizer {
    private final Vocabulary vocabulary;
    private final Utf8Decoder utf8 = new Utf8Decoder();
    private final StringBuilder text = new StringBuilder();
    private final IntPredicate spelled;
    private boolean dropLeadingSpace;

    Detokenizer(Vocabulary vocabulary, boolean dropLeadingSpace, IntPredicate spelled) {
        this.spelled = spelled;
        this.vocabulary = vocabulary;
        this.dropLeadingSpace = dropLeadingSpace;
    }

    /** Returns the text that this token completes, which may be empty. */
    public String push(int id) {
        if (!vocabulary.isText(id)) {
            return spelled.test(id) ? finish() + new String(vocabulary.bytes(id), UTF_8) : "";
        }
        byte[] bytes = vocabulary.bytes(id);
        int first = dropLeadingSpace && bytes[0] == ' ' ? 1 : 0;
        dropLeadingSpace = false;
        text.setLength(0);
        for (int i = first; i < bytes.length; i++) {
            utf8.accept(bytes[i], text);
        }
        return text.toString();
    }

    /** Ends the stream: returns U+FFFD if it stopped inside a character, and otherwise nothing. */
    public String finish() {
        text.setLength(0);
        utf8.flush(text);
        return text.toString();
    }
}
