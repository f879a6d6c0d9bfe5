package dev.headgate.runtime.cpu.product;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.WeightFormat;
import dev.headgate.runtime.cpu.simd.PackedPanels;
import dev.headgate.runtime.cpu.simd.Panels;
import java.lang.foreign.MemorySegment;

/** Rows as they are stored, turned into {@link Panels}: a line for each of their units. */
record LinePanels(WeightFormat format) implements PanelLayout {
    @Override
    public String name() {
        return format.toString();
    }

    @Override
    public long panelBytes(int inputs) {
        return Panels.COLUMNS * format.rowBytes(inputs);
    }

    @Override
    public void pack(MemorySegment row, int inputs, long panel, int column) {
        int units = (int) (row.byteSize() / format.unit().bytes());
        long first = panel + Panels.columnOffset(format.unit(), column);
        long line = Panels.lineBytes(format.unit());
        if (format.unit() == ElementType.FLOAT32) {
            for (int k = 0; k < units; k++) {
                MEMORY.set(JAVA_INT_UNALIGNED, first + k * line, row.getAtIndex(JAVA_INT_UNALIGNED, k));
            }
        } else {
            for (int k = 0; k < units; k++) {
                MEMORY.set(JAVA_SHORT_UNALIGNED, first + k * line, row.getAtIndex(JAVA_SHORT_UNALIGNED, k));
            }
        }
    }

    /** No model has FP8 or FP4 embeddings. */
    @Override
    public void unpack(long panel, int column, int inputs, float[] to, int at) {
        var type = (ElementType) format;
        long first = (panel + Panels.columnOffset(type, column)) / type.bytes();
        for (int k = 0; k < inputs; k++) {
            to[at + k] = type.get(MEMORY, first + (long) k * Panels.COLUMNS);
        }
    }

    /** The lines from input {@code k} on, widened to float32 in the scratch unless the tiles can read them. */
    long lines(long panel, int inputs, int k, int depth, Scratch scratch) {
        if (format instanceof Packing packing) {
            PackedPanels.widen(packing, panel, inputs, k, depth, scratch.codes, scratch.lines);
            return scratch.lines;
        }
        long first = panel + k * Panels.lineBytes(format.unit());
        if (format == ElementType.FLOAT16) {
            Panels.widenF16(first, depth, scratch.lines);
            return scratch.lines;
        }
        return first;
    }
}
