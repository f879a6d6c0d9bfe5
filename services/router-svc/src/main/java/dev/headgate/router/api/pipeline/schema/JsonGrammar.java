package dev.headgate.router.api.pipeline.schema;

import dev.headgate.protocol.message.Grammar;
import java.util.BitSet;

/** The parts of JSON's own grammar. White space and digits are bounded, since a model can go on with either for ever. */
public final class JsonGrammar {
    private static final int MOST_INDENT = 24;
    private static final int MOST_DIGITS = 16;

    final GrammarBuilder grammar;
    final int space;
    final int comma;
    final int character;
    final int string;
    final int integer;
    final int number;
    final int any;

    public JsonGrammar(GrammarBuilder grammar) {
        this.grammar = grammar;
        int indent = grammar.repeat(grammar.oneByte(' ', ' ', '\t', '\t'), 0, MOST_INDENT);
        space = grammar.optional(grammar.choice(grammar.text(" "), grammar.sequence(grammar.text("\n"), indent)));
        comma = grammar.sequence(grammar.text(","), space);
        character = grammar.choice(
                Characters.inJson(grammar, Characters.allBut(new BitSet())), grammar.text("\\/"), escape());
        string = quoted(grammar.repeat(character, 0, Grammar.UNBOUNDED));
        int digit = grammar.oneByte('0', '9');
        integer = grammar.sequence(
                grammar.optional(grammar.text("-")),
                grammar.choice(
                        grammar.text("0"),
                        grammar.sequence(grammar.oneByte('1', '9'), grammar.repeat(digit, 0, MOST_DIGITS - 1))));
        number = grammar.sequence(
                integer,
                grammar.optional(grammar.sequence(grammar.text("."), grammar.repeat(digit, 1, MOST_DIGITS))),
                grammar.optional(grammar.sequence(
                        grammar.oneByte('e', 'e', 'E', 'E'),
                        grammar.optional(grammar.oneByte('+', '+', '-', '-')),
                        grammar.repeat(digit, 1, 2))));
        any = grammar.placeholder();
        grammar.define(
                any,
                grammar.choice(
                        string, number, bool(), grammar.text("null"), map(any), array(any, 0, Grammar.UNBOUNDED)));
    }

    /** Of no surrogate, so that no half of a pair can stand alone. */
    private int escape() {
        int hex = grammar.oneByte('0', '9', 'a', 'f', 'A', 'F');
        int lead = grammar.choice(
                grammar.sequence(grammar.oneByte('0', '9', 'a', 'c', 'e', 'f', 'A', 'C', 'E', 'F'), hex),
                grammar.sequence(grammar.oneByte('d', 'd', 'D', 'D'), grammar.oneByte('0', '7')));
        return grammar.sequence(grammar.text("\\u"), lead, hex, hex);
    }

    int bool() {
        return grammar.choice(grammar.text("true"), grammar.text("false"));
    }

    int quoted(int contents) {
        return grammar.sequence(grammar.text("\""), contents, grammar.text("\""));
    }

    int member(int key, int value) {
        return grammar.sequence(key, grammar.text(":"), grammar.optional(grammar.text(" ")), value);
    }

    int map(int value) {
        return list("{", member(string, value), 0, Grammar.UNBOUNDED, "}");
    }

    int array(int item, int least, int most) {
        return list("[", item, least, most, "]");
    }

    int enclosed(String open, int contents, String close) {
        return grammar.sequence(grammar.text(open), space, contents, space, grammar.text(close));
    }

    private int list(String open, int item, int least, int most, String close) {
        int more = grammar.repeat(
                grammar.sequence(comma, item),
                Math.max(0, least - 1),
                most == Grammar.UNBOUNDED ? most : Math.max(0, most - 1));
        return grammar.choice(
                least == 0 ? grammar.text(open + close) : grammar.choice(),
                most == 0 ? grammar.choice() : enclosed(open, grammar.sequence(item, more), close));
    }
}
