package dev.headgate.router.api.pipeline.schema;

import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.Term.Kind;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/**
 * Makes one request's terms, in their simplest form, and takes their Brzozowski derivatives: what must follow once a
 * character has been read. A lookahead is carried along as a term of no width, so it also gives intersection.
 */
final class Terms {
    /** In place of a character: the edge of the text. */
    static final int EDGE = -1;

    private static final int MOST_STEPS = 2_000_000;
    private static final int BITS_PER_STEP = 4096;
    private static final BitSet NO_CHARACTERS = new BitSet();

    private record Shape(Kind kind, List<Term> parts, BitSet characters, int least, int most) {}

    private final Map<Shape, Term> made = new HashMap<>();
    private long steps;

    final Term nothing = make(Kind.CHOICE, List.of());
    final Term empty = make(Kind.SEQUENCE, List.of());
    final Term start = make(Kind.START, List.of());
    final Term end = make(Kind.AHEAD, List.of(empty));
    final Term wordBoundary = make(Kind.WORD_BOUNDARY, List.of());
    final Term anyText = repeat(character(Characters.ALL), 0, Grammar.UNBOUNDED);

    long steps() {
        return steps;
    }

    void spend(long count) {
        steps += count;
        if (steps > MOST_STEPS) {
            throw SchemaException.invalid("has patterns that take too long to compile");
        }
    }

    /** For one pass over the set. */
    void spend(BitSet characters) {
        spend(1 + characters.length() / BITS_PER_STEP);
    }

    Term character(BitSet characters) {
        spend(characters);
        return characters.isEmpty() ? nothing : make(new Shape(Kind.CHARACTER, List.of(), characters, 0, 0));
    }

    Term sequence(Term... parts) {
        return sequence(List.of(parts));
    }

    Term sequence(List<Term> parts) {
        if (parts.contains(nothing)) {
            return nothing;
        }
        List<Term> flat = new ArrayList<>();
        int here = 0;
        for (Term given : parts) {
            for (Term part : given.kind == Kind.SEQUENCE ? given.parts : List.of(given)) {
                // One assertion twice at one place would let a loop's derivatives grow without end.
                spend(1L + flat.size() - here);
                if (!flat.subList(here, flat.size()).contains(part)) {
                    flat.add(part);
                    here = part.isAssertion() ? here : flat.size();
                }
            }
        }
        return flat.size() == 1 ? flat.getFirst() : make(Kind.SEQUENCE, flat);
    }

    Term choice(List<Term> options) {
        Set<Term> flat = new TreeSet<>(Comparator.comparingInt(term -> term.id));
        options.forEach(option -> flat.addAll(option.kind == Kind.CHOICE ? option.parts : List.of(option)));
        spend(1 + flat.size());
        if (flat.contains(anyText)) {
            return anyText;
        }
        return flat.size() == 1 ? flat.iterator().next() : make(Kind.CHOICE, List.copyOf(flat));
    }

    Term repeat(Term part, int least, int most) {
        if (most == 0 || part == empty || (least == 0 && part.longest == 0)) {
            return empty;
        }
        if (part.longest == 0 || (least == 1 && most == 1)) {
            return part;
        }
        boolean mayBeEmpty = part.shortest == 0 && !part.asserts;
        return make(new Shape(Kind.REPEAT, List.of(part), NO_CHARACTERS, mayBeEmpty ? 0 : least, most));
    }

    /** Holds where all the rest of the text matches {@code rest} or, unless {@code matches}, where it does not. */
    Term ahead(Term rest, boolean matches) {
        if (rest == anyText || rest == nothing) {
            return (rest == anyText) == matches ? empty : nothing;
        }
        return make(matches ? Kind.AHEAD : Kind.NOT_AHEAD, List.of(rest));
    }

    /** The texts that match every one. */
    Term all(List<Term> terms) {
        List<Term> parts = new ArrayList<>();
        terms.stream().skip(1).forEach(term -> parts.add(ahead(term, true)));
        parts.add(terms.isEmpty() ? anyText : terms.getFirst());
        return sequence(parts);
    }

    /** The same for texts of up to {@code longest} characters, without the counts that those cannot pass. */
    Term within(Term term, int longest) {
        List<Term> parts =
                term.parts.stream().map(part -> within(part, longest)).toList();
        return switch (term.kind) {
            case CHARACTER, START, WORD_BOUNDARY -> term;
            case SEQUENCE -> sequence(parts);
            case CHOICE -> choice(parts);
            case REPEAT -> repeat(parts.getFirst(), term.least, term.most >= longest ? Grammar.UNBOUNDED : term.most);
            case AHEAD, NOT_AHEAD -> ahead(parts.getFirst(), term.kind == Kind.AHEAD);
        };
    }

    boolean matches(Term term, String text) {
        int previous = EDGE;
        for (int next : text.codePoints().toArray()) {
            term = after(term, previous, next);
            previous = next;
        }
        return mayEnd(term, previous);
    }

    boolean mayEnd(Term term, int previous) {
        return skipped(term, previous, EDGE) == empty;
    }

    /** What is left of the term once it has taken {@code next}. */
    Term after(Term term, int previous, int next) {
        spend(1);
        return switch (term.kind) {
            case CHARACTER -> term.characters.get(next) ? empty : nothing;
            case CHOICE ->
                choice(term.parts.stream()
                        .map(part -> after(part, previous, next))
                        .toList());
            case SEQUENCE -> {
                List<Term> ways = new ArrayList<>();
                Term passed = empty;
                for (int i = 0; i < term.parts.size() && passed != nothing; i++) {
                    Term part = term.parts.get(i);
                    ways.add(joined(passed, after(part, previous, next), term.parts.subList(i + 1, term.parts.size())));
                    passed = sequence(passed, skipped(part, previous, next));
                }
                yield choice(ways);
            }
            case REPEAT -> {
                Term part = term.parts.getFirst();
                Term taken = after(part, previous, next);
                Term way = joined(empty, taken, List.of(repeat(part, Math.max(0, term.least - 1), fewer(term.most))));
                // The rounds that are still owed may all be empty ones here, if an assertion holds.
                yield term.least < 2 || !part.asserts
                        ? way
                        : choice(List.of(
                                way,
                                joined(
                                        skipped(part, previous, next),
                                        taken,
                                        List.of(repeat(part, 0, fewer(fewer(term.most)))))));
            }
            case AHEAD, NOT_AHEAD, START, WORD_BOUNDARY -> nothing;
        };
    }

    /** What must hold after {@code next} for the term to match no character before it. */
    private Term skipped(Term term, int previous, int next) {
        if (term.shortest > 0 || term == nothing) {
            return nothing;
        }
        if (!term.asserts) {
            return empty;
        }
        spend(1);
        return switch (term.kind) {
            case CHARACTER -> nothing;
            case SEQUENCE, CHOICE -> {
                List<Term> each = term.parts.stream()
                        .map(part -> skipped(part, previous, next))
                        .toList();
                yield term.kind == Kind.SEQUENCE ? sequence(each) : choice(each);
            }
            case REPEAT -> term.least == 0 ? empty : skipped(term.parts.getFirst(), previous, next);
            case AHEAD, NOT_AHEAD -> {
                Term rest = term.parts.getFirst();
                yield ahead(
                        next != EDGE ? after(rest, previous, next) : mayEnd(rest, previous) ? anyText : nothing,
                        term.kind == Kind.AHEAD);
            }
            case START -> previous == EDGE ? empty : nothing;
            case WORD_BOUNDARY -> isWord(previous) != isWord(next) ? empty : nothing;
        };
    }

    static boolean isWord(int character) {
        return character != EDGE && Characters.WORD.get(character);
    }

    /** Spread over the options of {@code middle}, so that equal ways are seen to be equal. */
    private Term joined(Term before, Term middle, List<Term> rest) {
        if (middle == nothing) {
            return nothing;
        }
        Term after = sequence(rest);
        return middle.kind == Kind.CHOICE
                ? choice(middle.parts.stream()
                        .map(option -> sequence(before, option, after))
                        .toList())
                : sequence(before, middle, after);
    }

    private static int fewer(int most) {
        return most == Grammar.UNBOUNDED ? most : most - 1;
    }

    private Term make(Kind kind, List<Term> parts) {
        return make(new Shape(kind, parts, NO_CHARACTERS, 0, 0));
    }

    private Term make(Shape shape) {
        return made.computeIfAbsent(
                shape,
                _ -> new Term(
                        made.size(), shape.kind(), shape.parts(), shape.characters(), shape.least(), shape.most()));
    }
}
