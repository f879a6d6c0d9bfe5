package dev.headgate.router.api.pipeline.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.BitSet;
import java.util.stream.IntStream;

/** Sets of code points, and the bytes that stand for one of a set inside a JSON string. */
final class Characters {
    private static final int END = Character.MAX_CODE_POINT + 1;
    private static final int[] UTF8_LIMITS = {0x7f, 0x7ff, 0xffff};
    private static final String ESCAPED = "\"\\\b\f\n\r\t";
    private static final String ESCAPES = "\"\\bfnrt";

    private Characters() {}

    /** @param ranges pairs of a lowest and a highest */
    static BitSet of(int... ranges) {
        var set = new BitSet();
        for (int i = 0; i < ranges.length; i += 2) {
            set.set(ranges[i], ranges[i + 1] + 1);
        }
        return set;
    }

    static BitSet allBut(BitSet set) {
        var rest = (BitSet) set.clone();
        rest.flip(0, END);
        return rest;
    }

    static int inJson(GrammarBuilder grammar, BitSet set) {
        IntStream.Builder options = IntStream.builder();
        var plain = (BitSet) set.clone();
        plain.clear(Character.MIN_SURROGATE, Character.MAX_SURROGATE + 1);
        plain.clear(0, ' ');
        for (int i = 0; i < ESCAPED.length(); i++) {
            plain.clear(ESCAPED.charAt(i));
            if (set.get(ESCAPED.charAt(i))) {
                options.add(grammar.text("\\" + ESCAPES.charAt(i)));
            }
        }
        for (int low = plain.nextSetBit(0); low >= 0; low = plain.nextSetBit(plain.nextClearBit(low))) {
            addUtf8(grammar, low, plain.nextClearBit(low) - 1, options);
        }
        return grammar.choice(options.build());
    }

    /** Splits the range until each byte of its encodings is a range of its own. */
    private static void addUtf8(GrammarBuilder grammar, int low, int high, IntStream.Builder options) {
        int split = splitOf(low, high);
        if (split >= 0) {
            addUtf8(grammar, low, split, options);
            addUtf8(grammar, split + 1, high, options);
            return;
        }
        byte[] from = Character.toString(low).getBytes(UTF_8);
        byte[] to = Character.toString(high).getBytes(UTF_8);
        options.add(grammar.sequence(IntStream.range(0, from.length)
                .map(i -> grammar.oneByte(from[i] & 0xff, to[i] & 0xff))
                .toArray()));
    }

    private static int splitOf(int low, int high) {
        for (int limit : UTF8_LIMITS) {
            if (low <= limit && limit < high) {
                return limit;
            }
        }
        for (int tail = 0x3f; high > UTF8_LIMITS[0] && (low | tail) != (high | tail); tail = tail << 6 | 0x3f) {
            if ((low & tail) != 0) {
                return low | tail;
            }
            if ((high & tail) != tail) {
                return (high & ~tail) - 1;
            }
        }
        return -1;
    }
}
