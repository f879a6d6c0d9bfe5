package dev.headgate.runtime;

import java.util.Objects;

/**
 * The last keys and values of layers with a sliding window. Each sequence has them in its recurrent state, as a ring of
 * pages for each KV head.
 *
 * <p>A long span would overwrite keys that its own first rows still need. So only its first {@link #DIRECT_PAGES} go
 * straight into the ring. The others wait in scratch until another layer is stored, or the step ends.
 *
 * @param firstByte where the states start in {@code memory}
 */
public record WindowKv(KvShape shape, int window, PoolBounds bounds, long firstByte, Device.Memory memory)
        implements KvCache {
    public static final int DIRECT_PAGES = 2;

    public WindowKv {
        Objects.checkFromIndexSize(firstByte, bounds.tails() * shape.pageBytes() * ringPages(window), memory.bytes());
    }

    public static int ringPages(int window) {
        return Math.ceilDiv(window - 1, KvShape.PAGE_TOKENS) + DIRECT_PAGES;
    }

    /** Of one layer. The span that starts at row r has its pages from number {@code r / PAGE_TOKENS} on. */
    public long scratchBytes(int maxRows) {
        return Math.ceilDiv(maxRows, KvShape.PAGE_TOKENS) * shape.pageBytes() / shape.layers();
    }
}
