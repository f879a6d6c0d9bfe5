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
    private static final int HALF = Panels.HALF;

    private BytePanels() {}

    /** One row times {@link Panels#GROUP_COLUMNS} columns, not yet scaled. Four streams keep more of memory busy than one. */
    static void oneRow(float[] in, CpuMatrix weights, int outAt, float[] out) {
        int depth = weights.inputs();
        long strip0 = Panels.strip(weights, outAt, 0);
        long strip1 = Panels.strip(weights, outAt, 1);
        long strip2 = Panels.strip(weights, outAt, 2);
        long strip3 = Panels.strip(weights, outAt, 3);
        FloatVector low0 = FloatVector.zero(FLOATS);
        FloatVector high0 = FloatVector.zero(FLOATS);
        FloatVector low1 = FloatVector.zero(FLOATS);
        FloatVector high1 = FloatVector.zero(FLOATS);
        FloatVector low2 = FloatVector.zero(FLOATS);
        FloatVector high2 = FloatVector.zero(FLOATS);
        FloatVector low3 = FloatVector.zero(FLOATS);
        FloatVector high3 = FloatVector.zero(FLOATS);
        for (int k = 0; k < depth; k++) {
            FloatVector x = FloatVector.broadcast(FLOATS, in[k]);
            low0 = x.fma(weights(strip0, k), low0);
            high0 = x.fma(weights(strip0 + HALF * 4L, k), high0);
            low1 = x.fma(weights(strip1, k), low1);
            high1 = x.fma(weights(strip1 + HALF * 4L, k), high1);
            low2 = x.fma(weights(strip2, k), low2);
            high2 = x.fma(weights(strip2 + HALF * 4L, k), high2);
            low3 = x.fma(weights(strip3, k), low3);
            high3 = x.fma(weights(strip3 + HALF * 4L, k), high3);
        }
        low0.intoArray(out, outAt);
        high0.intoArray(out, outAt + HALF);
        low1.intoArray(out, outAt + Panels.stripColumn(1));
        high1.intoArray(out, outAt + HALF + Panels.stripColumn(1));
        low2.intoArray(out, outAt + Panels.stripColumn(2));
        high2.intoArray(out, outAt + HALF + Panels.stripColumn(2));
        low3.intoArray(out, outAt + Panels.stripColumn(3));
        high3.intoArray(out, outAt + HALF + Panels.stripColumn(3));
    }

    private static FloatVector weights(long columns, int input) {
        return (FloatVector) IntVector.fromMemorySegment(INTS, MEMORY, columns + (input >> 2) * LINE, ORDER)
                .lanewise(VectorOperators.LSHL, 24 - 8 * (input & 3))
                .lanewise(VectorOperators.ASHR, 24)
                .convertShape(VectorOperators.I2F, FLOATS, 0);
    }

    /** Rewrites inputs as bfloat16 lines, in which every byte is exact. */
    static void widen(long panel, int firstInput, int depth, long to) {
        long line = Panels.lineBytes(ElementType.BFLOAT16);
        for (int column = 0; column < HALF; column += LANES) {
            long from = panel + firstInput / 4 * LINE + column * 4L;
            for (int k = 0; k < depth; k++) {
                weights(from, k)
                        .reinterpretAsInts()
                        .lanewise(VectorOperators.LSHR, 16)
                        .or(weights(from + HALF * 4L, k).reinterpretAsInts())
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
