package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.Simd.FLOATS;
import static dev.headgate.runtime.cpu.Simd.INTS;
import static dev.headgate.runtime.cpu.Simd.LANES;
import static dev.headgate.runtime.cpu.Simd.ORDER;

import dev.headgate.runtime.ElementType;
import java.lang.foreign.ValueLayout;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;

/**
 * Products with {@link Quantized} weights. A panel has a line for each four inputs, with one int for each column, then a
 * line of the columns' scales. Sums run over the bytes, in the order of {@link Panels}, and are scaled at the end.
 */
final class BytePanels {
    private static final long LINE = PackedPanels.LINE;
    private static final int HALF = Panels.COLUMNS / 2;

    private BytePanels() {}

    /** One row times a panel, not yet scaled. The inputs are a multiple of four. */
    static void oneRow(float[] in, long panel, int inputs, float[] out, int outAt) {
        for (int column = 0; column < Panels.COLUMNS; column += 2 * LANES) {
            oneRowStrip(in, panel + column * 4L, Math.ceilDiv(inputs, 4), out, outAt + column);
        }
    }

    private static void oneRowStrip(float[] in, long strip, int lines, float[] out, int outAt) {
        FloatVector left = FloatVector.zero(FLOATS);
        FloatVector right = FloatVector.zero(FLOATS);
        for (int line = 0; line < lines; line++) {
            IntVector leftWords = IntVector.fromMemorySegment(INTS, MEMORY, strip + line * LINE, ORDER);
            IntVector rightWords = IntVector.fromMemorySegment(INTS, MEMORY, strip + LANES * 4L + line * LINE, ORDER);
            FloatVector x0 = FloatVector.broadcast(FLOATS, in[4 * line]);
            left = x0.fma(byteOf(leftWords, 0), left);
            right = x0.fma(byteOf(rightWords, 0), right);
            FloatVector x1 = FloatVector.broadcast(FLOATS, in[4 * line + 1]);
            left = x1.fma(byteOf(leftWords, 1), left);
            right = x1.fma(byteOf(rightWords, 1), right);
            FloatVector x2 = FloatVector.broadcast(FLOATS, in[4 * line + 2]);
            left = x2.fma(byteOf(leftWords, 2), left);
            right = x2.fma(byteOf(rightWords, 2), right);
            FloatVector x3 = FloatVector.broadcast(FLOATS, in[4 * line + 3]);
            left = x3.fma(byteOf(leftWords, 3), left);
            right = x3.fma(byteOf(rightWords, 3), right);
        }
        left.intoArray(out, outAt);
        right.intoArray(out, outAt + LANES);
    }

    private static FloatVector byteOf(IntVector words, int index) {
        return (FloatVector) words.lanewise(VectorOperators.LSHL, 24 - 8 * index)
                .lanewise(VectorOperators.ASHR, 24)
                .convertShape(VectorOperators.I2F, FLOATS, 0);
    }

    /** Rewrites inputs as bfloat16 lines, in which every byte is exact. */
    static void widen(long panel, int firstInput, int depth, long to) {
        long line = Panels.lineBytes(ElementType.BFLOAT16);
        for (int column = 0; column < HALF; column += LANES) {
            long from = panel + firstInput / 4 * LINE + column * 4L;
            for (int k = 0; k < depth; k++) {
                IntVector low = IntVector.fromMemorySegment(INTS, MEMORY, from + (k >> 2) * LINE, ORDER);
                IntVector high = IntVector.fromMemorySegment(INTS, MEMORY, from + HALF * 4L + (k >> 2) * LINE, ORDER);
                byteOf(low, k & 3)
                        .reinterpretAsInts()
                        .lanewise(VectorOperators.LSHR, 16)
                        .or(byteOf(high, k & 3).reinterpretAsInts())
                        .intoMemorySegment(MEMORY, to + column * 4L + k * line, ORDER);
            }
        }
    }

    /** Multiplies one row's sums by their columns' scales. */
    static void scale(long panel, int inputs, float[] out, int outAt) {
        long scales = panel + Math.ceilDiv(inputs, 4) * LINE;
        for (int column = 0; column < Panels.COLUMNS; column += LANES) {
            FloatVector.fromArray(FLOATS, out, outAt + column)
                    .mul(FloatVector.fromMemorySegment(FLOATS, MEMORY, scales + column * 4L, ORDER))
                    .intoArray(out, outAt + column);
        }
    }

    /** @param first the address of the column's first int */
    static void readColumn(long first, int inputs, float[] to, int at) {
        float scale = MEMORY.get(ValueLayout.JAVA_FLOAT_UNALIGNED, first + Math.ceilDiv(inputs, 4) * LINE);
        for (int k = 0; k < inputs; k++) {
            to[at + k] = MEMORY.get(ValueLayout.JAVA_BYTE, first + k / 4 * LINE + k % 4) * scale;
        }
    }
}
