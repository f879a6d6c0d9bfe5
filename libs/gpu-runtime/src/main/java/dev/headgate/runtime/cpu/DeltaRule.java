package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;

import dev.headgate.runtime.DeltaShape;
import java.nio.ByteOrder;
import jdk.incubator.vector.FloatVector;

/**
 * The recurrence of a gated delta net, token by token, so that its bits depend on no chunk's size. A state's columns
 * are independent. It is kept as strips of two vectors of them, each of which stays in the first-level cache for a whole span.
 */
record DeltaRule(DeltaShape shape, CpuActivations mixed, CpuActivations rates, CpuActivations out) {
    private static final int STRIP = 2 * LANES;
    private static final long VECTOR_BYTES = (long) LANES * Float.BYTES;
    private static final ByteOrder ORDER = ByteOrder.nativeOrder();

    /** Above this, softplus is its argument. */
    private static final float LINEAR_LOGIT = 20;

    /** Turns a row's rates into how much each head writes and keeps, and passes its gates on. */
    void prepare(int row, float[] decayScales, float[] decayBiases) {
        int at = row * rates.stride;
        int heads = shape.valueHeads();
        for (int head = 0; head < heads; head++) {
            rates.values[at + head] = (float) (1 / (1 + StrictMath.exp(-rates.values[at + head])));
            float logit = rates.values[at + heads + head] + decayBiases[head];
            double softplus = logit > LINEAR_LOGIT ? logit : StrictMath.log1p(StrictMath.exp(logit));
            double exponent = decayScales[head] * softplus;
            rates.values[at + heads + head] =
                    exponent * Rows.LOG2_E < Rows.MIN_EXPONENT ? 0 : (float) StrictMath.exp(exponent);
        }
        System.arraycopy(
                mixed.values, row * mixed.stride + shape.channels(), out.values, row * out.stride, shape.valueWidth());
    }

    /** For the value heads of one key head, whose matrices start at {@code state}. */
    void run(int firstRow, int count, int keyHead, long state) {
        int query = ShortConvolution.column(shape, keyHead, 0);
        int key = ShortConvolution.column(shape, keyHead, 1);
        long strip = state;
        for (int member = 0; member < shape.group(); member++) {
            int head = shape.valueHead(keyHead, member);
            for (int column = head * shape.valueSize(); column < (head + 1) * shape.valueSize(); column += STRIP) {
                // Each row's place for its output first holds what the state recalls for its key.
                int first = shape.valueWidth() + column;
                recall(strip, firstRow * mixed.stride + key, firstRow * out.stride + first);
                for (int row = firstRow; row < firstRow + count; row++) {
                    int at = row * mixed.stride;
                    advance(
                            strip,
                            at + query,
                            at + key,
                            at + shape.channels() - shape.valueWidth() + column,
                            row * rates.stride + head,
                            row * out.stride + first,
                            row + 1 < firstRow + count);
                }
                strip += 2 * VECTOR_BYTES * shape.keySize();
            }
        }
    }

    private void recall(long strip, int keyAt, int outAt) {
        FloatVector low = FloatVector.zero(FLOATS);
        FloatVector high = FloatVector.zero(FLOATS);
        for (int i = 0; i < shape.keySize(); i++) {
            long line = strip + 2 * VECTOR_BYTES * i;
            FloatVector key = FloatVector.broadcast(FLOATS, mixed.values[keyAt + i]);
            low = FloatVector.fromMemorySegment(FLOATS, MEMORY, line, ORDER).fma(key, low);
            high = FloatVector.fromMemorySegment(FLOATS, MEMORY, line + VECTOR_BYTES, ORDER)
                    .fma(key, high);
        }
        low.intoArray(out.values, outAt);
        high.intoArray(out.values, outAt + LANES);
    }

    /** One pass updates the strip, reads it with the query, and does {@link #recall} for the next row. */
    private void advance(long strip, int queryAt, int keyAt, int valueAt, int rateAt, int outAt, boolean hasNext) {
        float[] values = mixed.values;
        float writes = rates.values[rateAt];
        float keeps = rates.values[rateAt + shape.valueHeads()];
        int nextKeyAt = hasNext ? keyAt + mixed.stride : keyAt;
        FloatVector lowChange = FloatVector.fromArray(FLOATS, values, valueAt)
                .sub(FloatVector.fromArray(FLOATS, out.values, outAt).mul(keeps))
                .mul(writes);
        FloatVector highChange = FloatVector.fromArray(FLOATS, values, valueAt + LANES)
                .sub(FloatVector.fromArray(FLOATS, out.values, outAt + LANES).mul(keeps))
                .mul(writes);
        FloatVector lowOutput = FloatVector.zero(FLOATS);
        FloatVector highOutput = FloatVector.zero(FLOATS);
        FloatVector lowRecalled = FloatVector.zero(FLOATS);
        FloatVector highRecalled = FloatVector.zero(FLOATS);
        for (int i = 0; i < shape.keySize(); i++) {
            long line = strip + 2 * VECTOR_BYTES * i;
            FloatVector key = FloatVector.broadcast(FLOATS, values[keyAt + i]);
            FloatVector query = FloatVector.broadcast(FLOATS, values[queryAt + i]);
            FloatVector nextKey = FloatVector.broadcast(FLOATS, values[nextKeyAt + i]);
            FloatVector low = lowChange.fma(
                    key,
                    FloatVector.fromMemorySegment(FLOATS, MEMORY, line, ORDER).mul(keeps));
            FloatVector high = highChange.fma(
                    key,
                    FloatVector.fromMemorySegment(FLOATS, MEMORY, line + VECTOR_BYTES, ORDER)
                            .mul(keeps));
            low.intoMemorySegment(MEMORY, line, ORDER);
            high.intoMemorySegment(MEMORY, line + VECTOR_BYTES, ORDER);
            lowOutput = low.fma(query, lowOutput);
            highOutput = high.fma(query, highOutput);
            lowRecalled = low.fma(nextKey, lowRecalled);
            highRecalled = high.fma(nextKey, highRecalled);
        }
        // Without a next row these go where the output then overwrites them, so that the method has no branch on
        // vectors.
        int nextOutAt = hasNext ? outAt + out.stride : outAt;
        lowRecalled.intoArray(out.values, nextOutAt);
        highRecalled.intoArray(out.values, nextOutAt + LANES);
        lowOutput.intoArray(out.values, outAt);
        highOutput.intoArray(out.values, outAt + LANES);
    }
}
