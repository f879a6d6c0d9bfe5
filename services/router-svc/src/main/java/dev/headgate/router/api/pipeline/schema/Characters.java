package dev.headgate.router.api.pipeline.schema;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import java.util.stream.IntStream;

/** Sets of code points, and the bytes that stand for one of a set. */
final class Characters {
    private static final int END = Character.MAX_CODE_POINT + 1;
    private static final int[] UTF8_STARTS = {0, 0x80, 0x800, 0x10000, END};
    private static final int[] UTF8_LEADS = {0, 0xc0, 0xe0, 0xf0};
    private static final int CONTINUATION = 0x80;
    private static final int BITS_PER_BYTE = 6;
    private static final String ESCAPED = "\"\\\b\f\n\r\t";
    private static final String ESCAPES = "\"\\bfnrt";

    /** Unicode's own names bound it. */
    private static final Map<String, BitSet> PROPERTIES =
            new ConcurrentHashMap<>(Map.of("regional_indicator", of(0x1f1e6, 0x1f1ff)));

    static final BitSet ALL = allBut(new BitSet());
    static final BitSet WORD = of('0', '9', 'A', 'Z', '_', '_', 'a', 'z');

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

    static BitSet inEitherCase(BitSet set) {
        var both = (BitSet) set.clone();
        set.stream().forEach(character -> {
            both.set(Character.toLowerCase(character));
            both.set(Character.toUpperCase(character));
        });
        return both;
    }

    /**
     * @param name a category, a script or a property, as in a pattern's {@code \p}
     * @throws PatternSyntaxException if there is none such
     */
    static BitSet withProperty(String name) {
        return PROPERTIES.computeIfAbsent(name.toLowerCase(Locale.ROOT), _ -> {
            Matcher member = Pattern.compile("\\p{" + (name.contains("=") ? "" : "Is") + name + "}")
                    .matcher("");
            var set = new BitSet();
            IntStream.range(0, END)
                    .filter(each -> member.reset(Character.toString(each)).matches())
                    .forEach(set::set);
            return set;
        });
    }

    static int inJson(GrammarBuilder grammar, BitSet set) {
        IntStream.Builder escapes = IntStream.builder();
        var plain = (BitSet) set.clone();
        plain.clear(0, ' ');
        for (int i = 0; i < ESCAPED.length(); i++) {
            plain.clear(ESCAPED.charAt(i));
            if (set.get(ESCAPED.charAt(i))) {
                escapes.add(ESCAPES.charAt(i)).add(ESCAPES.charAt(i));
            }
        }
        int[] ranges = escapes.build().toArray();
        int unescaped = inUtf8(grammar, plain);
        return ranges.length == 0
                ? unescaped
                : grammar.choice(unescaped, grammar.sequence(grammar.text("\\"), grammar.oneByte(ranges)));
    }

    /** No two of its options start with the same byte, so even a large set is cheap to follow. */
    static int inUtf8(GrammarBuilder grammar, BitSet set) {
        IntStream.Builder options = IntStream.builder();
        for (int following = 0; following < UTF8_LEADS.length; following++) {
            BitSet ofLength = set.get(0, UTF8_STARTS[following + 1]);
            ofLength.clear(0, UTF8_STARTS[following]);
            ofLength.clear(Character.MIN_SURROGATE, Character.MAX_SURROGATE + 1);
            if (!ofLength.isEmpty()) {
                options.add(bytes(grammar, ofLength, UTF8_LEADS[following], following));
            }
        }
        return grammar.choice(options.build());
    }

    /** @param values what the bits of one byte, counted from {@code lead}, and of those that follow it may come to */
    private static int bytes(GrammarBuilder grammar, BitSet values, int lead, int following) {
        int span = 1 << (BITS_PER_BYTE * following);
        int anyRest = grammar.repeat(grammar.oneByte(CONTINUATION, 0xbf), following, following);
        Map<Integer, List<Integer>> rangesByRest = new LinkedHashMap<>();
        for (int high = 0; high * span < values.length(); high++) {
            BitSet low = values.get(high * span, (high + 1) * span);
            if (low.isEmpty()) {
                continue;
            }
            int rest = low.cardinality() == span ? anyRest : bytes(grammar, low, CONTINUATION, following - 1);
            List<Integer> ranges = rangesByRest.computeIfAbsent(rest, _ -> new ArrayList<>());
            if (!ranges.isEmpty() && ranges.getLast() == lead + high - 1) {
                ranges.removeLast();
            } else {
                ranges.add(lead + high);
            }
            ranges.add(lead + high);
        }
        return grammar.choice(rangesByRest.entrySet().stream().mapToInt(group -> {
            int first = grammar.oneByte(
                    group.getValue().stream().mapToInt(Integer::intValue).toArray());
            return following == 0 ? first : grammar.sequence(first, group.getKey());
        }));
    }
}
