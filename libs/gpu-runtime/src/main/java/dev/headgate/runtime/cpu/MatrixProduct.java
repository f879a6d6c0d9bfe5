package dev.headgate.runtime.cpu;

import dev.headgate.runtime.cpu.product.ProductKernel;
import dev.headgate.runtime.cpu.product.Scratch;
import dev.headgate.runtime.cpu.simd.Panels;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Cuts {@code out = weights · in} into tasks, each a block of rows times a run of panels. */
final class MatrixProduct {
    private static final int BLOCK_ROWS = ProductKernel.MAX_ROWS;
    /** Each task costs a call, but a long last one leaves the other threads idle. */
    private static final int MOST_PANELS_PER_TASK = 4;

    private static final int LEAST_TASKS_PER_THREAD = 8;

    private final ComputePool pool;
    private final List<Scratch> scratch;

    /** Each block of rows, as the kernel wants it. */
    private final List<float[]> prepared = new ArrayList<>();

    MatrixProduct(ComputePool pool, NativeMemory memory) {
        this.pool = pool;
        this.scratch = Stream.generate(
                        () -> new Scratch(memory.allocate(Scratch.BYTES).address()))
                .limit(pool.threads())
                .toList();
    }

    /** Prepares for products of up to this many rows. */
    void reserve(int rows, CpuMatrix weights) {
        for (int block = 0; block < Math.ceilDiv(rows, BLOCK_ROWS); block++) {
            if (block == prepared.size()) {
                prepared.add(new float[0]);
            }
            for (PackedBand band : weights.bands()) {
                int floats = band.kernel.preparedFloats(rowsOf(block, rows), weights.inputs());
                if (prepared.get(block).length < floats) {
                    prepared.set(block, new float[floats]);
                }
            }
        }
    }

    void run(CpuActivations in, int rows, CpuMatrix weights, CpuActivations out) {
        for (PackedBand band : weights.bands()) {
            run(in, rows, band, weights.inputs(), out);
        }
    }

    private void run(CpuActivations in, int rows, PackedBand band, int inputs, CpuActivations out) {
        int blocks = Math.ceilDiv(rows, BLOCK_ROWS);
        int panels = Math.ceilDiv(band.outputs, Panels.COLUMNS);
        int columns = Panels.COLUMNS
                * Math.clamp(blocks * panels / (LEAST_TASKS_PER_THREAD * pool.threads()), 1, MOST_PANELS_PER_TASK);
        int runs = Math.ceilDiv(band.outputs, columns);
        pool.run(
                blocks,
                (block, _) ->
                        band.kernel.prepare(from(in, block, 0), rowsOf(block, rows), inputs, prepared.get(block)));
        pool.run(blocks * runs, (task, thread) -> {
            int block = task / runs;
            int column = task % runs * columns;
            band.kernel.multiply(
                    prepared.get(block),
                    rowsOf(block, rows),
                    inputs,
                    band.panel(column),
                    Math.min(columns, band.outputs - column),
                    from(out, block, band.firstOutput + column),
                    scratch.get(thread));
        });
    }

    private static int rowsOf(int block, int rows) {
        return Math.min(BLOCK_ROWS, rows - block * BLOCK_ROWS);
    }

    private static ProductKernel.Rows from(CpuActivations activations, int block, int column) {
        return new ProductKernel.Rows(
                activations.values, block * BLOCK_ROWS * activations.stride + column, activations.stride);
    }
}
