package dev.headgate.router.api.pipeline.schema;

import dev.headgate.protocol.message.Grammar;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import org.jspecify.annotations.Nullable;

/** Reads a regular expression of JavaScript's dialect, with the few spellings that Python's and Rust's add to it. */
final class Regex {
    private static final int MOST_CHARS = 10_000;
    private static final int MOST_DEPTH = 32;
    private static final int STEPS_PER_PROPERTY = 2000;
    private static final Pattern FLAGS = Pattern.compile("\\(\\?([isu]+)\\)");
    private static final Pattern COUNTS = Pattern.compile("\\{(\\d{1,9}|(?=,\\d))(,(\\d{0,9}))?}");
    private static final Pattern PLAIN_GROUP = Pattern.compile("\\?(:|P?<\\w+>)");
    private static final Pattern LOOKAHEAD = Pattern.compile("\\?([=!])");
    private static final Pattern ANCHOR = Pattern.compile("[$^]|\\\\[AzZbB]");
    private static final Pattern PROPERTY = Pattern.compile("\\{([\\w=]{1,40})}|[A-Z]");
    private static final Pattern CODE =
            Pattern.compile("x\\p{XDigit}{2}|u\\p{XDigit}{4}|[ux]\\{(10|\\p{XDigit})?\\p{XDigit}{1,4}}");
    private static final Pattern LOW_SURROGATE = Pattern.compile("\\\\u([dD][c-fC-F]\\p{XDigit}{2})");
    private static final Pattern POSIX_CLASS = Pattern.compile("\\[:\\^?[a-z]+:]");
    private static final BitSet WITHIN_LINE = Characters.allBut(Characters.of('\n', '\n', '\r', '\r', 0x2028, 0x2029));
    private static final BitSet DIGITS = Characters.of('0', '9');
    private static final BitSet SPACES = Characters.of(
            '\t', '\r', ' ', ' ', 0xa0, 0xa0, 0x1680, 0x1680, 0x2000, 0x200a, 0x2028, 0x2029, 0x202f, 0x202f, 0x205f,
            0x205f, 0x3000, 0x3000, 0xfeff, 0xfeff);

    private final Terms terms;
    private final String pattern;
    private final String flags;
    private int at;
    private int depth;

    private Regex(Terms terms, String pattern) {
        this.terms = terms;
        this.pattern = pattern;
        Matcher given = take(FLAGS);
        this.flags = given == null ? "" : given.group(1);
    }

    /** @param around what may come before and after the match, where that is not anchored */
    static Term parse(Terms terms, String pattern, Term around) {
        if (pattern.length() > MOST_CHARS) {
            throw SchemaException.unsupported("has a \"pattern\" of over " + MOST_CHARS + " characters");
        }
        var regex = new Regex(terms, pattern);
        List<Term> options = new ArrayList<>();
        do {
            List<Term> parts = regex.parts();
            boolean starts = !parts.isEmpty() && parts.getFirst() == terms.start;
            boolean ends = !parts.isEmpty() && parts.getLast() == terms.end;
            Term match = terms.sequence(parts.subList(starts ? 1 : 0, parts.size() - (ends ? 1 : 0)));
            options.add(terms.sequence(starts ? terms.empty : around, match, ends ? terms.empty : around));
        } while (regex.take('|'));
        if (regex.at < pattern.length()) {
            throw regex.unexpected();
        }
        return terms.choice(options);
    }

    private List<Term> parts() {
        List<Term> parts = new ArrayList<>();
        while (at < pattern.length() && "|)".indexOf(pattern.charAt(at)) < 0) {
            parts.add(repeated(atom()));
        }
        return parts;
    }

    private Term atom() {
        Matcher anchor = take(ANCHOR);
        if (anchor != null) {
            return switch (anchor.group()) {
                case "^", "\\A" -> terms.start;
                case "\\b" -> terms.wordBoundary;
                case "\\B" -> terms.ahead(terms.sequence(terms.wordBoundary, terms.anyText), false);
                default -> terms.end;
            };
        }
        if (take('(')) {
            return group();
        }
        if (take('.')) {
            return terms.character(flags.contains("s") ? Characters.ALL : WITHIN_LINE);
        }
        if ("*+?".indexOf(pattern.charAt(at)) >= 0) {
            throw unexpected();
        }
        return terms.character(take('[') ? bracket() : cased(character()));
    }

    private Term group() {
        Matcher lookahead = take(PLAIN_GROUP) == null ? take(LOOKAHEAD) : null;
        if (++depth > MOST_DEPTH) {
            throw SchemaException.unsupported("has a \"pattern\" with over " + MOST_DEPTH + " levels of groups");
        }
        List<Term> options = new ArrayList<>();
        do {
            options.add(terms.sequence(parts()));
        } while (take('|'));
        if (!take(')')) {
            throw unexpected();
        }
        depth--;
        Term inner = terms.choice(options);
        return lookahead == null
                ? inner
                : terms.ahead(
                        terms.sequence(inner, terms.anyText), lookahead.group(1).equals("="));
    }

    private Term repeated(Term atom) {
        int least = 0;
        int most = Grammar.UNBOUNDED;
        Matcher counts = take(COUNTS);
        if (counts != null) {
            String upper = counts.group(2) == null ? counts.group(1) : counts.group(3);
            least = Integer.parseInt("0" + counts.group(1));
            most = upper.isEmpty() ? most : Integer.parseInt(upper);
        } else if (take('+')) {
            least = 1;
        } else if (take('?')) {
            most = 1;
        } else if (!take('*')) {
            return atom;
        }
        if (most != Grammar.UNBOUNDED && most < least) {
            throw unexpected();
        }
        take('?'); // A lazy repeat matches the same strings.
        return terms.repeat(atom, least, most);
    }

    private BitSet bracket() {
        boolean negated = take('^');
        var set = new BitSet();
        while (!take(']')) {
            if (take(POSIX_CLASS) != null) {
                throw unexpected();
            }
            BitSet low = character();
            set.or(low);
            if (low.cardinality() == 1 && !pattern.startsWith("-]", at) && take('-')) {
                BitSet high = character();
                if (high.cardinality() != 1 || high.length() < low.length()) {
                    throw unexpected();
                }
                set.set(low.length() - 1, high.length());
            }
            terms.spend(set);
        }
        return negated ? Characters.allBut(cased(set)) : cased(set);
    }

    private BitSet cased(BitSet set) {
        if (!flags.contains("i")) {
            return set;
        }
        terms.spend(set.cardinality() / Long.SIZE);
        return Characters.inEitherCase(set);
    }

    private BitSet character() {
        int first = next();
        if (first != '\\') {
            return Characters.of(first, first);
        }
        Matcher code = take(CODE);
        if (code != null) {
            int value = Integer.parseInt(code.group().replaceAll("[ux{}]", ""), 16);
            Matcher low = value >> 10 == Character.MIN_HIGH_SURROGATE >> 10 ? take(LOW_SURROGATE) : null;
            value = low == null
                    ? value
                    : Character.toCodePoint((char) value, (char) Integer.parseInt(low.group(1), 16));
            return Characters.of(value, value);
        }
        int escaped = next();
        BitSet named = switch (escaped) {
            case 'd', 'D' -> DIGITS;
            case 'w', 'W' -> Characters.WORD;
            case 's', 'S' -> SPACES;
            case 'p', 'P' -> property();
            default -> null;
        };
        if (named != null) {
            return Character.isUpperCase(escaped) ? Characters.allBut(named) : named;
        }
        int control = "btnvfr".indexOf(escaped);
        if (control < 0 && Character.isLetterOrDigit(escaped)) {
            at--;
            throw unexpected();
        }
        int literal = control < 0 ? escaped : '\b' + control;
        return Characters.of(literal, literal);
    }

    private BitSet property() {
        Matcher name = take(PROPERTY);
        if (name == null) {
            throw unexpected();
        }
        terms.spend(STEPS_PER_PROPERTY);
        try {
            return Characters.withProperty(name.group(1) == null ? name.group() : name.group(1));
        } catch (PatternSyntaxException _) {
            throw unexpected();
        }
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
        return SchemaException.unsupported(
                "has a \"pattern\" with a lookbehind, a back-reference or unknown syntax near character " + (at + 1));
    }
}
