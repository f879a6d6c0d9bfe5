package dev.headgate.runtime;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * One block of a {@link BlockFormat}, in the terms that all of them share: a weight is {@code scale * multiplier *
 * level(code) + offset * offsetMultiplier}. It is reused from block to block.
 */
public final class QuantizedBlock {
    private static final int NIBBLES = 0x0f0f0f0f;

    private final BlockFormat format;
    private final ByteBuffer bytes;

    public QuantizedBlock(BlockFormat format) {
        this.format = format;
        this.bytes = ByteBuffer.allocate(format.blockBytes()).order(ByteOrder.LITTLE_ENDIAN);
    }

    public QuantizedBlock read(MemorySegment blocks, long index) {
        MemorySegment.copy(
                blocks, ValueLayout.JAVA_BYTE, index * format.blockBytes(), bytes.array(), 0, format.blockBytes());
        return this;
    }

    public float weight(int i) {
        int level = format.level(quad(i / 32, i % 32 / 4) >> (i % 4 * 8) & 0xff);
        return format == BlockFormat.MXFP4
                ? Math.scalb((float) level, multiplier(i) - 128)
                : Float.float16ToFloat(scale()) * multiplier(i) * level
                        + Float.float16ToFloat(offset()) * offsetMultiplier(i);
    }

    /** A float16. MXFP4 has none. */
    public short scale() {
        return bytes.getShort(format == BlockFormat.Q6_K ? 208 : 0);
    }

    /** A float16. */
    public short offset() {
        return switch (format) {
            case Q4_1, Q5_1, Q4_K, Q5_K -> bytes.getShort(2);
            case Q8_0, Q4_0, Q5_0, Q6_K, IQ4_NL, IQ4_XS, MXFP4 -> 0;
        };
    }

    /** Of value {@code i}. For MXFP4 it is the block's exponent. */
    public int multiplier(int i) {
        int group = i / 32;
        return switch (format) {
            case Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, IQ4_NL -> 1;
            case Q4_K, Q5_K -> sixBits(group, 0);
            case Q6_K -> bytes.get(192 + i / 16);
            case IQ4_XS -> ((bytes.getInt(4) >> (4 * group) & 15) | (bytes.getShort(2) >> (2 * group) & 3) << 4) - 32;
            case MXFP4 -> bytes.get(0) & 0xff;
        };
    }

    public int offsetMultiplier(int i) {
        return format == BlockFormat.Q4_K || format == BlockFormat.Q5_K ? -sixBits(i / 32, 4) : 1;
    }

    /** Four consecutive codes of a group of 32, a byte each. */
    public int quad(int group, int quad) {
        return switch (format) {
            case Q8_0 -> bytes.getInt(2 + 4 * quad);
            case Q4_0, IQ4_NL -> nibbles(2, quad);
            case Q4_1 -> nibbles(4, quad);
            case Q5_0 -> nibbles(6, quad) | fifthBits(2, quad);
            case Q5_1 -> nibbles(8, quad) | fifthBits(4, quad);
            case MXFP4 -> nibbles(1, quad);
            case IQ4_XS -> nibbles(8 + 16 * group, quad);
            case Q4_K -> field(16 + group / 2 * 32, quad, group % 2 * 4, NIBBLES);
            case Q5_K ->
                field(48 + group / 2 * 32, quad, group % 2 * 4, NIBBLES) | field(16, quad, group, 0x01010101) << 4;
            case Q6_K ->
                field(group / 4 * 64 + group % 2 * 32, quad, group / 2 % 2 * 4, NIBBLES)
                        | field(128 + group / 4 * 32, quad, group % 4 * 2, 0x03030303) << 4;
        };
    }

    private int field(int at, int quad, int shift, int mask) {
        return bytes.getInt(at + 4 * quad) >>> shift & mask;
    }

    /** Sixteen bytes hold the first half of a group in their low bits, and the second in their high bits. */
    private int nibbles(int at, int quad) {
        return field(at, quad % 4, quad / 4 * 4, NIBBLES);
    }

    /** The multiplication spreads four bits over four bytes. */
    private int fifthBits(int at, int quad) {
        return ((bytes.getInt(at) >>> (4 * quad) & 15) * 0x00204081 & 0x01010101) << 4;
    }

    /** Twelve bytes hold eight multipliers ({@code which} is 0) and eight offset multipliers (4). */
    private int sixBits(int group, int which) {
        int shared = bytes.get(4 + which + group % 4) & 0xff;
        return group < 4 ? shared & 63 : (bytes.get(8 + group) >> which & 15) | (shared >> 6) << 4;
    }
}
