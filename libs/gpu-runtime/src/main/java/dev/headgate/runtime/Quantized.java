package dev.headgate.runtime;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/**
 * Weights that are narrowed as they load. A row is a signed byte for each input, padded to four, then one float that
 * multiplies them all.
 */
public enum Quantized implements WeightFormat {
    INT8;

    private static final int LARGEST = 127;

    public static int valueBytes(int inputs) {
        return Math.ceilDiv(inputs, Float.BYTES) * Float.BYTES;
    }

    @Override
    public long rowBytes(int inputs) {
        return valueBytes(inputs) + (long) Float.BYTES;
    }

    @Override
    public float weight(MemorySegment row, int inputs, int input) {
        return row.get(ValueLayout.JAVA_BYTE, input) * row.get(ValueLayout.JAVA_FLOAT_UNALIGNED, valueBytes(inputs));
    }

    /** Rounds whole rows to the nearest steps of each one's largest weight. {@code to} starts as zeros. */
    public void encode(MemorySegment rows, ElementType type, int inputs, MemorySegment to) {
        float[] values = new float[inputs];
        byte[] steps = new byte[inputs];
        for (long row = 0; row < rows.byteSize() / type.rowBytes(inputs); row++) {
            float scale = read(rows, type, row * inputs, values) / LARGEST;
            for (int i = 0; i < inputs; i++) {
                steps[i] = (byte) (int) Math.rint(values[i] / scale);
            }
            MemorySegment.copy(steps, 0, to, ValueLayout.JAVA_BYTE, row * rowBytes(inputs), inputs);
            to.set(ValueLayout.JAVA_FLOAT_UNALIGNED, row * rowBytes(inputs) + valueBytes(inputs), scale);
        }
    }

    /** Returns the largest magnitude, or NaN if there is one, so that a damaged row stays damaged. */
    private static float read(MemorySegment rows, ElementType type, long first, float[] values) {
        float largest = 0;
        for (int i = 0; i < values.length; i++) {
            values[i] = type.get(rows, first + i);
            largest = Math.max(largest, Math.abs(values[i]));
        }
        return largest;
    }
}
