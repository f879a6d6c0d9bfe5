package dev.headgate.runtime.cpu;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.Quantized;
import java.util.Arrays;

/** Cuts {@code out = weights · in} into tasks and cache-sized blocks. */
final class MatrixProduct {
    /** Rows per task: their inputs stay in the second-level cache while the panels stream past. */
    private static final int BLOCK_ROWS = 64;

    /** A thread's widened lines are followed by one for scales. */
    private static final long SCALES_AT = Panels.MAX_DEPTH * PackedPanels.LINE;

    private final ComputePool pool;
    private final long[] widened;

    /** The input as the tiles want it: for each run of {@link Panels#MAX_DEPTH} columns, all the rows. */
    private float[] packed = new float[0];

    MatrixProduct(ComputePool pool, NativeMemory memory) {
        this.pool = pool;
        this.widened = new long[pool.threads()];
        Arrays.setAll(
                widened, _ -> memory.allocate(SCALES_AT + PackedPanels.LINE).address());
    }

    /** Prepares for products of up to this size. */
    void reserve(int rows, int inputs) {
        int floats = packedAt(rows, 0, Simd.roundUp(inputs, Panels.MAX_DEPTH));
        if (packed.length < floats) {
            packed = new float[floats];
        }
    }

    void run(CpuActivations in, int rows, CpuMatrix weights, CpuActivations out) {
        if (rows == 1 && weights.format == ElementType.BFLOAT16) {
            pool.run(Math.ceilDiv(weights.outputs(), Panels.GROUP_COLUMNS), (group, _) -> {
                int column = group * Panels.GROUP_COLUMNS;
                Panels.oneRowBf16(in.values, 0, weights.panel(column), weights.inputs(), out.values, column);
            });
            return;
        }
        int panels = Math.ceilDiv(weights.outputs(), Panels.COLUMNS);
        // The kernel takes four inputs at a time, and what pads a row need not be finite.
        if (rows == 1 && weights.format == Quantized.INT8 && weights.inputs() % 4 == 0) {
            pool.run(panels, (panel, _) -> {
                int column = panel * Panels.COLUMNS;
                BytePanels.oneRow(in.values, weights.panel(column), weights.inputs(), out.values, column);
                BytePanels.scale(weights.panel(column), weights.inputs(), out.values, column);
            });
            return;
        }
        int blocks = Math.ceilDiv(rows, BLOCK_ROWS);
        pool.run(blocks, (block, _) -> pack(in, rows, block * BLOCK_ROWS));
        pool.run(
                blocks * panels,
                (task, thread) -> multiply(
                        rows, task / panels * BLOCK_ROWS, weights, task % panels * Panels.COLUMNS, out, thread));
    }

    private void pack(CpuActivations in, int rows, int firstRow) {
        for (int row = firstRow; row < Math.min(rows, firstRow + BLOCK_ROWS); row++) {
            for (int k = 0; k < in.width(); k += Panels.MAX_DEPTH) {
                System.arraycopy(
                        in.values,
                        row * in.stride + k,
                        packed,
                        packedAt(rows, row, k),
                        Math.min(Panels.MAX_DEPTH, in.width() - k));
            }
        }
    }

    private void multiply(int rows, int firstRow, CpuMatrix weights, int column, CpuActivations out, int thread) {
        for (int k = 0; k < weights.inputs(); k += Panels.MAX_DEPTH) {
            int depth = Math.min(Panels.MAX_DEPTH, weights.inputs() - k);
            ElementType type = weights.format == ElementType.BFLOAT16 || weights.format == Quantized.INT8
                    ? ElementType.BFLOAT16
                    : ElementType.FLOAT32;
            long lines = lines(weights, column, k, depth, widened[thread]);
            for (int row = firstRow; row < Math.min(rows, firstRow + BLOCK_ROWS); row += Panels.TILE_ROWS) {
                Panels.tile(
                        type,
                        packed,
                        packedAt(rows, row, k),
                        lines,
                        depth,
                        out.values,
                        row * out.stride + column,
                        out.stride,
                        k > 0);
            }
        }
        for (int row = firstRow;
                weights.format == Quantized.INT8 && row < Math.min(rows, firstRow + BLOCK_ROWS);
                row++) {
            BytePanels.scale(weights.panel(column), weights.inputs(), out.values, row * out.stride + column);
        }
    }

    /** The lines of a panel from input {@code k} on, widened into {@code scratch} unless the tiles can read them. */
    private static long lines(CpuMatrix weights, int column, int k, int depth, long scratch) {
        long panel = weights.panel(column);
        switch (weights.format) {
            case Quantized _ -> BytePanels.widen(panel, k, depth, scratch);
            case Packing packing ->
                PackedPanels.widen(packing, panel, weights.inputs(), k, depth, scratch + SCALES_AT, scratch);
            case ElementType type
            when type == ElementType.FLOAT16 -> Panels.widenF16(panel + k * Panels.lineBytes(type), depth, scratch);
            case ElementType type -> {
                return panel + k * Panels.lineBytes(type);
            }
        }
        return scratch;
    }

    private static int packedAt(int rows, int row, int column) {
        return (column / Panels.MAX_DEPTH * Simd.roundUp(rows, Panels.TILE_ROWS) + row) * Panels.IN_STRIDE;
    }
}
