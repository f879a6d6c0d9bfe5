package dev.headgate.engine.grammar;

import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/** The tokens' bytes as a tree, laid out in the order of a walk, so that one refused byte skips all that start so. */
final class TokenTrie {
    private static final int NONE = -1;

    private final List<byte[]> tokens;
    private final byte[] bytes;
    private final int[] depths;

    /** For each node, the first that is not below it. */
    private final int[] skips;

    private final int[] firstTokens;

    /** For each token, another with the same bytes. */
    private final int[] twins;

    private final int size;
    private final int deepest;

    /** @param tokens by id; empty for one that is not text */
    TokenTrie(List<byte[]> tokens) {
        this.tokens = tokens;
        int most = tokens.stream().mapToInt(token -> token.length).sum();
        deepest = tokens.stream().mapToInt(token -> token.length).max().orElse(0);
        byte[] allBytes = new byte[most];
        int[] allDepths = new int[most];
        int[] allSkips = new int[most];
        int[] allFirsts = new int[most];
        twins = new int[tokens.size()];
        int[] path = new int[deepest];
        byte[] previous = {};
        int next = 0;
        for (int id : sorted(tokens)) {
            byte[] token = tokens.get(id);
            int mismatch = Arrays.mismatch(previous, token);
            int shared = mismatch < 0 ? token.length : mismatch;
            for (int depth = shared; depth < previous.length; depth++) {
                allSkips[path[depth]] = next;
            }
            for (int depth = shared; depth < token.length; depth++, next++) {
                path[depth] = next;
                allBytes[next] = token[depth];
                allDepths[next] = depth;
                allSkips[next] = Integer.MAX_VALUE;
                allFirsts[next] = NONE;
            }
            twins[id] = allFirsts[next - 1];
            allFirsts[next - 1] = id;
            previous = token;
        }
        size = next;
        bytes = Arrays.copyOf(allBytes, size);
        depths = Arrays.copyOf(allDepths, size);
        skips = Arrays.copyOf(allSkips, size);
        firstTokens = Arrays.copyOf(allFirsts, size);
    }

    private static List<Integer> sorted(List<byte[]> tokens) {
        return IntStream.range(0, tokens.size())
                .filter(id -> tokens.get(id).length > 0)
                .boxed()
                .sorted(Comparator.comparing(tokens::get, Arrays::compareUnsigned))
                .toList();
    }

    byte[] bytesOf(int token) {
        return tokens.get(token);
    }

    /** A bit for each token all of whose bytes the automaton takes from {@code start}. */
    int[] allowedFrom(Automaton.State start) {
        int[] mask = new int[Math.ceilDiv(tokens.size(), Integer.SIZE)];
        var states = new Automaton.State[deepest + 1];
        states[0] = start;
        for (int node = 0; node < size; ) {
            Automaton.State state = states[depths[node]].after(bytes[node]);
            if (state.dead()) {
                node = skips[node];
                continue;
            }
            states[depths[node] + 1] = state;
            for (int token = firstTokens[node]; token != NONE; token = twins[token]) {
                mask[token / Integer.SIZE] |= 1 << token;
            }
            node++;
        }
        return mask;
    }
}
