package dev.headgate.runtime.cpu.product;

import static dev.headgate.runtime.cpu.product.BlockPanels.GROUP;
import static dev.headgate.runtime.cpu.simd.Panels.COLUMNS;
import static dev.headgate.runtime.cpu.simd.Panels.MAX_DEPTH;
import static dev.headgate.runtime.cpu.simd.Panels.TILE_ROWS;
import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cpu.simd.PackedPanels;
import dev.headgate.runtime.cpu.simd.Panels;
import dev.headgate.runtime.cpu.simd.Simd;
import java.util.Arrays;
import jdk.incubator.vector.FloatVector;

/**
 * Quantised weights times rows that are rounded to bytes, with a scale for each 32 inputs. For each span, in order:
 *
 * <pre>
 * sum = fma(values · bytes, scale * rowScale, sum)
 * sum = fma(offset, rowScale * Σ bytes, sum)
 * </pre>
 *
 * The dot product is exact, here in floats and in C in integers, so every instruction set gives the same bits.
 */
final class IntegerKernel implements ProductKernel {
    private static final float LARGEST_STEP = 127;
    /** Below this the inverse of a scale could overflow. */
    private static final float NEGLIGIBLE = 1e-30f;
    /** A group's scale, and the scaled sum of each span. They follow all the bytes. */
    private static final int FACTS = 3;

    private final BlockPanels layout;
    private final BlockWidening widening;
    private final int spanInputs;

    IntegerKernel(BlockPanels layout) {
        this.layout = layout;
        this.widening = new BlockWidening(layout);
        this.spanInputs = GROUP / layout.spans;
    }

    @Override
    public PanelLayout layout() {
        return layout;
    }

    @Override
    public String numerics() {
        return "int8";
    }

    @Override
    public int preparedFloats(int rows, int inputs) {
        return factsAt(rows, inputs, rows, 0);
    }

    private static int factsAt(int rows, int inputs, int row, int k) {
        return FloatKernel.preparedAt(rows, 0, Simd.roundUp(inputs, MAX_DEPTH))
                + (row * Math.ceilDiv(inputs, GROUP) + k / GROUP) * FACTS;
    }

    @Override
    public void prepare(Rows in, int rows, int inputs, float[] prepared) {
        for (int row = 0; row < rows; row++) {
            for (int k = 0; k < inputs; k += GROUP) {
                int at = FloatKernel.preparedAt(rows, row, k);
                int count = Math.min(GROUP, inputs - k);
                System.arraycopy(in.values(), in.at(row) + k, prepared, at, count);
                Arrays.fill(prepared, at + count, at + GROUP, 0);
                round(prepared, at, factsAt(rows, inputs, row, k));
            }
        }
    }

    private void round(float[] values, int at, int facts) {
        float largest = 0;
        for (int i = at; i < at + GROUP; i++) {
            largest = Math.max(largest, Math.abs(values[i]));
        }
        float inverse = largest > NEGLIGIBLE ? LARGEST_STEP / largest : 0;
        values[facts] = largest / LARGEST_STEP;
        for (int span = 0; span < layout.spans; span++) {
            float sum = 0;
            for (int i = at + span * spanInputs; i < at + (span + 1) * spanInputs; i++) {
                values[i] = (float) Math.rint(values[i] * inverse);
                sum += values[i];
            }
            values[facts + 1 + span] = values[facts] * sum;
        }
    }

    @Override
    public void multiply(float[] prepared, int rows, int inputs, long panels, int outputs, Rows out, Scratch scratch) {
        for (int column = 0; column < outputs; column += COLUMNS) {
            Arrays.fill(scratch.sums, 0, rows * COLUMNS, 0);
            for (int k = 0; k < inputs; k += MAX_DEPTH) {
                int depth = Math.min(MAX_DEPTH, Simd.roundUp(inputs, GROUP) - k);
                widening.values(panels + column / COLUMNS * layout.panelBytes(inputs), k, depth, scratch);
                for (int row = 0; row < rows; row += TILE_ROWS) {
                    addTile(prepared, rows, inputs, row, k, depth, scratch);
                }
            }
            scratch.copySums(rows, outputs, out, column);
        }
    }

    private void addTile(float[] prepared, int rows, int inputs, int firstRow, int first, int depth, Scratch scratch) {
        for (int span = 0, line = 0; line < depth; span++, line += spanInputs) {
            Panels.tile(
                    ElementType.FLOAT32,
                    prepared,
                    FloatKernel.preparedAt(rows, firstRow, first + line),
                    scratch.lines + line * PackedPanels.LINE,
                    spanInputs,
                    scratch.dots,
                    0,
                    COLUMNS,
                    false);
            for (int row = firstRow; row < Math.min(rows, firstRow + TILE_ROWS); row++) {
                int facts = factsAt(rows, inputs, row, first + line);
                addDots(scratch, span, row, prepared[facts]);
                if (layout.hasOffsets()) {
                    addOffsets(scratch, span, row, prepared[facts + 1 + (span & (layout.spans - 1))]);
                }
            }
        }
    }

    private static void addDots(Scratch scratch, int span, int row, float rowScale) {
        for (int column = 0; column < COLUMNS; column += LANES) {
            FloatVector.fromArray(FLOATS, scratch.dots, row % TILE_ROWS * COLUMNS + column)
                    .fma(
                            FloatVector.fromArray(FLOATS, scratch.scales, span * COLUMNS + column)
                                    .mul(rowScale),
                            FloatVector.fromArray(FLOATS, scratch.sums, row * COLUMNS + column))
                    .intoArray(scratch.sums, row * COLUMNS + column);
        }
    }

    private static void addOffsets(Scratch scratch, int span, int row, float inputSum) {
        for (int column = 0; column < COLUMNS; column += LANES) {
            FloatVector.fromArray(FLOATS, scratch.offsets, span * COLUMNS + column)
                    .fma(
                            FloatVector.broadcast(FLOATS, inputSum),
                            FloatVector.fromArray(FLOATS, scratch.sums, row * COLUMNS + column))
                    .intoArray(scratch.sums, row * COLUMNS + column);
        }
    }
}
