package dev.headgate.runtime;

/**
 * The layers of a gated delta net. A sequence's state is ordered by key head, then layer. There it has the last inputs
 * of the convolution, then a matrix for each of that key head's value heads, all in float32 and in the device's own order.
 *
 * @param taps of the convolution
 * @param tiled whether value head i belongs to key head {@code i % keyHeads}, as in GGUF; otherwise neighbours share one
 */
public record DeltaShape(
        int layers, int keyHeads, int valueHeads, int keySize, int valueSize, int taps, boolean tiled) {
    public static final int MAX_KEY_SIZE = 128;
    public static final int MAX_VALUE_SIZE = 256;
    public static final int VALUE_ALIGNMENT = 32;
    public static final int MAX_TAPS = 8;

    /** Added to the sum of squares by which queries and keys are normalised. */
    public static final float EPSILON = 1e-6f;

    public DeltaShape {
        if (keySize > MAX_KEY_SIZE
                || valueSize > MAX_VALUE_SIZE
                || valueSize % VALUE_ALIGNMENT != 0
                || taps < 2
                || taps > MAX_TAPS
                || valueHeads % keyHeads != 0) {
            throw new IllegalArgumentException("no kernel has %d keys of %d, %d values of %d and %d taps"
                    .formatted(keyHeads, keySize, valueHeads, valueSize, taps));
        }
    }

    /** Value heads for each key head. */
    public int group() {
        return valueHeads / keyHeads;
    }

    public int valueHead(int keyHead, int member) {
        return tiled ? member * keyHeads + keyHead : keyHead * group() + member;
    }

    /** What passes the convolution: all queries, all keys, then all values. */
    public int channels() {
        return 2 * keyHeads * keySize + valueWidth();
    }

    public int valueWidth() {
        return valueHeads * valueSize;
    }

    /** One key head's part of the convolution's state in one layer. */
    public int historyFloats() {
        return (taps - 1) * channels() / keyHeads;
    }

    public long layerBytes() {
        return (historyFloats() + (long) group() * keySize * valueSize) * Float.BYTES;
    }

    public long headBytes() {
        return layers * layerBytes();
    }
}
