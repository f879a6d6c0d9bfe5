package dev.headgate.runtime.cpu.product;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.simd.PackedPanels.LINE;
import static dev.headgate.runtime.cpu.simd.Panels.COLUMNS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.Quantized;
import dev.headgate.runtime.QuantizedBlock;
import java.lang.foreign.MemorySegment;
import java.util.function.IntUnaryOperator;

/**
 * Panels of quantised weights, which {@code blocks.h} also reads. A weight is {@code value(code) * scale + offset}.
 *
 * <p>A block begins with its float16 scale for each column, then its offset, where the format has them. Its groups of 32
 * inputs follow. A group begins with a byte for each column of each multiplier that it has, and then has a line for each
 * bit of a code. A line has an int for each column, whose bytes belong to a <em>quad</em> of consecutive inputs. With
 * eight bits, line q is quad q. Otherwise line q / 2 has its low four bits, and the last lines the higher bits of all.
 */
enum BlockPanels implements PanelLayout {
    /** Its panel begins with a line of float32 scales. */
    INT8(BlockFormat.Q8_0, 8, Scaling.PER_ROW, Offsets.NONE, 0),
    Q8_0(BlockFormat.Q8_0, 8, Scaling.HALF, Offsets.NONE, 0),
    Q4_0(BlockFormat.Q4_0, 4, Scaling.HALF, Offsets.BY_ZERO, 8),
    Q4_1(BlockFormat.Q4_1, 4, Scaling.HALF, Offsets.STORED, 0),
    Q5_0(BlockFormat.Q5_0, 5, Scaling.HALF, Offsets.BY_ZERO, 16),
    Q5_1(BlockFormat.Q5_1, 5, Scaling.HALF, Offsets.STORED, 0),
    Q4_K(BlockFormat.Q4_K, 4, Scaling.HALF_TIMES_BYTE, Offsets.STORED, 0),
    Q5_K(BlockFormat.Q5_K, 5, Scaling.HALF_TIMES_BYTE, Offsets.STORED, 0),
    Q6_K(BlockFormat.Q6_K, 6, Scaling.HALF_TIMES_BYTE, Offsets.BY_ZERO, 32),
    IQ4_NL(BlockFormat.IQ4_NL, 4, Scaling.HALF, Offsets.NONE, 0),
    IQ4_XS(BlockFormat.IQ4_XS, 4, Scaling.HALF_TIMES_BYTE, Offsets.NONE, 0),
    MXFP4(BlockFormat.MXFP4, 4, Scaling.EXPONENT, Offsets.BY_ZERO, 12);

    static final int GROUP = 32;
    static final int QUADS = GROUP / 4;

    private enum Scaling {
        PER_ROW,
        HALF,
        HALF_TIMES_BYTE,
        EXPONENT
    }

    /** Values are signed where there is none. */
    private enum Offsets {
        NONE,
        BY_ZERO,
        STORED
    }

    final int bits;
    /** The runs of a group that have a scale of their own. */
    final int spans;

    private final BlockFormat format;
    private final Scaling scaling;
    private final Offsets offsets;
    private final int zero;
    private final int blockGroups;
    private final int blockHeader;
    private final int groupHeader;

    BlockPanels(BlockFormat format, int bits, Scaling scaling, Offsets offsets, int zero) {
        this.format = format;
        this.bits = bits;
        this.scaling = scaling;
        this.offsets = offsets;
        this.zero = zero;
        this.spans = format == BlockFormat.Q6_K ? 2 : 1;
        this.blockGroups = format.blockValues() / GROUP;
        int stored = offsets == Offsets.STORED ? 1 : 0;
        this.blockHeader =
                scaling == Scaling.HALF || scaling == Scaling.HALF_TIMES_BYTE ? (1 + stored) * COLUMNS * 2 : 0;
        this.groupHeader = switch (scaling) {
            case PER_ROW, HALF -> 0;
            case HALF_TIMES_BYTE -> (spans + stored) * COLUMNS;
            case EXPONENT -> COLUMNS;
        };
    }

    @Override
    public long panelBytes(int inputs) {
        return block(0, Math.ceilDiv(inputs, GROUP));
    }

    @Override
    public void pack(MemorySegment row, int inputs, long panel, int column) {
        if (this == INT8) {
            packInt8(row, Quantized.valueBytes(inputs), panel, column);
            return;
        }
        var block = new QuantizedBlock(format);
        for (int group = 0; group < inputs / GROUP; group++) {
            int within = group % blockGroups;
            if (within == 0) {
                packBlockHeader(block.read(row, group / blockGroups), block(panel, group), column);
            }
            packGroupHeader(block, within * GROUP, header(panel, group) + column);
            packCodes(quad -> block.quad(within, quad), lines(panel, group) + column * 4L);
        }
    }

    private void packInt8(MemorySegment row, int valueBytes, long panel, int column) {
        MEMORY.set(JAVA_INT_UNALIGNED, panel + column * 4L, row.get(JAVA_INT_UNALIGNED, valueBytes));
        for (int k = 0; k < Math.ceilDiv(valueBytes, GROUP) * GROUP; k += 4) {
            long to = lines(panel, 0) + k / 4 * LINE + column * 4L;
            MEMORY.set(JAVA_INT_UNALIGNED, to, k < valueBytes ? row.get(JAVA_INT_UNALIGNED, k) : 0);
        }
    }

    private void packBlockHeader(QuantizedBlock block, long to, int column) {
        if (blockHeader > 0) {
            MEMORY.set(JAVA_SHORT_UNALIGNED, to + column * 2L, block.scale());
        }
        if (offsets == Offsets.STORED) {
            MEMORY.set(JAVA_SHORT_UNALIGNED, to + (COLUMNS + column) * 2L, block.offset());
        }
    }

    private void packGroupHeader(QuantizedBlock block, int first, long to) {
        for (int plane = 0; plane < groupHeader / COLUMNS; plane++) {
            int multiplier =
                    plane < spans ? block.multiplier(first + plane * GROUP / 2) : block.offsetMultiplier(first);
            MEMORY.set(JAVA_BYTE, to + (long) plane * COLUMNS, (byte) multiplier);
        }
    }

    private void packCodes(IntUnaryOperator quads, long to) {
        if (bits == Byte.SIZE) {
            for (int quad = 0; quad < QUADS; quad++) {
                MEMORY.set(JAVA_INT_UNALIGNED, to + quad * LINE, quads.applyAsInt(quad));
            }
            return;
        }
        long high = 0;
        for (int quad = 0; quad < QUADS; quad += 2) {
            int even = quads.applyAsInt(quad);
            int odd = quads.applyAsInt(quad + 1);
            MEMORY.set(JAVA_INT_UNALIGNED, to + quad / 2 * LINE, (even & 0x0f0f0f0f) | (odd & 0x0f0f0f0f) << 4);
            long both = (even >> 4 & 0x03030303) | (long) (odd >> 4 & 0x03030303) << (bits - 4);
            high |= both << (highShift(quad) + Integer.SIZE * (highLine(quad) - 4));
        }
        for (int line = 4; line < bits; line++, high >>>= Integer.SIZE) {
            MEMORY.set(JAVA_INT_UNALIGNED, to + line * LINE, (int) high);
        }
    }

    @Override
    public void unpack(long panel, int column, int inputs, float[] to, int at) {
        for (int k = 0; k < inputs; k++) {
            int group = k / GROUP;
            int quad = k % GROUP / 4;
            long first = lines(panel, group) + column * 4L + k % 4;
            int code = bits == Byte.SIZE
                    ? MEMORY.get(JAVA_BYTE, first + quad * LINE)
                    : MEMORY.get(JAVA_BYTE, first + quad / 2 * LINE) >> (quad % 2 * 4) & 15;
            if (bits == 5 || bits == 6) {
                code |= (MEMORY.get(JAVA_BYTE, first + highLine(quad) * LINE) >> highShift(quad) & highMask()) << 4;
            }
            float scale = scale(panel, group, k % GROUP * spans / GROUP, column);
            to[at + k] = Math.fma(value(code), scale, offset(panel, group, scale, column));
        }
    }

    int value(int code) {
        return format.level(code) + zero;
    }

    /** Whether a value is something other than its code. */
    boolean hasTable() {
        return this == IQ4_NL || this == IQ4_XS || this == MXFP4;
    }

    boolean hasOffsets() {
        return offsets != Offsets.NONE;
    }

    int highLine(int quad) {
        return 4 + quad * (bits - 4) / Byte.SIZE;
    }

    int highShift(int quad) {
        return quad * (bits - 4) % Byte.SIZE;
    }

    int highMask() {
        return (1 << (bits - 4)) - 1;
    }

    float scale(long panel, int group, int span, int column) {
        return switch (scaling) {
            case PER_ROW -> MEMORY.get(JAVA_FLOAT_UNALIGNED, panel + column * 4L);
            case EXPONENT -> Float.intBitsToFloat((multiplier(panel, group, 0, column) & 0xff) << 23) * 0.5f;
            case HALF -> half(panel, group, column);
            case HALF_TIMES_BYTE -> half(panel, group, column) * multiplier(panel, group, span, column);
        };
    }

    float offset(long panel, int group, float scale, int column) {
        if (offsets != Offsets.STORED) {
            return scale * -zero;
        }
        return half(panel, group, COLUMNS + column)
                * (scaling == Scaling.HALF ? 1 : multiplier(panel, group, 1, column));
    }

    long lines(long panel, int group) {
        return header(panel, group) + groupHeader;
    }

    private float half(long panel, int group, int index) {
        return Float.float16ToFloat(MEMORY.get(JAVA_SHORT_UNALIGNED, block(panel, group) + index * 2L));
    }

    private int multiplier(long panel, int group, int plane, int column) {
        return MEMORY.get(JAVA_BYTE, header(panel, group) + (long) plane * COLUMNS + column);
    }

    private long header(long panel, int group) {
        return block(panel, group) + blockHeader + (group & (blockGroups - 1)) * groupBytes();
    }

    private long block(long panel, int group) {
        int blocks = group >> Integer.numberOfTrailingZeros(blockGroups);
        return panel + (scaling == Scaling.PER_ROW ? LINE : 0) + blocks * (blockHeader + blockGroups * groupBytes());
    }

    private long groupBytes() {
        return groupHeader + bits * LINE;
    }
}
