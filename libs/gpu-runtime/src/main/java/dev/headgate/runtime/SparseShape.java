package dev.headgate.runtime;

import java.util.Collections;
import java.util.List;

/**
 * The cache of a model with sparse attention, and where its parts lie. The order within a part is the device's own.
 *
 * <p>A page holds the entries of the indexed layers, then their keys, then the entries of the pooled layers. A window
 * state holds each layer's window, as a ring, then each compressor's open blocks. An open block is a running softmax:
 * for each channel the largest gate, the sum of the weights and the weighted sum, in float32.
 *
 * @param ropeSize how many of the last channels of an entry or a key are rotated
 * @param entryType FP8 leaves the rotated channels in bfloat16, and scales each 64 of the others by a power of two
 * @param keyType FP8 has one float32 scale for each key
 */
public record SparseShape(
        List<Reach> layers,
        int window,
        int headSize,
        int ropeSize,
        int keySize,
        int indexedRatio,
        int pooledRatio,
        ElementType entryType,
        ElementType keyType) {
    public static final int MAX_HEAD_SIZE = 512;
    public static final int MAX_KEY_SIZE = 256;
    public static final int SCALED_CHANNELS = 64;
    public static final int OPEN_BLOCK_PLANES = 3;

    /** Channels are padded to a multiple of this, and a page holds a multiple of this many keys. */
    private static final int RUN = 32;

    private static final int ALIGNMENT = 16;

    /** What a layer attends to beyond its window. */
    public enum Reach {
        WINDOW,
        /** The entries that an indexer chooses. */
        INDEXED,
        /** All entries. */
        POOLED
    }

    /**
     * One layer's compressed entries, or its keys.
     *
     * @param overlapping whether a block also pools the block before it, whose tokens then have two halves
     */
    public record Track(boolean keys, int ratio, boolean overlapping, int width, long pageOffset, long tailOffset) {
        public int openBlocks() {
            return overlapping ? 2 : 1;
        }

        /** Of a token's values, and of its gates. */
        public int inputWidth() {
            return openBlocks() * width;
        }

        public int firstMember(int block) {
            return Math.max(0, (overlapping ? block - 1 : block) * ratio);
        }
    }

    public SparseShape {
        layers = List.copyOf(layers);
        if (entryType == ElementType.FLOAT16 || keyType == ElementType.FLOAT16) {
            throw new IllegalArgumentException("the KV cache cannot be float16");
        }
        if (headSize > MAX_HEAD_SIZE || keySize > MAX_KEY_SIZE || ropeSize > Math.min(headSize, keySize)) {
            throw new IllegalArgumentException("no kernel has entries of " + headSize + " and keys of " + keySize
                    + " with " + ropeSize + " rotated");
        }
    }

    public static int padded(int channels) {
        return roundUp(channels, RUN);
    }

    public int pageTokens() {
        int tokens = RUN * indexedRatio;
        while (tokens % pooledRatio != 0) {
            tokens += RUN * indexedRatio;
        }
        return tokens;
    }

    /** How many scales an FP8 entry has. Its bytes are their channels, the rotated channels, then the scales. */
    public int entryScales() {
        return Math.ceilDiv(headSize - ropeSize, SCALED_CHANNELS);
    }

    public int entryBytes() {
        return entryType == ElementType.FLOAT8_E4M3
                ? roundUp(entryScales() * (SCALED_CHANNELS + 1) + 2 * ropeSize, Long.BYTES)
                : padded(headSize) * entryType.bytes();
    }

    public int keyBytes() {
        return padded(keySize) * keyType.bytes() + (keyType == ElementType.FLOAT8_E4M3 ? Float.BYTES : 0);
    }

    /** One block's entries in all indexed layers. */
    public int indexedRowBytes() {
        return before(layers.size(), Reach.INDEXED) * entryBytes();
    }

    public int keyRowBytes() {
        return before(layers.size(), Reach.INDEXED) * keyBytes();
    }

    /** Never zero for a model without indexed layers, so that a page has a size. */
    public int pooledRowBytes() {
        int bytes = before(layers.size(), Reach.POOLED) * entryBytes();
        return roundUp(indexedRowBytes() == 0 ? Math.max(bytes, 1) : bytes, ALIGNMENT);
    }

    public long pageBytes() {
        return indexedBytes() + (long) pageTokens() / pooledRatio * pooledRowBytes();
    }

    public long tailBytes() {
        return openBlocksOffset(layers.size());
    }

    public long windowOffset(int layer) {
        return (long) layer * roundUp(window * entryBytes(), ALIGNMENT);
    }

    /** @throws IllegalArgumentException for a layer that has only a window */
    public Track entries(int layer) {
        Reach reach = layers.get(layer);
        if (reach == Reach.WINDOW) {
            throw new IllegalArgumentException("layer " + layer + " has no compressed entries");
        }
        boolean indexed = reach == Reach.INDEXED;
        int ratio = indexed ? indexedRatio : pooledRatio;
        long inGroup = (long) before(layer, reach) * (pageTokens() / ratio) * entryBytes();
        return new Track(
                false, ratio, indexed, headSize, (indexed ? 0 : indexedBytes()) + inGroup, openBlocksOffset(layer));
    }

    public Track keys(int layer) {
        if (layers.get(layer) != Reach.INDEXED) {
            throw new IllegalArgumentException("layer " + layer + " has no indexer");
        }
        long rows = pageTokens() / indexedRatio;
        return new Track(
                true,
                indexedRatio,
                true,
                keySize,
                rows * (indexedRowBytes() + (long) before(layer, Reach.INDEXED) * keyBytes()),
                openBlocksOffset(layer) + 2 * openBlockBytes(headSize));
    }

    public static long openBlockBytes(int width) {
        return (long) OPEN_BLOCK_PLANES * padded(width) * Float.BYTES;
    }

    private long indexedBytes() {
        return (long) pageTokens() / indexedRatio * (indexedRowBytes() + keyRowBytes());
    }

    private long openBlocksOffset(int layer) {
        return windowOffset(layers.size())
                + before(layer, Reach.INDEXED) * 2L * (openBlockBytes(headSize) + openBlockBytes(keySize))
                + before(layer, Reach.POOLED) * openBlockBytes(headSize);
    }

    private int before(int layer, Reach reach) {
        return Collections.frequency(layers.subList(0, layer), reach);
    }

    private static int roundUp(int value, int multiple) {
        return Math.ceilDiv(value, multiple) * multiple;
    }
}
