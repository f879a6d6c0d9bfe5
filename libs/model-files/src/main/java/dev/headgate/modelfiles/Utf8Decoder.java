package dev.headgate.modelfiles;

/**
 * Decodes UTF-8 a byte at a time. Each maximal invalid subsequence becomes one U+FFFD, as in Rust and Python; the JDK's
 * decoder counts encoded surrogates differently, and so would disagree with the reference tokenizers. Unlike
 * the Rust library, it keeps the valid characters of a partly invalid run of SentencePiece byte tokens.
 */
final class Utf8Decoder {
    static final char REPLACEMENT = '\uFFFD';

    private int codePoint;
    private int missingBytes;
    private int lowestNext;
    private int highestNext;

    void accept(byte next, StringBuilder text) {
        int value = Byte.toUnsignedInt(next);
        if (missingBytes > 0 && value >= lowestNext && value <= highestNext) {
            expect(missingBytes - 1, (codePoint << 6) | (value & 0x3F), 0x80, 0xBF);
            if (missingBytes == 0) {
                text.appendCodePoint(codePoint);
            }
            return;
        }
        flush(text);
        // The narrowed ranges exclude overlong forms, surrogates and anything above U+10FFFF.
        if (value < 0x80) {
            text.append((char) value);
        } else if (value >= 0xC2 && value <= 0xDF) {
            expect(1, value & 0x1F, 0x80, 0xBF);
        } else if (value >= 0xE0 && value <= 0xEF) {
            expect(2, value & 0x0F, value == 0xE0 ? 0xA0 : 0x80, value == 0xED ? 0x9F : 0xBF);
        } else if (value >= 0xF0 && value <= 0xF4) {
            expect(3, value & 0x07, value == 0xF0 ? 0x90 : 0x80, value == 0xF4 ? 0x8F : 0xBF);
        } else {
            text.append(REPLACEMENT);
        }
    }

    /** Gives up on an unfinished character. */
    void flush(StringBuilder text) {
        if (missingBytes > 0) {
            missingBytes = 0;
            text.append(REPLACEMENT);
        }
    }

    private void expect(int bytes, int bitsSoFar, int lowest, int highest) {
        missingBytes = bytes;
        codePoint = bitsSoFar;
        lowestNext = lowest;
        highestNext = highest;
    }
}
