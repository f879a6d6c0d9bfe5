package dev.headgate.runtime.cpu;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.Quantized;
import java.util.Arrays;

/** Cuts {@code out = weights · in} into tasks and cache-sized blocks. */
final class MatrixProduct {
    /** Rows per task: their inputs stay in the second-level cache while the panels stream past. */
    private static final int BLOCK_ROWS = 64;
    /** Consecutive panels are one stream to the prefetcher. */
    private static final int MOST_PANELS_PER_TASK = 3;

    private static final int LEAST_TASKS_PER_THREAD = 3;

    /** A thread's widened lines are followed by one for scales. */
    private static final long SCALES_AT = Panels.MAX_DEPTH * PackedPanels.LINE;

    private final ComputePool pool;
    private final long[] widened;
    /** Each thread adds up apart from the output, whose cache lines it would share with the others. */
    private final float[][] sums;

    /** The input as the tiles want it: for each run of {@link Panels#MAX_DEPTH} columns, all the rows. */
    private float[] packed = new float[0];

    MatrixProduct(ComputePool pool, NativeMemory memory) {
        this.pool = pool;
        this.sums = new float[pool.threads()][(BLOCK_ROWS + 1) * Panels.COLUMNS];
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
        if (rows == 1 && readsAsBfloat16(weights)) {
            pool.run(
                    Math.ceilDiv(weights.outputs(), Panels.GROUP_COLUMNS),
                    (group, _) -> oneRow(in.values, weights, group * Panels.GROUP_COLUMNS, out.values));
            return;
        }
        int blocks = Math.ceilDiv(rows, BLOCK_ROWS);
        int panels = Math.ceilDiv(weights.outputs(), Panels.COLUMNS);
        int columns = Panels.COLUMNS
                * Math.clamp(blocks * panels / (LEAST_TASKS_PER_THREAD * pool.threads()), 1, MOST_PANELS_PER_TASK);
        int runs = Math.ceilDiv(weights.outputs(), columns);
        pool.run(blocks, (block, _) -> pack(in, rows, block * BLOCK_ROWS));
        pool.run(blocks * runs, (task, thread) -> {
            int end = Math.min(weights.outputs(), (task % runs + 1) * columns);
            for (int column = task % runs * columns; column < end; column += Panels.COLUMNS) {
                multiply(rows, task / runs * BLOCK_ROWS, weights, column, out, thread);
            }
        });
    }

    private static boolean readsAsBfloat16(CpuMatrix weights) {
        return weights.format == ElementType.BFLOAT16 || weights.format == Quantized.INT8;
    }

    private static void oneRow(float[] in, CpuMatrix weights, int first, float[] out) {
        if (weights.format == ElementType.BFLOAT16) {
            Panels.oneRowBf16(in, weights, first, out);
            return;
        }
        BytePanels.oneRow(in, weights, first, out);
        for (int column = first;
                column < Math.min(weights.outputs(), first + Panels.GROUP_COLUMNS);
                column += Panels.COLUMNS) {
            BytePanels.scale(weights.panel(column), weights.inputs(), out, column);
        }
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
        int count = Math.min(BLOCK_ROWS, rows - firstRow);
        float[] own = sums[thread];
        Arrays.fill(own, 0, Simd.roundUp(count, Panels.TILE_ROWS) * Panels.COLUMNS, 0);
        for (int k = 0; k < weights.inputs(); k += Panels.MAX_DEPTH) {
            int depth = Math.min(Panels.MAX_DEPTH, weights.inputs() - k);
            addTiles(
                    readsAsBfloat16(weights),
                    packedAt(rows, firstRow, k),
                    count,
                    lines(weights, column, k, depth, widened[thread]),
                    depth,
                    own);
        }
        for (int row = 0; row < count; row++) {
            if (weights.format == Quantized.INT8) {
                BytePanels.scale(weights.panel(column), weights.inputs(), own, row * Panels.COLUMNS);
            }
            System.arraycopy(
                    own, row * Panels.COLUMNS, out.values, (firstRow + row) * out.stride + column, Panels.COLUMNS);
        }
    }

    private void addTiles(boolean bfloat16, int inAt, int rows, long lines, int depth, float[] to) {
        int row = 0;
        for (; TallTile.FITS && bfloat16 && rows - row > Panels.TILE_ROWS; row += TallTile.ROWS) {
            TallTile.addBf16(packed, inAt + row * Panels.IN_STRIDE, lines, depth, to, row * Panels.COLUMNS);
        }
        for (; row < rows; row += Panels.TILE_ROWS) {
            Panels.tile(
                    bfloat16 ? ElementType.BFLOAT16 : ElementType.FLOAT32,
                    packed,
                    inAt + row * Panels.IN_STRIDE,
                    lines,
                    depth,
                    to,
                    row * Panels.COLUMNS,
                    Panels.COLUMNS,
                    true);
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
