package dev.headgate.runtime.cpu.product;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.INTS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;
import static dev.headgate.runtime.cpu.simd.Simd.ORDER;

import dev.headgate.runtime.cpu.simd.Panels;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;

/** {@link Panels#tile} for eight rows, which widens each weight half as often. Its sums need AVX-512's 32 registers. */
final class TallTile {
    static final int ROWS = 8;
    static final boolean FITS = LANES == Panels.HALF;

    private TallTile() {}

    /** Adds to rows of {@link Panels#COLUMNS} sums. */
    static void addBf16(float[] in, int inAt, long panel, int depth, float[] sums, int at) {
        FloatVector low0 = FloatVector.fromArray(FLOATS, sums, at);
        FloatVector high0 = FloatVector.fromArray(FLOATS, sums, at + LANES);
        FloatVector low1 = FloatVector.fromArray(FLOATS, sums, at + 2 * LANES);
        FloatVector high1 = FloatVector.fromArray(FLOATS, sums, at + 3 * LANES);
        FloatVector low2 = FloatVector.fromArray(FLOATS, sums, at + 4 * LANES);
        FloatVector high2 = FloatVector.fromArray(FLOATS, sums, at + 5 * LANES);
        FloatVector low3 = FloatVector.fromArray(FLOATS, sums, at + 6 * LANES);
        FloatVector high3 = FloatVector.fromArray(FLOATS, sums, at + 7 * LANES);
        FloatVector low4 = FloatVector.fromArray(FLOATS, sums, at + 8 * LANES);
        FloatVector high4 = FloatVector.fromArray(FLOATS, sums, at + 9 * LANES);
        FloatVector low5 = FloatVector.fromArray(FLOATS, sums, at + 10 * LANES);
        FloatVector high5 = FloatVector.fromArray(FLOATS, sums, at + 11 * LANES);
        FloatVector low6 = FloatVector.fromArray(FLOATS, sums, at + 12 * LANES);
        FloatVector high6 = FloatVector.fromArray(FLOATS, sums, at + 13 * LANES);
        FloatVector low7 = FloatVector.fromArray(FLOATS, sums, at + 14 * LANES);
        FloatVector high7 = FloatVector.fromArray(FLOATS, sums, at + 15 * LANES);
        for (int k = 0; k < depth; k++) {
            IntVector pairs = IntVector.fromMemorySegment(INTS, MEMORY, panel + k * Panels.LINE_16, ORDER);
            FloatVector low = pairs.lanewise(VectorOperators.LSHL, 16).reinterpretAsFloats();
            FloatVector high = pairs.and(Panels.HIGH_HALF).reinterpretAsFloats();
            FloatVector x0 = FloatVector.broadcast(FLOATS, in[inAt + k]);
            low0 = x0.fma(low, low0);
            high0 = x0.fma(high, high0);
            FloatVector x1 = FloatVector.broadcast(FLOATS, in[inAt + Panels.IN_STRIDE + k]);
            low1 = x1.fma(low, low1);
            high1 = x1.fma(high, high1);
            FloatVector x2 = FloatVector.broadcast(FLOATS, in[inAt + 2 * Panels.IN_STRIDE + k]);
            low2 = x2.fma(low, low2);
            high2 = x2.fma(high, high2);
            FloatVector x3 = FloatVector.broadcast(FLOATS, in[inAt + 3 * Panels.IN_STRIDE + k]);
            low3 = x3.fma(low, low3);
            high3 = x3.fma(high, high3);
            FloatVector x4 = FloatVector.broadcast(FLOATS, in[inAt + 4 * Panels.IN_STRIDE + k]);
            low4 = x4.fma(low, low4);
            high4 = x4.fma(high, high4);
            FloatVector x5 = FloatVector.broadcast(FLOATS, in[inAt + 5 * Panels.IN_STRIDE + k]);
            low5 = x5.fma(low, low5);
            high5 = x5.fma(high, high5);
            FloatVector x6 = FloatVector.broadcast(FLOATS, in[inAt + 6 * Panels.IN_STRIDE + k]);
            low6 = x6.fma(low, low6);
            high6 = x6.fma(high, high6);
            FloatVector x7 = FloatVector.broadcast(FLOATS, in[inAt + 7 * Panels.IN_STRIDE + k]);
            low7 = x7.fma(low, low7);
            high7 = x7.fma(high, high7);
        }
        low0.intoArray(sums, at);
        high0.intoArray(sums, at + LANES);
        low1.intoArray(sums, at + 2 * LANES);
        high1.intoArray(sums, at + 3 * LANES);
        low2.intoArray(sums, at + 4 * LANES);
        high2.intoArray(sums, at + 5 * LANES);
        low3.intoArray(sums, at + 6 * LANES);
        high3.intoArray(sums, at + 7 * LANES);
        low4.intoArray(sums, at + 8 * LANES);
        high4.intoArray(sums, at + 9 * LANES);
        low5.intoArray(sums, at + 10 * LANES);
        high5.intoArray(sums, at + 11 * LANES);
        low6.intoArray(sums, at + 12 * LANES);
        high6.intoArray(sums, at + 13 * LANES);
        low7.intoArray(sums, at + 14 * LANES);
        high7.intoArray(sums, at + 15 * LANES);
    }
}
