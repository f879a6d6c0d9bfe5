package dev.headgate.runtime;

import java.util.Objects;

/** A pool of pages, then window states, which starts at the first byte of {@code memory}. */
public record SparseKv(SparseShape shape, int pages, int tails, Device.Memory memory) {
    public SparseKv {
        Objects.checkFromIndexSize(0, pages * shape.pageBytes() + tails * shape.tailBytes(), memory.bytes());
    }

    public long firstTail() {
        return pages * shape.pageBytes();
    }

    public PoolBounds bounds() {
        return new PoolBounds(shape.pageTokens(), pages, tails);
    }
}
