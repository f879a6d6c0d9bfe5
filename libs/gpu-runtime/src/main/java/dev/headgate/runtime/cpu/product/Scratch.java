package dev.headgate.runtime.cpu.product;

import dev.headgate.runtime.cpu.simd.PackedPanels;
import dev.headgate.runtime.cpu.simd.Panels;

/** One thread's working memory for the Java kernels. */
public final class Scratch {
    public static final long BYTES = (Panels.MAX_DEPTH + BlockPanels.QUADS) * PackedPanels.LINE;

    private static final int MOST_SPANS = 2 * Panels.MAX_DEPTH / BlockPanels.GROUP;

    /** Widened lines. */
    final long lines;
    /** A group on its way to being widened. */
    final long codes;

    /** A thread adds up apart from the output, whose cache lines it would share with the others. */
    final float[] sums = new float[ProductKernel.MAX_ROWS * Panels.COLUMNS];

    final float[] dots = new float[Panels.TILE_ROWS * Panels.COLUMNS];
    final float[] scales = new float[MOST_SPANS * Panels.COLUMNS];
    final float[] offsets = new float[MOST_SPANS * Panels.COLUMNS];

    /** @param address of {@link #BYTES} that outlive it */
    public Scratch(long address) {
        this.lines = address;
        this.codes = address + Panels.MAX_DEPTH * PackedPanels.LINE;
    }

    /** Copies a panel's sums, or as many of them as are outputs. */
    void copySums(int count, int outputs, ProductKernel.Rows out, int column) {
        for (int row = 0; row < count; row++) {
            System.arraycopy(
                    sums,
                    row * Panels.COLUMNS,
                    out.values(),
                    out.at(row) + column,
                    Math.min(Panels.COLUMNS, outputs - column));
        }
    }
}
