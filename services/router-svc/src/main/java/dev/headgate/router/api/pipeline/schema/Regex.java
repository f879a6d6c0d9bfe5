package dev.headgate.router.api.pipeline.schema;

import dev.headgate.protocol.message.Grammar;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The contents of the JSON strings in which a regular expression, of JavaScript's dialect, finds a match. */
final class Regex {
    private static final int MAX_CHARS = 1000;
    private static final Pattern COUNTS = Pattern.compile("\\{(\\d{1,5})(,(\\d{0,5}))?}");
    private static final Pattern PLAIN_GROUP = Pattern.compile("\\?(:|P?<\\w+>)");
    private static final BitSet LINE_ENDS = Characters.of('\n', '\n', '\r', '\r', 0x2028, 0x2029);
    private static final BitSet DIGITS = Characters.of('0', '9');
    private static final BitSet WORD = Characters.of('0', '9', 'A', 'Z', '_', '_', 'a', 'z');
    private static final BitSet SPACES = Characters.of(
            '\t', '\r', ' ', ' ', 0xa0, 0xa0, 0x1680, 0x1680, 0x2000, 0x200a, 0x2028, 0x2029, 0x202f, 0x202f, 0x205f,
            0x205f, 0x3000, 0x3000, 0xfeff, 0xfeff);

    private final GrammarBuilder grammar;
    private final String pattern;
    private int at;

    private Regex(GrammarBuilder grammar, String pattern) {
        this.grammar = grammar;
        this.pattern = pattern;
    }

    /** @param anyText what may come before and after the match, where that is not anchored */
    static int compile(GrammarBuilder grammar, String pattern, int anyText) {
        if (pattern.length() > MAX_CHARS) {
            throw SchemaException.unsupported("has a \"pattern\" of over " + MAX_CHARS + " characters");
        }
        var regex = new Regex(grammar, pattern);
        IntStream.Builder options = IntStream.builder();
        do {
            int before = regex.take('^') ? grammar.sequence() : anyText;
            int match = regex.sequence();
            options.add(grammar.sequence(before, match, regex.take('$') ? grammar.sequence() : anyText));
        } while (regex.take('|'));
        if (regex.at < pattern.length()) {
            throw regex.unexpected();
        }
        return grammar.choice(options.build());
    }

    private int sequence() {
        IntStream.Builder parts = IntStream.builder();
        while (at < pattern.length() && "|)$".indexOf(pattern.charAt(at)) < 0) {
            parts.add(repeated(atom()));
        }
        return grammar.sequence(parts.build().toArray());
    }

    private int atom() {
        if (take('(')) {
            return group();
        }
        if (take('[')) {
            return Characters.inJson(grammar, bracket());
        }
        if ("^*+?".indexOf(pattern.charAt(at)) >= 0) {
            throw unexpected();
        }
        return Characters.inJson(grammar, take('.') ? Characters.allBut(LINE_ENDS) : character());
    }

    private int group() {
        take(PLAIN_GROUP);
        IntStream.Builder options = IntStream.builder();
        do {
            options.add(sequence());
        } while (take('|'));
        if (!take(')')) {
            throw unexpected();
        }
        return grammar.choice(options.build());
    }

    private int repeated(int atom) {
        int repeated;
        Matcher counts = take(COUNTS);
        if (counts != null) {
            String most = counts.group(2) == null ? counts.group(1) : counts.group(3);
            repeated = grammar.repeat(
                    atom,
                    Integer.parseInt(counts.group(1)),
                    most.isEmpty() ? Grammar.UNBOUNDED : Integer.parseInt(most));
        } else if (take('*') || take('+')) {
            repeated = grammar.repeat(atom, pattern.charAt(at - 1) == '+' ? 1 : 0, Grammar.UNBOUNDED);
        } else if (take('?')) {
            repeated = grammar.optional(atom);
        } else {
            return atom;
        }
        take('?'); // A lazy repeat matches the same strings.
        return repeated;
    }

    private BitSet bracket() {
        boolean negated = take('^');
        var set = new BitSet();
        while (!take(']')) {
            BitSet low = character();
            set.or(low);
            if (low.cardinality() == 1 && !pattern.startsWith("-]", at) && take('-')) {
                BitSet high = character();
                if (high.cardinality() != 1 || high.length() < low.length()) {
                    throw unexpected();
                }
                set.set(low.length() - 1, high.length());
            }
        }
        return negated ? Characters.allBut(set) : set;
    }

    private BitSet character() {
        int first = next();
        if (first != '\\') {
            return Characters.of(first, first);
        }
        int escaped = next();
        BitSet named = switch (escaped) {
            case 'd', 'D' -> DIGITS;
            case 'w', 'W' -> WORD;
            case 's', 'S' -> SPACES;
            default -> null;
        };
        if (named != null) {
            return Character.isUpperCase(escaped) ? Characters.allBut(named) : named;
        }
        int literal = unescaped(escaped);
        return Characters.of(literal, literal);
    }

    private int unescaped(int escaped) {
        int control = "tnvfr".indexOf(escaped);
        if (control >= 0) {
            return '\t' + control;
        }
        int digits = escaped == 'x' ? 2 : escaped == 'u' ? 4 : 0;
        if (digits > 0
                && at + digits <= pattern.length()
                && pattern.substring(at, at + digits).chars().allMatch(HexFormat::isHexDigit)) {
            at += digits;
            return HexFormat.fromHexDigits(pattern, at - digits, at);
        }
        if (Character.isLetterOrDigit(escaped)) {
            at--;
            throw unexpected();
        }
        return escaped;
    }

    private int next() {
        if (at >= pattern.length()) {
            throw unexpected();
        }
        int codePoint = pattern.codePointAt(at);
        at += Character.charCount(codePoint);
        return codePoint;
    }

    private boolean take(char expected) {
        boolean there = at < pattern.length() && pattern.charAt(at) == expected;
        at += there ? 1 : 0;
        return there;
    }

    private @Nullable Matcher take(Pattern expected) {
        Matcher matcher = expected.matcher(pattern).region(at, pattern.length());
        if (!matcher.lookingAt()) {
            return null;
        }
        at = matcher.end();
        return matcher;
    }

    private SchemaException unexpected() {
        return SchemaException.unsupported("has a \"pattern\" that is malformed near character " + (at + 1)
                + ", or has a lookaround, a back-reference, a property class or an inner anchor there");
    }
}
