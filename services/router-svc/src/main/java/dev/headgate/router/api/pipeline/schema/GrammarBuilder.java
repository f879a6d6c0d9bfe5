package dev.headgate.router.api.pipeline.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headgate.protocol.cache.Sha256;
import dev.headgate.protocol.message.Grammar;
import java.nio.IntBuffer;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Makes a grammar's nodes, and returns their numbers. Equal nodes are made once. */
public final class GrammarBuilder {
    private static final int MAX_NODES = 100_000;
    private static final int MAX_VALUES = 1_000_000;
    private static final int MAX_PASSES = 200;

    private record Key(Grammar.Kind kind, IntBuffer values) {}

    private final List<Grammar.Node> nodes = new ArrayList<>();
    private final Map<Key, Integer> numbers = new HashMap<>();
    private long values;

    public int text(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        return node(
                Grammar.Kind.TEXT,
                IntStream.range(0, bytes.length).map(i -> bytes[i] & 0xff).toArray());
    }

    public int sequence(int... parts) {
        return parts.length == 1 ? parts[0] : node(Grammar.Kind.SEQUENCE, parts);
    }

    /** Of no options, nothing matches. */
    public int choice(int... options) {
        return options.length == 1 ? options[0] : node(Grammar.Kind.CHOICE, options);
    }

    public int choice(IntStream options) {
        return choice(options.toArray());
    }

    public int optional(int part) {
        return choice(part, sequence());
    }

    public int repeat(int part, int least, int most) {
        return most != Grammar.UNBOUNDED && most < least ? choice() : node(Grammar.Kind.REPEAT, part, least, most);
    }

    /** Any bytes up to and including the first {@code marker}, whose first byte must not recur in it. */
    public int upTo(String marker) {
        byte[] bytes = marker.getBytes(UTF_8);
        int first = bytes[0] & 0xff;
        int[] matched = IntStream.range(0, bytes.length).map(_ -> placeholder()).toArray();
        for (int i = 0; i < bytes.length; i++) {
            int expected = bytes[i] & 0xff;
            int low = Math.min(first, expected);
            int high = Math.max(first, expected);
            define(
                    matched[i],
                    choice(
                            sequence(oneByte(expected, expected), i + 1 < bytes.length ? matched[i + 1] : sequence()),
                            sequence(oneByte(first, first), matched[1]),
                            sequence(oneByte(0, low - 1, low + 1, high - 1, high + 1, 0xff), matched[0])));
        }
        return matched[0];
    }

    /** @param ranges pairs of a lowest and a highest */
    int oneByte(int... ranges) {
        return node(Grammar.Kind.BYTE, ranges);
    }

    /** A node that others can name before it is defined, and so a way to recursion. */
    int placeholder() {
        return add(new Grammar.Node(Grammar.Kind.CHOICE, new int[0]));
    }

    void define(int placeholder, int meaning) {
        nodes.set(placeholder, new Grammar.Node(Grammar.Kind.CHOICE, new int[] {meaning}));
    }

    private int node(Grammar.Kind kind, int... values) {
        return numbers.computeIfAbsent(new Key(kind, IntBuffer.wrap(values)), _ -> add(new Grammar.Node(kind, values)));
    }

    private int add(Grammar.Node node) {
        values += node.values().length;
        if (nodes.size() >= MAX_NODES || values > MAX_VALUES) {
            throw SchemaException.invalid("is too large to enforce");
        }
        nodes.add(node);
        return nodes.size() - 1;
    }

    /** @throws SchemaException if nothing matches {@code part} */
    public void requireSatisfiable(int part) {
        if (!satisfiable().get(part)) {
            throw SchemaException.invalid("allows no value at all");
        }
    }

    /** Leaves out the options that nothing matches, so that an output can always be finished. */
    public Grammar build(int root) {
        requireSatisfiable(root);
        BitSet live = satisfiable();
        List<Grammar.Node> pruned = nodes.stream()
                .map(node -> switch (node.kind()) {
                    case CHOICE ->
                        new Grammar.Node(
                                node.kind(),
                                IntStream.of(node.values()).filter(live::get).toArray());
                    case REPEAT ->
                        live.get(node.values()[0]) ? node : new Grammar.Node(Grammar.Kind.SEQUENCE, new int[0]);
                    case BYTE, TEXT, SEQUENCE -> node;
                })
                .toList();
        MessageDigest digest = Sha256.newDigest();
        pruned.forEach(node -> digest.update((node.kind() + Arrays.toString(node.values())).getBytes(UTF_8)));
        return new Grammar(root + "-" + HexFormat.of().formatHex(digest.digest()), pruned, root);
    }

    /** A node follows its parts, so only references take further passes. */
    private BitSet satisfiable() {
        var live = new BitSet();
        for (int pass = 0, before = -1; live.cardinality() > before; pass++) {
            if (pass > MAX_PASSES) {
                throw SchemaException.invalid("nests its references too deeply");
            }
            before = live.cardinality();
            for (int i = live.nextClearBit(0); i < nodes.size(); i = live.nextClearBit(i + 1)) {
                int[] parts = nodes.get(i).values();
                live.set(
                        i,
                        switch (nodes.get(i).kind()) {
                            case BYTE, TEXT -> true;
                            case SEQUENCE -> IntStream.of(parts).allMatch(live::get);
                            case CHOICE -> IntStream.of(parts).anyMatch(live::get);
                            case REPEAT -> parts[1] == 0 || live.get(parts[0]);
                        });
            }
        }
        return live;
    }
}
