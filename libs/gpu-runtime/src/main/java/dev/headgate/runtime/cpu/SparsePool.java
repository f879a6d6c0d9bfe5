package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.SparseKv;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.cpu.simd.PackedPanels;
import dev.headgate.runtime.cpu.simd.Panels;
import java.lang.foreign.MemorySegment;

/** Finds the parts of a sequence's sparse cache. Keys lie in {@link Panels} of 32, FP8 ones with a last line of scales. */
final class SparsePool {
    final SparseShape shape;
    final int entryBytes;

    private final long base;
    private final long firstState;
    private final long pageBytes;
    private final long stateBytes;
    private final int pageTokens;
    private final int keyBytes;

    SparsePool(SparseKv cache) {
        MemorySegment pool = ((CpuMemory) cache.memory()).hostView();
        if (!pool.isNative()) {
            throw new IllegalArgumentException("the CPU needs an off-heap cache");
        }
        this.shape = cache.shape();
        this.base = pool.address();
        this.firstState = base + cache.firstTail();
        this.pageBytes = shape.pageBytes();
        this.stateBytes = shape.tailBytes();
        this.pageTokens = shape.pageTokens();
        this.entryBytes = shape.entryBytes();
        this.keyBytes = shape.keyBytes();
    }

    long state(Span span) {
        return firstState + span.tail() * stateBytes;
    }

    long windowEntry(Span span, long windowOffset, int position) {
        return state(span) + windowOffset + (long) (position % shape.window()) * entryBytes;
    }

    long entry(Span span, SparseShape.Track track, int block) {
        return row(span, track, block, entryBytes);
    }

    /** The panel that holds a key. */
    long keyPanel(Span span, SparseShape.Track track, int block) {
        return row(span, track, block - block % Panels.COLUMNS, keyBytes);
    }

    long keyScales(long panel) {
        return panel + (long) SparseShape.padded(shape.keySize()) * Panels.COLUMNS;
    }

    void storeKey(float[] values, Span span, SparseShape.Track track, int block) {
        ElementType type = shape.keyType();
        long panel = keyPanel(span, track, block);
        int column = block % Panels.COLUMNS;
        if (type != ElementType.FLOAT8_E4M3) {
            for (int channel = 0; channel < track.width(); channel++) {
                KvPanels.put(
                        type,
                        panel + channel * Panels.lineBytes(type) + Panels.columnOffset(type, column),
                        values[channel]);
            }
            return;
        }
        float scale = Math.max(EntryCodec.peak(values, 0, track.width()) / ElementType.FLOAT8_MAX, Float.MIN_NORMAL);
        for (int channel = 0; channel < track.width(); channel++) {
            type.set(
                    MEMORY,
                    panel + channel / 4 * PackedPanels.LINE + column * 4L + channel % 4,
                    values[channel] / scale);
        }
        KvPanels.put(ElementType.FLOAT32, keyScales(panel) + column * 4L, scale);
    }

    private long row(Span span, SparseShape.Track track, int block, int rowBytes) {
        int rows = pageTokens / track.ratio();
        return base + span.pages()[block / rows] * pageBytes + track.pageOffset() + (long) (block % rows) * rowBytes;
    }
}
