package dev.headgate.runtime.cpu.product;

/**
 * One weight format: its packed layout, and its product for one row or many. An output's bits depend only on its weights
 * and its row, never on the other rows or outputs of a call.
 */
public interface ProductKernel {
    int MAX_ROWS = 128;

    /** Rows of floats, {@code stride} apart. */
    record Rows(float[] values, int first, int stride) {
        int at(int row) {
            return first + row * stride;
        }
    }

    PanelLayout layout();

    /** Names its arithmetic. It is empty for float32 sums of stored floats. */
    String numerics();

    int preparedFloats(int rows, int inputs);

    /** Arranges the rows, and perhaps rounds them, once for all the panels. */
    void prepare(Rows in, int rows, int inputs, float[] prepared);

    /** Writes the first {@code outputs} of consecutive panels. */
    void multiply(float[] prepared, int rows, int inputs, long panels, int outputs, Rows out, Scratch scratch);
}
