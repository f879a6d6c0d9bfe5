package dev.headgate.runtime.cpu.product;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cpu.simd.PackedPanels;
import java.lang.foreign.MemorySegment;

/** Bfloat16 as its dot product takes it: a line has two consecutive inputs of each column. */
enum PairPanels implements PanelLayout {
    BFLOAT16_PAIRS;

    @Override
    public long panelBytes(int inputs) {
        return Math.ceilDiv(inputs, 2) * PackedPanels.LINE;
    }

    @Override
    public void pack(MemorySegment row, int inputs, long panel, int column) {
        for (int k = 0; k < inputs + inputs % 2; k++) {
            MEMORY.set(
                    JAVA_SHORT_UNALIGNED,
                    address(panel, column, k),
                    k < inputs ? row.getAtIndex(JAVA_SHORT_UNALIGNED, k) : 0);
        }
    }

    @Override
    public void unpack(long panel, int column, int inputs, float[] to, int at) {
        for (int k = 0; k < inputs; k++) {
            to[at + k] = weight(panel, column, k);
        }
    }

    static float weight(long panel, int column, int input) {
        return ElementType.BFLOAT16.get(MEMORY, address(panel, column, input) / 2);
    }

    private static long address(long panel, int column, int input) {
        return panel + input / 2 * PackedPanels.LINE + column * 4L + input % 2 * 2L;
    }
}
