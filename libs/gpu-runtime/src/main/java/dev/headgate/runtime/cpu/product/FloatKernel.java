package dev.headgate.runtime.cpu.product;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cpu.simd.Panels;
import dev.headgate.runtime.cpu.simd.Simd;
import java.util.Arrays;

/** Float32 rows, as they are, times weights of any format, in {@link Panels}' order. */
final class FloatKernel implements ProductKernel {
    /** Finds or makes lines that the tiles can read, from input {@code k} on. */
    private interface Lines {
        long of(long panel, int inputs, int k, int depth, Scratch scratch);
    }

    private final PanelLayout layout;
    private final Lines lines;
    private final boolean bfloat16;

    FloatKernel(LinePanels layout) {
        this.layout = layout;
        this.lines = layout::lines;
        this.bfloat16 = layout.format() == ElementType.BFLOAT16;
    }

    FloatKernel(BlockPanels layout) {
        var widening = new BlockWidening(layout);
        this.layout = layout;
        this.lines = (panel, _, k, depth, scratch) -> {
            widening.weights(panel, k, depth, scratch);
            return scratch.lines;
        };
        this.bfloat16 = false;
    }

    @Override
    public PanelLayout layout() {
        return layout;
    }

    @Override
    public String numerics() {
        return layout instanceof BlockPanels ? "widened" : "";
    }

    @Override
    public int preparedFloats(int rows, int inputs) {
        return preparedAt(rows, 0, Simd.roundUp(inputs, Panels.MAX_DEPTH));
    }

    /** For each run of {@link Panels#MAX_DEPTH} inputs, all the rows. */
    static int preparedAt(int rows, int row, int k) {
        return (k / Panels.MAX_DEPTH * Simd.roundUp(rows, Panels.TILE_ROWS) + row) * Panels.IN_STRIDE
                + k % Panels.MAX_DEPTH;
    }

    @Override
    public void prepare(Rows in, int rows, int inputs, float[] prepared) {
        for (int row = 0; row < rows; row++) {
            for (int k = 0; k < inputs; k += Panels.MAX_DEPTH) {
                System.arraycopy(
                        in.values(),
                        in.at(row) + k,
                        prepared,
                        streams(rows) ? k : preparedAt(rows, row, k),
                        Math.min(Panels.MAX_DEPTH, inputs - k));
            }
        }
    }

    @Override
    public void multiply(float[] prepared, int rows, int inputs, long panels, int outputs, Rows out, Scratch scratch) {
        int step = streams(rows) ? Panels.GROUP_COLUMNS : Panels.COLUMNS;
        for (int column = 0; column < outputs; column += step) {
            long panel = panels + column / Panels.COLUMNS * layout.panelBytes(inputs);
            if (streams(rows)) {
                Panels.oneRowBf16(prepared, panel, inputs, outputs - column, scratch.sums);
                System.arraycopy(scratch.sums, 0, out.values(), out.at(0) + column, Math.min(step, outputs - column));
                continue;
            }
            Arrays.fill(scratch.sums, 0, Simd.roundUp(rows, Panels.TILE_ROWS) * Panels.COLUMNS, 0);
            for (int k = 0; k < inputs; k += Panels.MAX_DEPTH) {
                int depth = Math.min(Panels.MAX_DEPTH, inputs - k);
                addTiles(
                        prepared,
                        preparedAt(rows, 0, k),
                        rows,
                        lines.of(panel, inputs, k, depth, scratch),
                        depth,
                        scratch.sums);
            }
            scratch.copySums(rows, outputs, out, column);
        }
    }

    private boolean streams(int rows) {
        return rows == 1 && bfloat16;
    }

    private void addTiles(float[] in, int inAt, int rows, long first, int depth, float[] to) {
        int row = 0;
        for (; TallTile.FITS && bfloat16 && rows - row > Panels.TILE_ROWS; row += TallTile.ROWS) {
            TallTile.addBf16(in, inAt + row * Panels.IN_STRIDE, first, depth, to, row * Panels.COLUMNS);
        }
        for (; row < rows; row += Panels.TILE_ROWS) {
            Panels.tile(
                    bfloat16 ? ElementType.BFLOAT16 : ElementType.FLOAT32,
                    in,
                    inAt + row * Panels.IN_STRIDE,
                    first,
                    depth,
                    to,
                    row * Panels.COLUMNS,
                    Panels.COLUMNS,
                    true);
        }
    }
}
