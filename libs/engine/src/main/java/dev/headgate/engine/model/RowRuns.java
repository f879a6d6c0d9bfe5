package dev.headgate.engine.model;

/** Some of a matrix's rows: {@code runs} runs of {@code length}, which start {@code stride} apart. */
public record RowRuns(int first, int length, int stride, int runs) {
    public static RowRuns of(int first, int length) {
        return new RowRuns(first, length, length, 1);
    }

    int count() {
        return runs * length;
    }

    int row(int index) {
        return first + index / length * stride + index % length;
    }
}
