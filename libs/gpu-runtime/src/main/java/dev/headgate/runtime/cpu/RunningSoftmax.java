package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.Simd.LANES;

import dev.headgate.runtime.cpu.simd.Panels;
import dev.headgate.runtime.cpu.simd.Simd;
import java.util.Arrays;

/** The state of an online softmax for each of several queries, whose scores are in units of log 2. */
final class RunningSoftmax {
    /** The weighted sums of the values so far, a row for each query. */
    final float[] outputs;

    final int stride;

    /** Whole numbers, so that a change of peak is an exact power of two. */
    private final float[] peaks;

    private final float[] sums;

    RunningSoftmax(int maxRows, int stride) {
        int rows = Simd.roundUp(maxRows, Panels.TILE_ROWS);
        this.stride = stride;
        this.outputs = new float[rows * stride];
        this.peaks = new float[rows];
        this.sums = new float[rows * LANES];
    }

    void clear(int rows) {
        Arrays.fill(outputs, 0, Simd.roundUp(rows, Panels.TILE_ROWS) * stride, 0);
        Arrays.fill(sums, 0, rows * LANES, 0);
        Arrays.fill(peaks, 0, rows, Float.NEGATIVE_INFINITY);
    }

    /** Starts a cleared row with a score that has no value. */
    void sink(int row, float score) {
        peaks[row] = (float) Math.ceil(score);
        sums[row * LANES] = (float) StrictMath.exp((score - peaks[row]) / Rows.LOG2_E);
    }

    /** Turns whole vectors of one row's scores into weights, and rescales what the row has gathered if its peak rose. */
    void weigh(int row, float[] scores, int at, int visible, int count) {
        if (visible == 0) {
            Arrays.fill(scores, at, at + count, 0);
            return;
        }
        if (visible < count) {
            Arrays.fill(scores, at + visible, at + count, Float.NEGATIVE_INFINITY);
        }
        raise(row, Rows.max(scores, at, count));
        Rows.exp2(scores, at, peaks[row], 1, scores, at, count, sums, row * LANES);
    }

    /** Adds what the same row of another has gathered from further keys. */
    void absorb(int row, RunningSoftmax other) {
        // Scores that are all NaN leave no peak either, and must still spoil the result.
        if (other.peaks[row] == Float.NEGATIVE_INFINITY && other.sums[row * LANES] == 0) {
            return;
        }
        raise(row, other.peaks[row]);
        float factor = twoToThe(other.peaks[row] - peaks[row]);
        Rows.addScaled(other.outputs, row * stride, factor, outputs, row * stride, stride);
        Rows.addScaled(other.sums, row * LANES, factor, sums, row * LANES, LANES);
    }

    private void raise(int row, float score) {
        if (score > peaks[row]) {
            float peak = (float) Math.ceil(score);
            float shrink = twoToThe(peaks[row] - peak);
            Rows.scale(outputs, row * stride, shrink, outputs, row * stride, stride);
            Rows.scale(sums, row * LANES, shrink, sums, row * LANES, LANES);
            peaks[row] = peak;
        }
    }

    /** Of a whole number that is not above zero. */
    private static float twoToThe(float exponent) {
        return exponent < Rows.MIN_EXPONENT ? 0 : Float.intBitsToFloat(((int) exponent + 127) << 23);
    }

    void finish(int row, float[] to, int at, int count) {
        Rows.scale(outputs, row * stride, 1 / Rows.sumLanes(sums, row * LANES), to, at, count);
    }
}
