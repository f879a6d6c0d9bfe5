package dev.headgate.runtime.cpu.product;

import static dev.headgate.runtime.cpu.product.BlockPanels.GROUP;
import static dev.headgate.runtime.cpu.product.BlockPanels.QUADS;
import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.simd.PackedPanels.LINE;
import static dev.headgate.runtime.cpu.simd.Panels.COLUMNS;
import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.INTS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;
import static dev.headgate.runtime.cpu.simd.Simd.ORDER;

import java.util.stream.IntStream;
import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;

/** Turns {@link BlockPanels} into the float32 lines that the Java tiles read. */
final class BlockWidening {
    private final BlockPanels layout;
    private final byte[] table = new byte[16];

    BlockWidening(BlockPanels layout) {
        this.layout = layout;
        IntStream.range(0, table.length).forEach(code -> table[code] = (byte) layout.value(code));
    }

    /** Leaves in the scratch a line of values for each input from {@code k} on, and the scales and offsets of each span. */
    void values(long panel, int k, int depth, Scratch scratch) {
        for (int i = 0; i < Math.ceilDiv(depth, GROUP); i++) {
            int group = k / GROUP + i;
            widenBytes(bytes(layout.lines(panel, group), scratch.codes), scratch.lines + i * (GROUP * LINE));
            for (int span = 0; span < layout.spans; span++) {
                int at = (i * layout.spans + span) * COLUMNS;
                for (int column = 0; column < COLUMNS; column++) {
                    float scale = layout.scale(panel, group, span, column);
                    scratch.scales[at + column] = scale;
                    scratch.offsets[at + column] = layout.offset(panel, group, scale, column);
                }
            }
        }
    }

    /** The same lines, as weights. */
    void weights(long panel, int k, int depth, Scratch scratch) {
        values(panel, k, depth, scratch);
        int spanLines = GROUP / layout.spans;
        for (int span = 0; span < Math.ceilDiv(depth, spanLines); span++) {
            for (int column = 0; column < COLUMNS; column += LANES) {
                scale(
                        scratch.lines + span * (spanLines * LINE) + column * 4L,
                        spanLines,
                        scratch,
                        span * COLUMNS + column);
            }
        }
    }

    private static void scale(long values, int lines, Scratch scratch, int at) {
        FloatVector scale = FloatVector.fromArray(FLOATS, scratch.scales, at);
        FloatVector offset = FloatVector.fromArray(FLOATS, scratch.offsets, at);
        for (int line = 0; line < lines; line++) {
            FloatVector.fromMemorySegment(FLOATS, MEMORY, values + line * LINE, ORDER)
                    .fma(scale, offset)
                    .intoMemorySegment(MEMORY, values + line * LINE, ORDER);
        }
    }

    /** A group's values as a line of bytes for each quad. */
    private long bytes(long lines, long scratch) {
        if (layout.bits == Byte.SIZE) {
            return lines;
        }
        for (int quad = 0; quad < QUADS; quad++) {
            long low = lines + quad / 2 * LINE;
            long high = layout.bits == 4 ? low : lines + layout.highLine(quad) * LINE;
            join(
                    low,
                    quad % 2 * 4,
                    high,
                    layout.highShift(quad),
                    layout.highMask() * 0x01010101,
                    scratch + quad * LINE);
        }
        if (layout.hasTable()) {
            lookUp(scratch);
        }
        return scratch;
    }

    private static void join(long low, int lowShift, long high, int highShift, int highMask, long to) {
        for (int at = 0; at < COLUMNS * 4; at += LANES * 4) {
            IntVector.fromMemorySegment(INTS, MEMORY, high + at, ORDER)
                    .lanewise(VectorOperators.LSHR, highShift)
                    .and(highMask)
                    .lanewise(VectorOperators.LSHL, 4)
                    .or(IntVector.fromMemorySegment(INTS, MEMORY, low + at, ORDER)
                            .lanewise(VectorOperators.LSHR, lowShift)
                            .and(0x0f0f0f0f))
                    .intoMemorySegment(MEMORY, to + at, ORDER);
        }
    }

    private void lookUp(long codes) {
        ByteVector values = ByteVector.fromArray(ByteVector.SPECIES_128, table, 0);
        for (int at = 0; at < GROUP * COLUMNS; at += 16) {
            ByteVector.fromMemorySegment(ByteVector.SPECIES_128, MEMORY, codes + at, ORDER)
                    .selectFrom(values)
                    .intoMemorySegment(MEMORY, codes + at, ORDER);
        }
    }

    private static void widenBytes(long quads, long to) {
        for (int column = 0; column < COLUMNS; column += LANES) {
            for (int k = 0; k < GROUP; k++) {
                IntVector.fromMemorySegment(INTS, MEMORY, quads + column * 4L + (k >> 2) * LINE, ORDER)
                        .lanewise(VectorOperators.LSHL, 24 - 8 * (k & 3))
                        .lanewise(VectorOperators.ASHR, 24)
                        .convertShape(VectorOperators.I2F, FLOATS, 0)
                        .reinterpretAsFloats()
                        .intoMemorySegment(MEMORY, to + column * 4L + k * LINE, ORDER);
            }
        }
    }
}
