package dev.headgate.router.api.pipeline.schema;

import dev.headgate.protocol.message.Grammar;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The texts that meet some patterns, formats and lengths all together. */
public final class Strings {
    /** A pattern is followed as it is written if it keeps no more ways open than this. */
    private static final int NARROW = 64;

    /** Or than this, if its automaton would be too large. */
    private static final int WIDEST = 1000;

    private static final int STEPS_PER_ENCODING = 100;

    /** @param most a length in code points, or {@link Grammar#UNBOUNDED} */
    record Rules(List<String> patterns, List<String> formats, int least, int most) {
        static final Rules NONE = new Rules(List.of(), List.of(), 0, Grammar.UNBOUNDED);

        Rules excluding(String marker) {
            String escaped = marker.chars().mapToObj("\\u%04x"::formatted).collect(Collectors.joining());
            return new Rules(
                    Stream.concat(patterns.stream(), Stream.of("^(?![^]*" + escaped + ")"))
                            .toList(),
                    formats,
                    least,
                    most);
        }

        boolean allowsLength(double length) {
            return length >= least && (most == Grammar.UNBOUNDED || length <= most);
        }
    }

    /** @param problems what it does not enforce, each in the words of a {@link SchemaException} */
    private record Compiled(int node, List<String> problems) {}

    private final GrammarBuilder grammar;
    private final ToIntFunction<BitSet> encoding;
    private final Terms terms = new Terms();
    private final Map<String, Term> parsed = new HashMap<>();
    private final Map<Term, Integer> written = new HashMap<>();
    private final Map<Rules, Compiled> compiled = new HashMap<>();

    /** @param encoding makes the node for one of a set of characters */
    Strings(GrammarBuilder grammar, ToIntFunction<BitSet> encoding) {
        this.grammar = grammar;
        this.encoding = characters -> {
            terms.spend(STEPS_PER_ENCODING);
            terms.spend(characters);
            return encoding.applyAsInt(characters);
        };
    }

    /** A node for the plain texts that match the pattern from end to end. */
    public static int matchingWhole(GrammarBuilder grammar, String pattern) {
        var strings = new Strings(grammar, characters -> Characters.inUtf8(grammar, characters));
        return strings.matching(List.of(Regex.parse(strings.terms, pattern, strings.terms.empty)), Rules.NONE);
    }

    /** Enforces as many of the rules as it can, and reports the others. */
    int compile(Rules rules, Consumer<String> cannotEnforce) {
        Compiled result = compiled.computeIfAbsent(rules, this::compile);
        result.problems().forEach(cannotEnforce);
        return result.node();
    }

    /** For a text that the schema itself lists. That it has its format is taken on trust. */
    boolean allows(Rules rules, String text, Consumer<String> cannotEnforce) {
        return rules.allowsLength(text.codePointCount(0, text.length()))
                && patterns(rules, cannotEnforce).stream().allMatch(term -> terms.matches(term, text));
    }

    private Compiled compile(Rules rules) {
        List<String> problems = new ArrayList<>();
        List<Term> patterns = patterns(rules, problems::add);
        List<Formats.Format> formats = new ArrayList<>();
        for (String name : rules.formats()) {
            Formats.Format format = Formats.named(name);
            if (format != null) {
                formats.add(format);
            } else if (rules.patterns().isEmpty() && !Formats.ANY_TEXT.contains(name)) {
                // Beside a pattern, such a name is only a label for it.
                problems.add("has an unknown \"format\"");
            }
        }
        // A format allows only the usual spellings, so where the two clash, the pattern is the one to keep.
        for (List<Term> kept : List.of(patterns, List.<Term>of())) {
            try {
                int node = formats.isEmpty() ? grammar.nothing() : formatted(formats, kept, rules);
                if (node != grammar.nothing()) {
                    return new Compiled(node, problems);
                }
                if (!formats.isEmpty()) {
                    problems.add("has a \"format\" that its other keywords rule out");
                }
                return new Compiled(matching(kept, rules), problems);
            } catch (SchemaException e) {
                problems.add(e.ifUnsupported());
            }
        }
        return new Compiled(matching(List.of(), rules), problems);
    }

    private List<Term> patterns(Rules rules, Consumer<String> cannotEnforce) {
        List<Term> patterns = new ArrayList<>();
        for (String pattern : rules.patterns()) {
            try {
                patterns.add(parse(pattern));
            } catch (SchemaException e) {
                cannotEnforce.accept(e.ifUnsupported());
            }
        }
        return patterns;
    }

    private Term parse(String pattern) {
        terms.spend(1);
        return parsed.computeIfAbsent(pattern, _ -> {
            terms.spend(pattern.length());
            return Regex.parse(terms, pattern, terms.anyText);
        });
    }

    private int formatted(List<Formats.Format> formats, List<Term> patterns, Rules rules) {
        Term usual = parse("^(" + formats.getFirst().usual() + ")$");
        if (formats.size() == 1 && patterns.isEmpty() && keepsLengths(usual, rules)) {
            return asWritten(usual);
        }
        List<Term> all = new ArrayList<>(patterns);
        int most = rules.most();
        for (Formats.Format format : formats) {
            all.add(parse("^(" + format.loose() + ")$"));
            most = GrammarBuilder.lower(most, format.looseLongest());
        }
        return automaton(terms.all(all), rules.least(), most);
    }

    private int matching(List<Term> patterns, Rules rules) {
        Term term = terms.all(patterns);
        boolean writable = !term.asserts && keepsLengths(term, rules);
        if (writable && term.width <= NARROW) {
            return asWritten(term);
        }
        try {
            return automaton(term, rules.least(), rules.most());
        } catch (SchemaException e) {
            if (e.isUnsupported() && writable && term.width <= WIDEST) {
                return asWritten(term);
            }
            throw e;
        }
    }

    private int automaton(Term term, int least, int most) {
        return new Dfa(grammar, terms, most == Grammar.UNBOUNDED ? term : terms.within(term, most), encoding)
                .compile(least, most);
    }

    private static boolean keepsLengths(Term term, Rules rules) {
        return rules.allowsLength(term.shortest) && rules.allowsLength(term.longest);
    }

    private int asWritten(Term term) {
        Integer known = written.get(term);
        if (known != null) {
            return known;
        }
        IntStream parts = term.parts.stream().mapToInt(this::asWritten);
        int node = switch (term.kind) {
            case CHARACTER -> encoding.applyAsInt(term.characters);
            case SEQUENCE -> grammar.sequence(parts.toArray());
            case CHOICE -> grammar.choice(parts);
            case REPEAT -> grammar.repeat(parts.findFirst().orElseThrow(), term.least, term.most);
            case AHEAD, NOT_AHEAD, START, WORD_BOUNDARY ->
                throw new IllegalArgumentException("a grammar has no node for " + term.kind);
        };
        written.put(term, node);
        return node;
    }
}
