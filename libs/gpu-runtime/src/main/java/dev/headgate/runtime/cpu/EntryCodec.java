package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.simd.Simd.INTS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;
import static dev.headgate.runtime.cpu.simd.Simd.ORDER;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.cpu.simd.PackedPanels;
import dev.headgate.runtime.cpu.simd.Panels;
import dev.headgate.runtime.cpu.simd.Simd;
import java.lang.foreign.ValueLayout;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;

/**
 * One thread's encoding and decoding of attention entries. In bfloat16, each 32 channels are a line of {@link Panels}. In
 * FP8, word {@code j} of each 64 channels holds channels {@code j}, {@code j + 16}, {@code j + 32} and {@code j + 48}.
 */
final class EntryCodec {
    private static final int GROUP = SparseShape.SCALED_CHANNELS;
    private static final int GROUP_WORDS = GROUP / Integer.BYTES;

    private final ElementType type;
    private final int size;
    private final int paddedSize;
    private final int unrotated;
    private final int groups;
    private final long scalesAt;

    /** Scratch: a decoded entry, and a scale in every lane. */
    private final long decoded;

    private final long scales;

    EntryCodec(SparseShape shape, NativeMemory memory) {
        this.type = shape.entryType();
        this.size = shape.headSize();
        this.paddedSize = SparseShape.padded(size);
        this.unrotated = size - shape.ropeSize();
        this.groups = shape.entryScales();
        this.scalesAt = (long) groups * GROUP + 2L * shape.ropeSize();
        this.decoded =
                memory.allocate(Simd.roundUp(size, GROUP) * 4L).fill((byte) 0).address();
        this.scales = memory.allocate(GROUP_WORDS * 4L).address();
    }

    void store(float[] values, int at, long entry) {
        if (type == ElementType.FLOAT8_E4M3) {
            storePacked(values, at, entry);
            return;
        }
        for (int channel = 0; channel < paddedSize; channel++) {
            long line = entry + channel / Panels.COLUMNS * Panels.lineBytes(type);
            KvPanels.put(
                    type,
                    line + Panels.columnOffset(type, channel % Panels.COLUMNS),
                    channel < size ? values[at + channel] : 0);
        }
    }

    private void storePacked(float[] values, int at, long entry) {
        for (int group = 0; group < groups; group++) {
            int first = group * GROUP;
            int count = Math.min(GROUP, unrotated - first);
            // The least power of two that brings the peak within range.
            int exponent = Math.clamp(
                    (Float.floatToIntBits(peak(values, at + first, count) / ElementType.FLOAT8_MAX) + 0x7fffffL) >> 23,
                    1,
                    253);
            float inverse = Float.intBitsToFloat((254 - exponent) << 23);
            for (int i = 0; i < GROUP; i++) {
                type.set(
                        MEMORY,
                        entry + first + i % GROUP_WORDS * 4L + i / GROUP_WORDS,
                        i < count ? values[at + first + i] * inverse : 0);
            }
            MEMORY.set(ValueLayout.JAVA_BYTE, entry + scalesAt + group, (byte) exponent);
        }
        for (int channel = unrotated; channel < size; channel++) {
            KvPanels.put(ElementType.BFLOAT16, rotated(entry, channel), values[at + channel]);
        }
    }

    static float peak(float[] values, int at, int count) {
        float peak = 0;
        for (int i = at; i < at + count; i++) {
            peak = Math.max(peak, Math.abs(values[i]));
        }
        return peak;
    }

    /** The address of the entry's padded channels as floats, until the next call. */
    long load(long entry) {
        if (type == ElementType.FLOAT32) {
            return entry;
        }
        if (type == ElementType.BFLOAT16) {
            loadBfloat16(entry);
        } else {
            loadPacked(entry);
        }
        return decoded;
    }

    private void loadBfloat16(long entry) {
        int half = Panels.COLUMNS / 2;
        for (int word = 0; word < paddedSize / 2; word += LANES) {
            IntVector pairs = IntVector.fromMemorySegment(INTS, MEMORY, entry + word * 4L, ORDER);
            long low = decoded + (word + (word & -half)) * 4L;
            pairs.lanewise(VectorOperators.LSHL, 16).intoMemorySegment(MEMORY, low, ORDER);
            pairs.and(0xffff0000).intoMemorySegment(MEMORY, low + half * 4L, ORDER);
        }
    }

    private void loadPacked(long entry) {
        for (int group = 0; group < groups; group++) {
            int scale = Byte.toUnsignedInt(MEMORY.get(ValueLayout.JAVA_BYTE, entry + scalesAt + group)) << 23;
            for (int lane = 0; lane < GROUP_WORDS; lane += LANES) {
                IntVector.broadcast(INTS, scale).intoMemorySegment(MEMORY, scales + lane * 4L, ORDER);
            }
            PackedPanels.widenFloat8(entry + (long) group * GROUP, GROUP_WORDS, scales, decoded + 4L * group * GROUP);
        }
        for (int channel = unrotated; channel < size; channel++) {
            int bits = MEMORY.get(ValueLayout.JAVA_SHORT_UNALIGNED, rotated(entry, channel)) << 16;
            MEMORY.set(ValueLayout.JAVA_INT_UNALIGNED, decoded + channel * 4L, bits);
        }
    }

    private long rotated(long entry, int channel) {
        return entry + (long) groups * GROUP + 2L * (channel - unrotated);
    }
}
