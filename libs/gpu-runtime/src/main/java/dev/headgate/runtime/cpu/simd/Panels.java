package dev.headgate.runtime.cpu.simd;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.INTS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;
import static dev.headgate.runtime.cpu.simd.Simd.ORDER;

import dev.headgate.runtime.ElementType;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;

/**
 * The inner loops of every product: float rows times a panel, be it of weights, keys or values.
 *
 * <p>A panel is {@code depth} lines of 32 columns. In a 16-bit line, int {@code j} holds column {@code j} in its low
 * half and column {@code j + 16} in its high half, so a shift and a mask widen one load into two float vectors at any
 * vector width. Those two vectors' columns are a <em>strip</em>.
 *
 * <p>Every kernel adds up each output along the depth, in order, with fused multiply-add. They therefore give the same
 * bits, however the work is tiled.
 */
public final class Panels {
    public static final int COLUMNS = 32;
    public static final int TILE_ROWS = 4;

    /** The most lines in one call. They stay in the first-level cache while the row tiles go by. */
    public static final int MAX_DEPTH = 256;

    /**
     * Floats between a tile's input rows. As a constant it costs the inner loop no address arithmetic; the extra cache
     * line spreads the rows over the cache's sets.
     */
    public static final int IN_STRIDE = MAX_DEPTH + 16;

    public static final int HALF = COLUMNS / 2;
    private static final int STRIPS = HALF / LANES;
    public static final long LINE_16 = COLUMNS * 2L;
    private static final long LINE_32 = COLUMNS * 4L;
    public static final int HIGH_HALF = 0xffff0000;

    /** The columns that {@link #oneRowBf16} covers: four strips, which is enough sums to hide their latency. */
    public static final int GROUP_COLUMNS = Math.max(COLUMNS, 4 * 2 * LANES);

    private Panels() {}

    public static long lineBytes(ElementType type) {
        return type == ElementType.FLOAT32 ? LINE_32 : LINE_16;
    }

    /** The byte offset of a column within a line. */
    public static int columnOffset(ElementType type, int column) {
        return type == ElementType.FLOAT32 ? column * 4 : column % HALF * 4 + column / HALF * 2;
    }

    /**
     * Four rows of {@code in} times a bfloat16 or float32 panel.
     *
     * @param resume whether to go on from the sums in {@code out}, rather than from zero
     */
    public static void tile(
            ElementType type,
            float[] in,
            int inAt,
            long panel,
            int depth,
            float[] out,
            int outAt,
            int outStride,
            boolean resume) {
        if (!resume) {
            clear(out, outAt, outStride);
        }
        for (int column = 0; column < HALF; column += LANES) {
            if (type == ElementType.BFLOAT16) {
                stripBf16(in, inAt, panel + column * 4L, depth, out, outAt + column, outStride);
            } else {
                stripF32(in, inAt, panel + column * 4L, depth, out, outAt + column, outStride);
            }
        }
    }

    private static void clear(float[] out, int outAt, int outStride) {
        FloatVector zero = FloatVector.zero(FLOATS);
        for (int row = 0; row < TILE_ROWS; row++) {
            for (int column = 0; column < COLUMNS; column += LANES) {
                zero.intoArray(out, outAt + row * outStride + column);
            }
        }
    }

    private static void stripBf16(float[] in, int inAt, long strip, int depth, float[] out, int outAt, int outStride) {
        FloatVector low0 = FloatVector.fromArray(FLOATS, out, outAt);
        FloatVector low1 = FloatVector.fromArray(FLOATS, out, outAt + outStride);
        FloatVector low2 = FloatVector.fromArray(FLOATS, out, outAt + 2 * outStride);
        FloatVector low3 = FloatVector.fromArray(FLOATS, out, outAt + 3 * outStride);
        FloatVector high0 = FloatVector.fromArray(FLOATS, out, outAt + HALF);
        FloatVector high1 = FloatVector.fromArray(FLOATS, out, outAt + HALF + outStride);
        FloatVector high2 = FloatVector.fromArray(FLOATS, out, outAt + HALF + 2 * outStride);
        FloatVector high3 = FloatVector.fromArray(FLOATS, out, outAt + HALF + 3 * outStride);
        for (int k = 0; k < depth; k++) {
            IntVector pairs = IntVector.fromMemorySegment(INTS, MEMORY, strip + k * LINE_16, ORDER);
            FloatVector low = pairs.lanewise(VectorOperators.LSHL, 16).reinterpretAsFloats();
            FloatVector high = pairs.and(HIGH_HALF).reinterpretAsFloats();
            FloatVector x0 = FloatVector.broadcast(FLOATS, in[inAt + k]);
            low0 = x0.fma(low, low0);
            high0 = x0.fma(high, high0);
            FloatVector x1 = FloatVector.broadcast(FLOATS, in[inAt + IN_STRIDE + k]);
            low1 = x1.fma(low, low1);
            high1 = x1.fma(high, high1);
            FloatVector x2 = FloatVector.broadcast(FLOATS, in[inAt + 2 * IN_STRIDE + k]);
            low2 = x2.fma(low, low2);
            high2 = x2.fma(high, high2);
            FloatVector x3 = FloatVector.broadcast(FLOATS, in[inAt + 3 * IN_STRIDE + k]);
            low3 = x3.fma(low, low3);
            high3 = x3.fma(high, high3);
        }
        low0.intoArray(out, outAt);
        low1.intoArray(out, outAt + outStride);
        low2.intoArray(out, outAt + 2 * outStride);
        low3.intoArray(out, outAt + 3 * outStride);
        high0.intoArray(out, outAt + HALF);
        high1.intoArray(out, outAt + HALF + outStride);
        high2.intoArray(out, outAt + HALF + 2 * outStride);
        high3.intoArray(out, outAt + HALF + 3 * outStride);
    }

    private static void stripF32(float[] in, int inAt, long strip, int depth, float[] out, int outAt, int outStride) {
        FloatVector low0 = FloatVector.fromArray(FLOATS, out, outAt);
        FloatVector low1 = FloatVector.fromArray(FLOATS, out, outAt + outStride);
        FloatVector low2 = FloatVector.fromArray(FLOATS, out, outAt + 2 * outStride);
        FloatVector low3 = FloatVector.fromArray(FLOATS, out, outAt + 3 * outStride);
        FloatVector high0 = FloatVector.fromArray(FLOATS, out, outAt + HALF);
        FloatVector high1 = FloatVector.fromArray(FLOATS, out, outAt + HALF + outStride);
        FloatVector high2 = FloatVector.fromArray(FLOATS, out, outAt + HALF + 2 * outStride);
        FloatVector high3 = FloatVector.fromArray(FLOATS, out, outAt + HALF + 3 * outStride);
        for (int k = 0; k < depth; k++) {
            FloatVector low = FloatVector.fromMemorySegment(FLOATS, MEMORY, strip + k * LINE_32, ORDER);
            FloatVector high = FloatVector.fromMemorySegment(FLOATS, MEMORY, strip + HALF * 4 + k * LINE_32, ORDER);
            FloatVector x0 = FloatVector.broadcast(FLOATS, in[inAt + k]);
            low0 = x0.fma(low, low0);
            high0 = x0.fma(high, high0);
            FloatVector x1 = FloatVector.broadcast(FLOATS, in[inAt + IN_STRIDE + k]);
            low1 = x1.fma(low, low1);
            high1 = x1.fma(high, high1);
            FloatVector x2 = FloatVector.broadcast(FLOATS, in[inAt + 2 * IN_STRIDE + k]);
            low2 = x2.fma(low, low2);
            high2 = x2.fma(high, high2);
            FloatVector x3 = FloatVector.broadcast(FLOATS, in[inAt + 3 * IN_STRIDE + k]);
            low3 = x3.fma(low, low3);
            high3 = x3.fma(high, high3);
        }
        low0.intoArray(out, outAt);
        low1.intoArray(out, outAt + outStride);
        low2.intoArray(out, outAt + 2 * outStride);
        low3.intoArray(out, outAt + 3 * outStride);
        high0.intoArray(out, outAt + HALF);
        high1.intoArray(out, outAt + HALF + outStride);
        high2.intoArray(out, outAt + HALF + 2 * outStride);
        high3.intoArray(out, outAt + HALF + 3 * outStride);
    }

    /** One row times {@link #GROUP_COLUMNS} columns of consecutive bfloat16 panels, streamed side by side. */
    public static void oneRowBf16(float[] in, long panels, int depth, int outputs, float[] out) {
        long strip0 = strip(panels, depth, outputs, 0);
        long strip1 = strip(panels, depth, outputs, 1);
        long strip2 = strip(panels, depth, outputs, 2);
        long strip3 = strip(panels, depth, outputs, 3);

        FloatVector low0 = FloatVector.zero(FLOATS);
        FloatVector low1 = FloatVector.zero(FLOATS);
        FloatVector low2 = FloatVector.zero(FLOATS);
        FloatVector low3 = FloatVector.zero(FLOATS);
        FloatVector high0 = FloatVector.zero(FLOATS);
        FloatVector high1 = FloatVector.zero(FLOATS);
        FloatVector high2 = FloatVector.zero(FLOATS);
        FloatVector high3 = FloatVector.zero(FLOATS);
        for (int k = 0; k < depth; k++) {
            FloatVector x = FloatVector.broadcast(FLOATS, in[k]);
            IntVector pairs0 = IntVector.fromMemorySegment(INTS, MEMORY, strip0 + k * LINE_16, ORDER);
            low0 = x.fma(pairs0.lanewise(VectorOperators.LSHL, 16).reinterpretAsFloats(), low0);
            high0 = x.fma(pairs0.and(HIGH_HALF).reinterpretAsFloats(), high0);
            IntVector pairs1 = IntVector.fromMemorySegment(INTS, MEMORY, strip1 + k * LINE_16, ORDER);
            low1 = x.fma(pairs1.lanewise(VectorOperators.LSHL, 16).reinterpretAsFloats(), low1);
            high1 = x.fma(pairs1.and(HIGH_HALF).reinterpretAsFloats(), high1);
            IntVector pairs2 = IntVector.fromMemorySegment(INTS, MEMORY, strip2 + k * LINE_16, ORDER);
            low2 = x.fma(pairs2.lanewise(VectorOperators.LSHL, 16).reinterpretAsFloats(), low2);
            high2 = x.fma(pairs2.and(HIGH_HALF).reinterpretAsFloats(), high2);
            IntVector pairs3 = IntVector.fromMemorySegment(INTS, MEMORY, strip3 + k * LINE_16, ORDER);
            low3 = x.fma(pairs3.lanewise(VectorOperators.LSHL, 16).reinterpretAsFloats(), low3);
            high3 = x.fma(pairs3.and(HIGH_HALF).reinterpretAsFloats(), high3);
        }
        low0.intoArray(out, 0);
        low1.intoArray(out, stripColumn(1));
        low2.intoArray(out, stripColumn(2));
        low3.intoArray(out, stripColumn(3));
        high0.intoArray(out, HALF);
        high1.intoArray(out, HALF + stripColumn(1));
        high2.intoArray(out, HALF + stripColumn(2));
        high3.intoArray(out, HALF + stripColumn(3));
    }

    /** One of a group's strips. Past the last panel it repeats that one, whose lines are being fetched anyway. */
    private static long strip(long panels, int depth, int outputs, int strip) {
        return panels
                + Math.min(stripColumn(strip), outputs - 1) / COLUMNS * (depth * LINE_16)
                + strip % STRIPS * (LANES * 4L);
    }

    private static int stripColumn(int strip) {
        return strip / STRIPS * COLUMNS + strip % STRIPS * LANES;
    }

    /** Rewrites lines of a float16 panel as lines of a float32 one. */
    public static void widenF16(long panel, int depth, long widened) {
        // Moves sign, exponent and fraction into place; the multiplication then corrects the exponent's bias.
        int fields = 0x8fffe000;
        for (int column = 0; column < HALF; column += LANES) {
            long from = panel + column * 4L;
            long to = widened + column * 4L;
            for (int k = 0; k < depth; k++) {
                IntVector pairs = IntVector.fromMemorySegment(INTS, MEMORY, from + k * LINE_16, ORDER);
                pairs.lanewise(VectorOperators.LSHL, 16)
                        .lanewise(VectorOperators.ASHR, 3)
                        .and(fields)
                        .reinterpretAsFloats()
                        .mul(0x1p112f)
                        .intoMemorySegment(MEMORY, to + k * LINE_32, ORDER);
                pairs.lanewise(VectorOperators.ASHR, 3)
                        .and(fields)
                        .reinterpretAsFloats()
                        .mul(0x1p112f)
                        .intoMemorySegment(MEMORY, to + HALF * 4 + k * LINE_32, ORDER);
            }
        }
    }
}
