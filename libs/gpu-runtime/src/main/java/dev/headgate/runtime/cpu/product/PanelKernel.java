package dev.headgate.runtime.cpu.product;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cpu.simd.Panels;

/** Attention's product: rows that lie {@link Panels#IN_STRIDE} apart, times one bfloat16 or float32 panel of the cache. */
public interface PanelKernel {
    /** It computes whole tiles, so both arrays must have room for those. */
    PanelKernel JAVA = (type, in, inAt, rows, panel, depth, out, outAt, outStride, resume, _) -> {
        for (int row = 0; row < rows; row += Panels.TILE_ROWS) {
            Panels.tile(
                    type,
                    in,
                    inAt + row * Panels.IN_STRIDE,
                    panel,
                    depth,
                    out,
                    outAt + row * outStride,
                    outStride,
                    resume);
        }
    };

    /**
     * @param resume whether to go on from the sums in {@code out}, rather than from zero
     * @param upcoming the address of as many lines that will soon be needed
     */
    void accumulate(
            ElementType type,
            float[] in,
            int inAt,
            int rows,
            long panel,
            int depth,
            float[] out,
            int outAt,
            int outStride,
            boolean resume,
            long upcoming);
}
