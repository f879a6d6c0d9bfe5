package dev.headgate.router.api.pipeline.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headgate.protocol.cache.Sha256;
import dev.headgate.protocol.message.Grammar;
import java.nio.IntBuffer;
import java.security.MessageDigest;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Makes a grammar's nodes, and returns their numbers. Equal nodes are made once. */
public final class GrammarBuilder {
    private static final int MAX_NODES = 100_000;
    private static final int MAX_VALUES = 1_000_000;
    private static final int MAX_LOOKUPS = 5_000_000;
    private static final int MAX_FORKS = 1000;
    private static final int FEW_OPTIONS = 4;

    private record Key(Grammar.Kind kind, IntBuffer values) {}

    private final List<Grammar.Node> nodes = new ArrayList<>();
    private final Map<Key, Integer> numbers = new HashMap<>();
    private long values;
    private int lookups;

    public int text(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        return node(
                Grammar.Kind.TEXT,
                IntStream.range(0, bytes.length).map(i -> bytes[i] & 0xff).toArray());
    }

    public int sequence(int... parts) {
        return parts.length == 1 ? parts[0] : node(Grammar.Kind.SEQUENCE, parts);
    }

    /** Matches no text, not even the empty one. */
    public int nothing() {
        return node(Grammar.Kind.CHOICE);
    }

    /** Options that are texts become a tree, so that a worker follows thousands of them as cheaply as a few. */
    public int choice(int... options) {
        int nothing = nothing();
        int[] kept = IntStream.of(options)
                .filter(option -> option != nothing)
                .distinct()
                .toArray();
        List<int[]> texts = IntStream.of(kept)
                .filter(this::isText)
                .mapToObj(option -> nodes.get(option).values())
                .sorted(Arrays::compare)
                .toList();
        if (texts.size() > FEW_OPTIONS) {
            kept = IntStream.concat(
                            IntStream.of(tree(texts, 0, 0)), IntStream.of(kept).filter(option -> !isText(option)))
                    .toArray();
        }
        return kept.length == 1 ? kept[0] : node(Grammar.Kind.CHOICE, kept);
    }

    private boolean isText(int node) {
        return nodes.get(node).kind() == Grammar.Kind.TEXT;
    }

    /** @param texts sorted, distinct, and equal up to {@code from} */
    private int tree(List<int[]> texts, int from, int depth) {
        int[] first = texts.getFirst();
        int shared = texts.size() == 1 ? first.length : Arrays.mismatch(first, texts.getLast());
        int stem = node(Grammar.Kind.TEXT, Arrays.copyOfRange(first, from, shared));
        if (texts.size() == 1) {
            return stem;
        }
        if (depth > MAX_FORKS) {
            throw tooLarge();
        }
        IntStream.Builder branches = IntStream.builder();
        for (int start = 0, end = 1; start < texts.size(); start = end++) {
            int[] text = texts.get(start);
            while (text.length > shared && end < texts.size() && texts.get(end)[shared] == text[shared]) {
                end++;
            }
            branches.add(tree(texts.subList(start, end), shared, depth + 1));
        }
        return sequence(stem, node(Grammar.Kind.CHOICE, branches.build().toArray()));
    }

    public int choice(IntStream options) {
        return choice(options.toArray());
    }

    public int optional(int part) {
        return choice(part, sequence());
    }

    public int repeat(int part, int least, int most) {
        return most != Grammar.UNBOUNDED && most < least ? nothing() : node(Grammar.Kind.REPEAT, part, least, most);
    }

    /** Of two upper limits, either of which may be {@link Grammar#UNBOUNDED}. */
    static int lower(int one, int other) {
        return one == Grammar.UNBOUNDED || other == Grammar.UNBOUNDED ? Math.max(one, other) : Math.min(one, other);
    }

    /** Any bytes up to and including the first {@code marker}, whose first byte must not recur in it. */
    public int upTo(String marker) {
        return search(marker, sequence(), nothing());
    }

    /** Any bytes that do not hold such a marker. */
    public int without(String marker) {
        return search(marker, nothing(), sequence());
    }

    private int search(String marker, int ifFound, int instead) {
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
                            instead,
                            sequence(oneByte(expected, expected), i + 1 < bytes.length ? matched[i + 1] : ifFound),
                            sequence(oneByte(first, first), matched[1]),
                            sequence(oneByte(0, low - 1, low + 1, high - 1, high + 1, 0xff), matched[0])));
        }
        return matched[0];
    }

    /** @param ranges pairs of a lowest and a highest */
    public int oneByte(int... ranges) {
        return node(Grammar.Kind.BYTE, ranges);
    }

    int nodesLeft() {
        return MAX_NODES - nodes.size();
    }

    /** A node that others can name before it is defined, and so a way to recursion. */
    int placeholder() {
        return add(new Grammar.Node(Grammar.Kind.CHOICE, new int[0]));
    }

    void define(int placeholder, int meaning) {
        nodes.set(placeholder, new Grammar.Node(Grammar.Kind.CHOICE, new int[] {meaning}));
    }

    private int node(Grammar.Kind kind, int... values) {
        // Nodes that are there already take no room, but they do take time.
        if (++lookups > MAX_LOOKUPS) {
            throw tooLarge();
        }
        return numbers.computeIfAbsent(new Key(kind, IntBuffer.wrap(values)), _ -> add(new Grammar.Node(kind, values)));
    }

    private static SchemaException tooLarge() {
        return SchemaException.invalid("is too large to enforce");
    }

    private int add(Grammar.Node node) {
        values += node.values().length;
        if (nodes.size() >= MAX_NODES || values > MAX_VALUES) {
            throw tooLarge();
        }
        nodes.add(node);
        return nodes.size() - 1;
    }

    /** Leaves out the options that nothing matches, so that an output can always be finished, and all that is unused. */
    public Grammar build(int root) {
        BitSet live = satisfiable();
        if (!live.get(root)) {
            throw SchemaException.invalid("allows no value");
        }
        List<Integer> used = new ArrayList<>(List.of(root));
        Map<Integer, Integer> places = new HashMap<>(Map.of(root, 0));
        IntUnaryOperator place = node -> places.computeIfAbsent(node, _ -> {
            used.add(node);
            return used.size() - 1;
        });
        List<Grammar.Node> kept = new ArrayList<>();
        MessageDigest digest = Sha256.newDigest();
        while (kept.size() < used.size()) {
            Grammar.Node node = nodes.get(used.get(kept.size()));
            int[] values = node.values();
            kept.add(
                    switch (node.kind()) {
                        case BYTE, TEXT -> node;
                        case SEQUENCE, CHOICE ->
                            new Grammar.Node(
                                    node.kind(),
                                    IntStream.of(values)
                                            .filter(live::get)
                                            .map(place)
                                            .toArray());
                        case REPEAT ->
                            live.get(values[0])
                                    ? new Grammar.Node(
                                            node.kind(), new int[] {place.applyAsInt(values[0]), values[1], values[2]})
                                    : new Grammar.Node(Grammar.Kind.SEQUENCE, new int[0]);
                    });
            digest.update(
                    (kept.getLast().kind() + Arrays.toString(kept.getLast().values())).getBytes(UTF_8));
        }
        return new Grammar(HexFormat.of().formatHex(digest.digest()), kept, 0);
    }

    /** The nodes that match something. Each waits for as many of its parts as it needs. */
    BitSet satisfiable() {
        int[] needed = new int[nodes.size()];
        Map<Integer, List<Integer>> users = new HashMap<>();
        Queue<Integer> found = new ArrayDeque<>();
        for (int i = 0; i < needed.length; i++) {
            Grammar.Node node = nodes.get(i);
            int[] parts = switch (node.kind()) {
                case BYTE, TEXT -> new int[0];
                case SEQUENCE, CHOICE -> node.values();
                case REPEAT -> Arrays.copyOf(node.values(), node.values()[1] == 0 ? 0 : 1);
            };
            needed[i] = node.kind() == Grammar.Kind.CHOICE ? 1 : parts.length;
            for (int part : parts) {
                users.computeIfAbsent(part, _ -> new ArrayList<>()).add(i);
            }
            if (needed[i] == 0) {
                found.add(i);
            }
        }
        var live = new BitSet();
        for (Integer node; (node = found.poll()) != null; ) {
            live.set(node);
            for (int user : users.getOrDefault(node, List.of())) {
                if (--needed[user] == 0) {
                    found.add(user);
                }
            }
        }
        return live;
    }
}
