package dev.headgate.runtime;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/** GGUF's quantised formats, in which a row is whole blocks of codes and their scales. {@link QuantizedBlock} reads one. */
public enum BlockFormat implements WeightFormat {
    Q8_0(32, 34),
    Q4_0(32, 18),
    Q4_1(32, 20),
    Q5_0(32, 22),
    Q5_1(32, 24),
    Q4_K(256, 144),
    Q5_K(256, 176),
    Q6_K(256, 210),
    IQ4_NL(32, 18),
    IQ4_XS(256, 136),
    MXFP4(32, 17);

    private final int blockValues;
    private final int blockBytes;

    BlockFormat(int blockValues, int blockBytes) {
        this.blockValues = blockValues;
        this.blockBytes = blockBytes;
    }

    public int blockValues() {
        return blockValues;
    }

    public int blockBytes() {
        return blockBytes;
    }

    @Override
    public long rowBytes(int inputs) {
        if (inputs % blockValues != 0) {
            throw new IllegalArgumentException(inputs + " inputs are no whole number of " + this + " blocks");
        }
        return (long) (inputs / blockValues) * blockBytes;
    }

    @Override
    public float weight(MemorySegment row, int inputs, int input) {
        return new QuantizedBlock(this).read(row, input / blockValues).weight(input % blockValues);
    }

    /** Writes the weights of whole blocks as float32. */
    public void expand(MemorySegment blocks, MemorySegment floats) {
        var block = new QuantizedBlock(this);
        for (long index = 0; index < blocks.byteSize() / blockBytes; index++) {
            block.read(blocks, index);
            for (int i = 0; i < blockValues; i++) {
                floats.setAtIndex(ValueLayout.JAVA_FLOAT_UNALIGNED, index * blockValues + i, block.weight(i));
            }
        }
    }

    /** The multiple of its scale that a code stands for. MXFP4's are doubled, which makes them whole. */
    public int level(int code) {
        return switch (this) {
            case Q8_0 -> (byte) code;
            case Q4_1, Q5_1, Q4_K, Q5_K -> code;
            case Q4_0 -> code - 8;
            case Q5_0 -> code - 16;
            case Q6_K -> code - 32;
            case IQ4_NL, IQ4_XS -> Levels.NON_LINEAR[code];
            case MXFP4 -> Levels.FLOAT4[code];
        };
    }

    private static final class Levels {
        static final int[] NON_LINEAR = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
        static final int[] FLOAT4 = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    }
}
