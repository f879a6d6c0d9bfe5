package dev.headgate.runtime;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/**
 * Narrow weights with a scale for each 32 inputs. A row is its values, padded to whole groups, then a byte
 * {@code b} for each group that stands for {@code 2^(b - 127)}, padded to 16 bytes. Every such weight is exact in bfloat16.
 */
public enum Packing implements WeightFormat {
    /** E4M3. */
    FLOAT8(8),
    /** E2M1, the even input in the low half of a byte. */
    FLOAT4(4),
    /** E4M3, with a float32 in place of each scale's byte. */
    SCALED_FLOAT8(8);

    public static final int GROUP = 32;

    private static final float[] E2M1 = {0, 0.5f, 1, 1.5f, 2, 3, 4, 6};

    private final int bits;

    Packing(int bits) {
        this.bits = bits;
    }

    public int bits() {
        return bits;
    }

    public static int groups(int inputs) {
        return Math.ceilDiv(inputs, GROUP);
    }

    /** Where a row's scales start. */
    public int valueBytes(int inputs) {
        return groups(inputs) * GROUP * bits / Byte.SIZE;
    }

    @Override
    public long rowBytes(int inputs) {
        return valueBytes(inputs) + Math.ceilDiv(groups(inputs) * (this == SCALED_FLOAT8 ? Float.BYTES : 1), 16) * 16L;
    }

    @Override
    public float weight(MemorySegment row, int inputs, int input) {
        if (this == SCALED_FLOAT8) {
            return ElementType.FLOAT8_E4M3.get(row, input)
                    * row.get(
                            ValueLayout.JAVA_FLOAT_UNALIGNED,
                            valueBytes(inputs) + (long) (input / GROUP) * Float.BYTES);
        }
        int exponent = Byte.toUnsignedInt(row.get(ValueLayout.JAVA_BYTE, valueBytes(inputs) + (long) input / GROUP));
        float scale = Float.intBitsToFloat(exponent << 23);
        if (this == FLOAT8) {
            return ElementType.FLOAT8_E4M3.get(row, input) * scale;
        }
        int nibble = row.get(ValueLayout.JAVA_BYTE, input / 2) >> (input % 2 * 4);
        return ((nibble & 8) == 0 ? scale : -scale) * E2M1[nibble & 7];
    }
}
