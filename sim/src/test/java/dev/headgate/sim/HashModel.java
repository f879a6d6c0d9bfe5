package dev.headgate.sim;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.Span;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * A model in DeepSeek-V4's shape without its arithmetic: one group with a row per token, one with a row per four, and a
 * tail that holds the open block and a running state. Each token is a hash of every byte of all three, so a wrong,
 * stale or misplaced one changes the output. In a layout without a tail, it finds the same two values in the pages.
 */
final class HashModel {
    static final int VOCABULARY = 50_000;

    private static final int HEADS = 2;
    private static final int BLOCK_TOKENS = 4;
    private static final ValueLayout.OfLong CELL = ValueLayout.JAVA_LONG_UNALIGNED;

    private final KvPool pool;
    private final int pageTokens;

    HashModel(KvPool pool) {
        this.pool = pool;
        this.pageTokens = pool.shape().layout().pageTokens();
    }

    static CacheLayout layout(int pageTokens, boolean tail) {
        return new CacheLayout(
                pageTokens,
                List.of(
                        new CacheLayout.Group("entries", "hash", HEADS, 1, Long.BYTES),
                        new CacheLayout.Group("compressed", "hash", 1, BLOCK_TOKENS, Long.BYTES)),
                tail ? new CacheLayout.Tail("hash", 1, 2 * Long.BYTES) : null);
    }

    /** The output by definition, with no pages. */
    static List<Integer> expected(int[] prompt, int outputTokens) {
        List<Integer> tokens = new ArrayList<>(Arrays.stream(prompt).boxed().toList());
        long state = 0;
        long open = 0;
        long rows = 0;
        for (int position = 0; tokens.size() < prompt.length + outputTokens; position++) {
            state = mix(state, tokens.get(position));
            open = mix(open, state);
            rows = mix(mix(rows, state), ~state);
            if ((position + 1) % BLOCK_TOKENS == 0) {
                rows = mix(rows, open);
                open = 0;
            }
            if (position == tokens.size() - 1) {
                tokens.add(token(rows, state, open));
            }
        }
        return tokens.subList(prompt.length, tokens.size());
    }

    List<Sample> run(List<Span> spans) {
        spans.forEach(this::write);
        return spans.stream()
                .flatMap(span -> span.picks().stream().map(pick -> sample(span, span.from() + pick.row() + 1)))
                .toList();
    }

    private void write(Span span) {
        MemorySegment tail = tail(span, span.from());
        long state = span.from() == 0 ? 0 : tail.getAtIndex(CELL, 0);
        long open = span.from() == 0 ? 0 : tail.getAtIndex(CELL, 1);
        for (int position = span.from(); position < span.end(); position++) {
            MemorySegment page = pool.block(Block.Kind.PAGE, span.pages()[position / pageTokens]);
            int row = position % pageTokens;
            state = mix(state, span.tokens()[position]);
            open = mix(open, state);
            page.setAtIndex(CELL, row, state);
            page.setAtIndex(CELL, pageTokens + row, ~state);
            if ((position + 1) % BLOCK_TOKENS == 0) {
                page.setAtIndex(CELL, HEADS * pageTokens + row / BLOCK_TOKENS, open);
                open = 0;
            }
        }
        tail.setAtIndex(CELL, 0, state);
        tail.setAtIndex(CELL, 1, open);
    }

    private MemorySegment tail(Span span, int end) {
        if (pool.shape().layout().tail() != null) {
            return pool.block(Block.Kind.TAIL, span.tail());
        }
        long open = 0;
        for (int position = end - end % BLOCK_TOKENS; position < end; position++) {
            open = mix(open, state(span, position));
        }
        return MemorySegment.ofArray(new long[] {end == 0 ? 0 : state(span, end - 1), open});
    }

    private long state(Span span, int position) {
        return pool.block(Block.Kind.PAGE, span.pages()[position / pageTokens]).getAtIndex(CELL, position % pageTokens);
    }

    private Sample sample(Span span, int end) {
        long rows = 0;
        for (int first = 0; first < end; first += pageTokens) {
            MemorySegment page = pool.block(Block.Kind.PAGE, span.pages()[first / pageTokens]);
            for (int row = 0; row < Math.min(pageTokens, end - first); row++) {
                rows = mix(mix(rows, page.getAtIndex(CELL, row)), page.getAtIndex(CELL, pageTokens + row));
                if ((row + 1) % BLOCK_TOKENS == 0) {
                    rows = mix(rows, page.getAtIndex(CELL, HEADS * pageTokens + row / BLOCK_TOKENS));
                }
            }
        }
        MemorySegment tail = tail(span, end);
        return Sample.of(token(rows, tail.getAtIndex(CELL, 0), tail.getAtIndex(CELL, 1)));
    }

    private static int token(long rows, long state, long open) {
        return Math.floorMod(mix(mix(rows, state), open), VOCABULARY);
    }

    private static long mix(long hash, long value) {
        long bits = (hash ^ value) * 0x9e3779b97f4a7c15L + 1;
        return (bits ^ (bits >>> 29)) * 0xbf58476d1ce4e5b9L;
    }
}
