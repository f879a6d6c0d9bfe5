package dev.headgate.protocol.cache;

import java.math.BigInteger;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A model's cache: groups of append-only rows, plus an optional bounded recurrent state that is overwritten as the
 * sequence grows.
 *
 * <p>One page holds {@code pageTokens} tokens of every group, so one page table serves them all. Its bytes are one
 * slice per group and head, in that order; a recurrent state's bytes are one slice per head.
 */
public record CacheLayout(
        int pageTokens, List<Group> groups, @Nullable Tail tail) {

    /** @param rowBytes one row of one head, summed over the layers */
    public record Group(String name, String format, int heads, int tokensPerRow, int rowBytes) {}

    /**
     * A sequence's recurrent state, which has a fixed size. It holds the keys of sliding windows, a delta net's matrices, or
     * DeepSeek-V4's blocks that are still being compressed. Every public name with "tail" in it means this.
     */
    public record Tail(String format, int heads, int headBytes) {}

    public CacheLayout {
        groups = List.copyOf(groups);
        if (groups.isEmpty()) {
            throw new IllegalArgumentException("a cache needs at least one group");
        }
        for (Group group : groups) {
            if (pageTokens % group.tokensPerRow() != 0) {
                throw new IllegalArgumentException(
                        "a page of " + pageTokens + " tokens holds no whole number of " + group.name() + " rows");
            }
        }
    }

    public int pagesFor(int tokens) {
        return Math.ceilDiv(tokens, pageTokens);
    }

    /** The size of each slice of a block, in memory order. */
    public long[] sliceBytes(Block.Kind kind) {
        return switch (kind) {
            case PAGE ->
                groups.stream()
                        .flatMapToLong(group ->
                                repeat((long) group.rowBytes() * (pageTokens / group.tokensPerRow()), group.heads()))
                        .toArray();
            case TAIL ->
                tail == null
                        ? new long[0]
                        : repeat(tail.headBytes(), tail.heads()).toArray();
        };
    }

    public long blockBytes(Block.Kind kind) {
        if (kind == Block.Kind.TAIL) {
            return tail == null ? 0 : (long) tail.heads() * tail.headBytes();
        }
        long bytes = 0;
        for (Group group : groups) {
            bytes += (long) group.heads() * group.rowBytes() * (pageTokens / group.tokensPerRow());
        }
        return bytes;
    }

    /**
     * Into how many equal runs of bytes these ranks cut each block. Where the parts are fewer than the ranks, neighbouring
     * ranks hold the same one.
     */
    public int partsAmong(int ranks) {
        return groups.size() > 1
                ? 1
                : BigInteger.valueOf(groups.getFirst().heads())
                        .gcd(BigInteger.valueOf(tail == null ? 0 : tail.heads))
                        .gcd(BigInteger.valueOf(ranks))
                        .intValue();
    }

    /** The layout of what {@code holders} of a worker's {@code ranks} hold together, copies included. */
    public CacheLayout heldBy(int holders, int ranks) {
        int parts = partsAmong(ranks);
        return new CacheLayout(
                pageTokens,
                groups.stream()
                        .map(group -> new Group(
                                group.name,
                                group.format,
                                group.heads / parts * holders,
                                group.tokensPerRow,
                                group.rowBytes))
                        .toList(),
                tail == null ? null : new Tail(tail.format, tail.heads / parts * holders, tail.headBytes));
    }

    private static LongStream repeat(long value, int times) {
        return LongStream.generate(() -> value).limit(times);
    }
}
