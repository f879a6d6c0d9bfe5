package dev.headgate.runtime;

/** A pool of pages of one shape, which starts at the first byte of {@code memory}. */
public record PagedKv(KvShape shape, int pages, Device.Memory memory) implements KvCache {
    @Override
    public PoolBounds bounds() {
        return new PoolBounds(KvShape.PAGE_TOKENS, pages, 0);
    }
}
