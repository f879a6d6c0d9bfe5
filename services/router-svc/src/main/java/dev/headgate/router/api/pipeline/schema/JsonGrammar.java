package dev.headgate.router.api.pipeline.schema;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.TextNode;
import dev.headgate.protocol.message.Grammar;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The parts of JSON's own grammar. White space and digits are bounded, since a model can go on with either for ever. */
public final class JsonGrammar {
    private static final int MOST_INDENT = 24;
    private static final int MOST_DIGITS = 16;

    final GrammarBuilder grammar;
    final Strings strings;
    final int space;
    final int comma;
    private final int character;
    private final @Nullable RawStrings raw;
    public final int any;
    private final int integer;
    private final int number;
    private final Map<Numbers.Rules, Integer> integers = new HashMap<>();
    private final Map<Numbers.Rules, Integer> decimals = new HashMap<>();

    public JsonGrammar(GrammarBuilder grammar) {
        this(grammar, null);
    }

    /** @param raw null for JSON itself */
    public JsonGrammar(GrammarBuilder grammar, @Nullable RawStrings raw) {
        this.grammar = grammar;
        this.raw = raw;
        strings = new Strings(
                grammar,
                characters ->
                        raw == null ? Characters.inJson(grammar, characters) : Characters.inUtf8(grammar, characters));
        int indent = grammar.repeat(grammar.oneByte(' ', ' ', '\t', '\t'), 0, MOST_INDENT);
        space = grammar.optional(grammar.choice(grammar.text(" "), grammar.sequence(grammar.text("\n"), indent)));
        comma = grammar.sequence(grammar.text(","), space);
        character = grammar.choice(Characters.inJson(grammar, Characters.ALL), grammar.text("\\/"), escape());
        int string = string(Strings.Rules.NONE, _ -> {});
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
                        string,
                        number,
                        bool(),
                        grammar.text("null"),
                        map(member(anyKey(string), any), 0, Grammar.UNBOUNDED),
                        array(new int[0], any, 0, Grammar.UNBOUNDED)));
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

    int string(Strings.Rules rules, Consumer<String> cannotEnforce) {
        if (raw != null) {
            return grammar.sequence(
                    grammar.text(raw.open()),
                    rules.equals(Strings.Rules.NONE)
                            ? grammar.upTo(raw.close())
                            : grammar.sequence(
                                    strings.compile(rules.excluding(raw.close()), cannotEnforce),
                                    grammar.text(raw.close())));
        }
        int contents = rules.patterns().isEmpty() && rules.formats().isEmpty()
                ? grammar.repeat(character, rules.least(), rules.most())
                : strings.compile(rules, cannotEnforce);
        return grammar.sequence(grammar.text("\""), contents, grammar.text("\""));
    }

    int literal(JsonNode value) {
        return grammar.text(raw == null ? value.toString() : raw.spell(value));
    }

    int key(String name) {
        return raw == null ? literal(TextNode.valueOf(name)) : grammar.text(raw.key(name));
    }

    /** Any name at all, given the node for any string. */
    int anyKey(int string) {
        return raw == null
                ? string
                : grammar.choice(
                        string,
                        grammar.repeat(grammar.oneByte('0', '9', 'A', 'Z', '_', '_', 'a', 'z'), 1, Grammar.UNBOUNDED));
    }

    /** The models that write raw strings saw an object's names sorted. */
    List<Schema.Property> inOrder(List<Schema.Property> properties) {
        return raw == null
                ? properties
                : properties.stream()
                        .sorted(Comparator.comparing(Schema.Property::name, String.CASE_INSENSITIVE_ORDER))
                        .toList();
    }

    int member(int key, int value) {
        return grammar.sequence(key, grammar.text(":"), grammar.optional(grammar.text(" ")), value);
    }

    int number(Numbers.Rules rules, boolean whole) {
        if (rules.ends().findAny().isEmpty() && rules.multipleOf() == null) {
            return whole ? integer : number;
        }
        return (whole ? integers : decimals).computeIfAbsent(rules, _ -> Numbers.between(grammar, rules, whole));
    }

    int map(int member, int least, int most) {
        return list("{", new int[0], member, least, most, "}");
    }

    /** @param first the items at its first places, no more than {@code most}; {@code item} is each one after them */
    int array(int[] first, int item, int least, int most) {
        return list("[", first, item, least, most, "]");
    }

    /** An array that has each of these items once at most, in any order. */
    int set(List<Integer> items, int least, int most) {
        // By the bits of those that are written: what can follow them.
        int[] rests = new int[1 << items.size()];
        for (int written = rests.length - 1; written >= 0; written--) {
            int count = Integer.bitCount(written);
            IntStream.Builder options = IntStream.builder();
            for (int item = 0; item < items.size() && count != most; item++) {
                if ((written >> item & 1) == 0) {
                    options.add(grammar.sequence(items.get(item), rests[written | 1 << item]));
                }
            }
            int more = grammar.choice(options.build());
            rests[written] = written == 0 ? more : orEnd(grammar.sequence(comma, more), count >= least);
        }
        return grammar.choice(least == 0 ? grammar.text("[]") : grammar.nothing(), enclosed("[", rests[0], "]"));
    }

    int enclosed(String open, int contents, String close) {
        return grammar.sequence(grammar.text(open), space, contents, space, grammar.text(close));
    }

    private int list(String open, int[] first, int item, int least, int most, String close) {
        if (GrammarBuilder.lower(least, most) < least) {
            return grammar.nothing();
        }
        int[] heads = first.length == 0 ? new int[] {item} : first;
        int rest = grammar.repeat(
                grammar.sequence(comma, item),
                Math.max(0, least - heads.length),
                most == Grammar.UNBOUNDED ? most : Math.max(0, most - heads.length));
        for (int index = heads.length - 1; index > 0; index--) {
            rest = orEnd(grammar.sequence(comma, heads[index], rest), index >= least);
        }
        return grammar.choice(
                least == 0 ? grammar.text(open + close) : grammar.nothing(),
                most == 0 ? grammar.nothing() : enclosed(open, grammar.sequence(heads[0], rest), close));
    }

    private int orEnd(int more, boolean mayEnd) {
        return mayEnd ? grammar.optional(more) : more;
    }
}
