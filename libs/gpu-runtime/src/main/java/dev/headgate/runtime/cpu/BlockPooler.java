package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;

import dev.headgate.runtime.SparseShape;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import jdk.incubator.vector.FloatVector;

/**
 * One thread's pooling of a block, as a running softmax for each channel. Tokens join one at a time and in order, so
 * the result does not depend on where chunks end.
 */
final class BlockPooler {
    private final int stride;

    /** The peaks, the sums of weights and the weighted sums: an open block, as the window state stores it. */
    private final float[] state;

    /** The factors on what is there, then on what joins. */
    private final float[] factors;

    private final float[] lanes = new float[64];

    BlockPooler(int width) {
        this.stride = SparseShape.padded(width);
        this.state = new float[SparseShape.OPEN_BLOCK_PLANES * stride];
        this.factors = new float[2 * stride];
    }

    void clear() {
        Arrays.fill(state, 0, stride, Float.NEGATIVE_INFINITY);
        Arrays.fill(state, stride, state.length, 0);
    }

    void load(long address) {
        MemorySegment.copy(MEMORY, ValueLayout.JAVA_FLOAT_UNALIGNED, address, state, 0, state.length);
    }

    void save(long address) {
        MemorySegment.copy(state, 0, MEMORY, ValueLayout.JAVA_FLOAT_UNALIGNED, address, state.length);
    }

    /** Reads up to the next whole vector. */
    void add(float[] row, int valuesAt, int gatesAt, float[] bias, int biasAt, int width) {
        raisePeaks(row, gatesAt, bias, biasAt, width);
        Rows.exp2(factors, 0, 0, Rows.LOG2_E, factors, 0, factors.length, lanes, 0);
        accumulate(row, valuesAt, width);
    }

    private void raisePeaks(float[] row, int gatesAt, float[] bias, int biasAt, int width) {
        for (int i = 0; i < width; i += LANES) {
            FloatVector gate = FloatVector.fromArray(FLOATS, row, gatesAt + i)
                    .add(FloatVector.fromArray(FLOATS, bias, biasAt + i));
            FloatVector before = FloatVector.fromArray(FLOATS, state, i);
            FloatVector peak = before.max(gate);
            peak.intoArray(state, i);
            before.sub(peak).intoArray(factors, i);
            gate.sub(peak).intoArray(factors, stride + i);
        }
    }

    private void accumulate(float[] row, int valuesAt, int width) {
        for (int i = 0; i < width; i += LANES) {
            FloatVector fade = FloatVector.fromArray(FLOATS, factors, i);
            FloatVector weight = FloatVector.fromArray(FLOATS, factors, stride + i);
            FloatVector.fromArray(FLOATS, state, stride + i).fma(fade, weight).intoArray(state, stride + i);
            FloatVector.fromArray(FLOATS, state, 2 * stride + i)
                    .fma(fade, FloatVector.fromArray(FLOATS, row, valuesAt + i).mul(weight))
                    .intoArray(state, 2 * stride + i);
        }
    }

    /** The normalised result, which lasts until the next block is begun. */
    float[] finish(float[] norm, float epsilon) {
        for (int i = 0; i < norm.length; i++) {
            state[i] = state[2 * stride + i] / state[stride + i];
        }
        Rows.normalize(state, 0, norm, epsilon, state, 0, lanes);
        return state;
    }
}
