package dev.headgate.runtime.cpu.simd;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.INTS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;
import static dev.headgate.runtime.cpu.simd.Simd.ORDER;

import dev.headgate.runtime.Packing;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;

/**
 * Expands FP8 and FP4 into float32 lines of {@link Panels}. A packed panel has a line for each four bytes of a row, so
 * a lane holds several consecutive values of one column, and shifts take them out at any vector width.
 */
public final class PackedPanels {
    public static final long LINE = Panels.COLUMNS * 4L;

    private static final int SIGN = 0x80000000;

    private PackedPanels() {}

    /** Expands whole groups of a panel of weights. {@code scales} is a line of scratch. */
    public static void widen(Packing packing, long panel, int inputs, int firstInput, int depth, long scales, long to) {
        int perWord = Integer.SIZE / packing.bits();
        long scaleLines = panel + packing.valueBytes(inputs) / Integer.BYTES * LINE;
        for (int k = 0; k < depth; k += Packing.GROUP) {
            int group = (firstInput + k) / Packing.GROUP;
            long factors = scales;
            if (packing == Packing.SCALED_FLOAT8) {
                factors = scaleLines + group * LINE;
            } else {
                widenScales(scaleLines + group / Integer.BYTES * LINE, group % Integer.BYTES * Byte.SIZE, scales);
            }
            for (int line = k; line < k + Packing.GROUP; line += perWord) {
                long words = panel + (firstInput + line) / perWord * LINE;
                if (packing != Packing.FLOAT4) {
                    widenFloat8(words, Panels.COLUMNS, factors, to + line * LINE);
                } else {
                    widenFloat4(words, scales, to + line * LINE);
                }
            }
        }
    }

    private static void widenScales(long line, int shift, long to) {
        for (long at = 0; at < LINE; at += LANES * 4L) {
            IntVector.fromMemorySegment(INTS, MEMORY, line + at, ORDER)
                    .lanewise(VectorOperators.LSHR, shift)
                    .and(0xff)
                    .lanewise(VectorOperators.LSHL, 23)
                    .intoMemorySegment(MEMORY, to + at, ORDER);
        }
    }

    /** Turns {@code columns} words into four lines of that many floats, each times its column's scale. */
    public static void widenFloat8(long words, int columns, long scales, long to) {
        for (int i = 0; i < 4 * columns; i += LANES) {
            long at = (i & (columns - 1)) * 4L;
            IntVector top = IntVector.fromMemorySegment(INTS, MEMORY, words + at, ORDER)
                    .lanewise(VectorOperators.LSHL, 24 - 8 * (i >> Integer.numberOfTrailingZeros(columns)));
            // Read as if it were normal. Where it is subnormal, twice that less the least normal is smaller, and right.
            IntVector normal =
                    top.lanewise(VectorOperators.LSHR, 4).and(0x07f00000).add(120 << 23);
            FloatVector subnormal = normal.add(1 << 23).reinterpretAsFloats().sub(0x1p-6f);
            normal.min(subnormal.reinterpretAsInts())
                    .or(top.and(SIGN))
                    .reinterpretAsFloats()
                    .mul(FloatVector.fromMemorySegment(FLOATS, MEMORY, scales + at, ORDER))
                    .intoMemorySegment(MEMORY, to + i * 4L, ORDER);
        }
    }

    /** The same for FP4, from one line to eight. */
    private static void widenFloat4(long words, long scales, long to) {
        for (int i = 0; i < 8 * Panels.COLUMNS; i += LANES) {
            long at = (i & (Panels.COLUMNS - 1)) * 4L;
            IntVector top = IntVector.fromMemorySegment(INTS, MEMORY, words + at, ORDER)
                    .lanewise(VectorOperators.LSHL, 28 - 4 * (i / Panels.COLUMNS));
            IntVector normal =
                    top.lanewise(VectorOperators.LSHR, 6).and(0x01c00000).add(126 << 23);
            FloatVector subnormal = normal.add(1 << 23).reinterpretAsFloats().sub(1f);
            normal.min(subnormal.reinterpretAsInts())
                    .or(top.and(SIGN))
                    .reinterpretAsFloats()
                    .mul(FloatVector.fromMemorySegment(FLOATS, MEMORY, scales + at, ORDER))
                    .intoMemorySegment(MEMORY, to + i * 4L, ORDER);
        }
    }
}
