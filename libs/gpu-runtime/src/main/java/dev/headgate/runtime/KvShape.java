package dev.headgate.runtime;

/**
 * The keys and values of a dense model. A page is ordered by KV head, then layer, then keys before values; the order
 * within those is the device's own.
 */
public record KvShape(int layers, int kvHeads, int headSize, ElementType type) {
    public static final int PAGE_TOKENS = 32;

    public static final int MAX_HEAD_SIZE = 512;

    /** Heads are stored padded to a multiple of this, so that kernels have no ragged ends. */
    private static final int HEAD_ALIGNMENT = 32;

    public KvShape {
        if (type == ElementType.FLOAT16) {
            throw new IllegalArgumentException("the KV cache cannot be float16");
        }
        if (headSize > MAX_HEAD_SIZE) {
            throw new IllegalArgumentException("the head size is over " + MAX_HEAD_SIZE);
        }
    }

    public int paddedHeadSize() {
        return Math.ceilDiv(headSize, HEAD_ALIGNMENT) * HEAD_ALIGNMENT;
    }

    /** One token's keys and values for one head, in all layers. */
    public int rowBytes() {
        return layers * 2 * paddedHeadSize() * type.bytes();
    }

    public long pageBytes() {
        return (long) kvHeads * PAGE_TOKENS * rowBytes();
    }
}
