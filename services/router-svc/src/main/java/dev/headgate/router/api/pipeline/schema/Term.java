package dev.headgate.router.api.pipeline.schema;

import dev.headgate.protocol.message.Grammar;
import java.util.BitSet;
import java.util.List;

/** A regular expression over code points. {@link Terms} makes each once, so they are compared as objects. */
final class Term {
    enum Kind {
        /** One of its characters. */
        CHARACTER,
        SEQUENCE,
        CHOICE,
        REPEAT,
        /** Takes no character, and holds if all the rest of the text matches its part. */
        AHEAD,
        NOT_AHEAD,
        START,
        WORD_BOUNDARY
    }

    final int id;
    final Kind kind;
    final List<Term> parts;
    final BitSet characters;
    final int least;
    final int most;

    /** Whether it has a part that takes no character but asks about those around it. */
    final boolean asserts;

    /** The lengths of its matches lie between these. */
    final double shortest;

    final double longest;

    /** At most this many ways through it are open at once, if it is entered at one place in a text. */
    final double width;

    /** The same if it is entered at many. */
    private final double positions;

    Term(int id, Kind kind, List<Term> parts, BitSet characters, int least, int most) {
        this.id = id;
        this.kind = kind;
        this.parts = parts;
        this.characters = characters;
        this.least = least;
        this.most = most;
        asserts = isAssertion() || parts.stream().anyMatch(part -> part.asserts);
        var shortests = parts.stream().mapToDouble(part -> part.shortest);
        var longests = parts.stream().mapToDouble(part -> part.longest);
        double inner = parts.stream().mapToDouble(part -> part.positions).sum();
        switch (kind) {
            case SEQUENCE -> {
                shortest = shortests.sum();
                longest = longests.sum();
                positions = inner;
                width = widthInTurn(parts);
            }
            case CHOICE -> {
                shortest = shortests.min().orElse(0);
                longest = longests.max().orElse(0);
                positions = inner;
                width = parts.stream().mapToDouble(part -> part.width).sum();
            }
            case REPEAT -> {
                Term part = parts.getFirst();
                shortest = least * part.shortest;
                longest = most == Grammar.UNBOUNDED ? Double.POSITIVE_INFINITY : most * part.longest;
                positions = (most == Grammar.UNBOUNDED ? least + 1.0 : most) * inner;
                width = part.shortest == part.longest ? part.width : positions;
            }
            default -> {
                shortest = kind == Kind.CHARACTER ? 1 : 0;
                longest = shortest;
                positions = 1;
                width = 1;
            }
        }
    }

    boolean isAssertion() {
        return kind == Kind.AHEAD || kind == Kind.NOT_AHEAD || kind == Kind.START || kind == Kind.WORD_BOUNDARY;
    }

    /** After a part whose length varies, the next can be entered at many places. */
    private static double widthInTurn(List<Term> parts) {
        double width = 0;
        boolean fixed = true;
        for (Term part : parts) {
            width = fixed ? Math.max(width, part.width) : width + part.positions;
            fixed &= part.shortest == part.longest;
        }
        return width;
    }
}
