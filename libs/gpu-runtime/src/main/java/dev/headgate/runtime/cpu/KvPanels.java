package dev.headgate.runtime.cpu;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.PagedKv;
import dev.headgate.runtime.cpu.simd.AddressSpace;
import dev.headgate.runtime.cpu.simd.Panels;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Objects;

/**
 * Finds keys and values in a pool. Both are stored as {@link Panels}, so attention is two ordinary products: a page's
 * keys are one panel with a column per token, and its values one panel per 32 channels with a line per token.
 */
final class KvPanels {
    final KvShape shape;
    private final long base;
    private final long pageBytes;
    private final long halfBytes;
    private final long lineBytes;

    KvPanels(PagedKv cache, int layer) {
        this.shape = cache.shape();
        this.pageBytes = shape.pageBytes();
        this.lineBytes = Panels.lineBytes(shape.type());
        this.halfBytes = shape.paddedHeadSize() * lineBytes;
        MemorySegment pool = ((CpuMemory) cache.memory()).hostView().asSlice(0, cache.pages() * pageBytes);
        if (!pool.isNative() || shape.type() == ElementType.FLOAT8_E4M3) {
            throw new IllegalArgumentException("the CPU needs an off-heap cache of bfloat16 or float32");
        }
        this.base = pool.address() + Objects.checkIndex(layer, shape.layers()) * 2L * halfBytes;
    }

    long keys(int slot, int head) {
        return base + slot * pageBytes + head * 2L * shape.layers() * halfBytes;
    }

    /** The panel of the 32 channels that start at {@code channel}. */
    long values(int slot, int head, int channel) {
        return keys(slot, head) + halfBytes + channel * lineBytes;
    }

    void store(int slot, int head, int token, float[] row, int keyAt, int valueAt) {
        ElementType type = shape.type();
        long key = keys(slot, head) + Panels.columnOffset(type, token);
        long value = values(slot, head, 0) + token * lineBytes;
        for (int channel = 0; channel < shape.headSize(); channel++) {
            int column = channel % Panels.COLUMNS;
            put(type, key + channel * lineBytes, row[keyAt + channel]);
            put(
                    type,
                    value + (channel - column) * lineBytes + Panels.columnOffset(type, column),
                    row[valueAt + channel]);
        }
    }

    static void put(ElementType type, long address, float value) {
        if (type == ElementType.BFLOAT16) {
            AddressSpace.MEMORY.set(ValueLayout.JAVA_SHORT_UNALIGNED, address, ElementType.toBfloat16(value));
        } else {
            AddressSpace.MEMORY.set(ValueLayout.JAVA_FLOAT_UNALIGNED, address, value);
        }
    }
}
