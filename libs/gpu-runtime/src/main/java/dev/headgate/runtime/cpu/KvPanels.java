package dev.headgate.runtime.cpu;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvCache;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.PagedKv;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.WindowKv;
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
    private final long lineBytes;
    private final long halfBytes;
    private final long headBytes;

    /** Zero for a cache that keeps every page. */
    private final int ringPages;

    private final long scratch;

    /** @param scratch the address of {@link WindowKv#scratchBytes}, if the cache is one of those */
    KvPanels(KvCache cache, int layer, long scratch) {
        this.shape = cache.shape();
        this.lineBytes = Panels.lineBytes(shape.type());
        this.halfBytes = shape.paddedHeadSize() * lineBytes;
        this.headBytes = 2L * shape.layers() * halfBytes;
        this.ringPages = cache instanceof WindowKv ring ? WindowKv.ringPages(ring.window()) : 0;
        this.scratch = scratch;
        MemorySegment memory = ((CpuMemory) cache.memory()).hostView();
        MemorySegment pool = switch (cache) {
            case PagedKv paged -> memory.asSlice(0, paged.pages() * shape.pageBytes());
            case WindowKv ring -> memory.asSlice(ring.firstByte());
        };
        if (!pool.isNative() || shape.type() == ElementType.FLOAT8_E4M3) {
            throw new IllegalArgumentException("the CPU needs an off-heap cache of bfloat16 or float32");
        }
        this.base = pool.address() + Objects.checkIndex(layer, shape.layers()) * 2L * halfBytes;
    }

    /** @param firstRow the span's, in its step */
    long keys(Span span, int firstRow, int page, int head) {
        if (ringPages == 0) {
            return base + ((long) span.pages()[page] * shape.kvHeads() + head) * headBytes;
        }
        int waiting = page - firstWaitingPage(span);
        return waiting < 0
                ? inRing(span, page, head)
                : scratch
                        + ((long) (firstRow / KvShape.PAGE_TOKENS + waiting) * shape.kvHeads() + head) * 2 * halfBytes;
    }

    /** The panel of the 32 channels that start at {@code channel}, in the page whose keys are at {@code keys}. */
    long values(long keys, int channel) {
        return keys + halfBytes + channel * lineBytes;
    }

    /** Moves the pages that waited in scratch, and that the window will still reach, into the ring. */
    void settle(Span span, int firstRow, int head) {
        int end = Math.ceilDiv(span.end(), KvShape.PAGE_TOKENS);
        for (int page = Math.max(firstWaitingPage(span), end - ringPages); page < end; page++) {
            MemorySegment.copy(
                    AddressSpace.MEMORY,
                    keys(span, firstRow, page, head),
                    AddressSpace.MEMORY,
                    inRing(span, page, head),
                    2 * halfBytes);
        }
    }

    private static int firstWaitingPage(Span span) {
        return span.from() / KvShape.PAGE_TOKENS + WindowKv.DIRECT_PAGES;
    }

    private long inRing(Span span, int page, int head) {
        return base + (((long) span.tail() * shape.kvHeads() + head) * ringPages + page % ringPages) * headBytes;
    }

    void store(long keys, int token, float[] row, int keyAt, int valueAt) {
        ElementType type = shape.type();
        long key = keys + Panels.columnOffset(type, token);
        long value = values(keys, 0) + token * lineBytes;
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
