package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;
import static dev.headgate.runtime.cpu.simd.Simd.ORDER;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.cpu.simd.Panels;
import dev.headgate.runtime.cpu.simd.Simd;
import java.lang.foreign.ValueLayout;
import jdk.incubator.vector.FloatVector;

/**
 * One thread's attention of one token over entries that lie anywhere. Each is read once for 32 heads: the queries are a
 * panel with a column for each head, and a block of entries becomes both the rows that meet it and the panels of values.
 */
final class GatheredAttention {
    static final int TASK_HEADS = Panels.COLUMNS;

    private static final int BLOCK = 64;
    private static final long LINE = Panels.lineBytes(ElementType.FLOAT32);

    private final EntryCodec entries;
    private final int headSize;
    private final int paddedSize;
    private final float scale;
    private final long queries;
    private final long values;
    private final float[] keys;
    private final float[] byEntry = new float[BLOCK * TASK_HEADS];
    private final float[] byHead = new float[TASK_HEADS * Panels.IN_STRIDE];
    private final RunningSoftmax softmax;

    private int heads;
    private int gathered;

    GatheredAttention(SparseShape shape, NativeMemory memory) {
        this.entries = new EntryCodec(shape, memory);
        this.headSize = shape.headSize();
        this.paddedSize = SparseShape.padded(headSize);
        this.scale = (float) (Rows.LOG2_E / Math.sqrt(headSize));
        this.queries = memory.allocate(headSize * LINE).fill((byte) 0).address();
        this.values = memory.allocate((long) paddedSize * BLOCK * Float.BYTES).address();
        this.keys = new float[Math.ceilDiv(paddedSize, Panels.MAX_DEPTH) * BLOCK * Panels.IN_STRIDE];
        this.softmax = new RunningSoftmax(TASK_HEADS, paddedSize);
    }

    /** {@code at} is where the token's first head starts. */
    void begin(float[] allQueries, int at, float[] sinks, int firstHead) {
        heads = Math.min(TASK_HEADS, sinks.length - firstHead);
        gathered = 0;
        softmax.clear(heads);
        for (int head = 0; head < heads; head++) {
            softmax.sink(head, sinks[firstHead + head] * Rows.LOG2_E);
            int from = at + (firstHead + head) * headSize;
            long column = queries + head * 4L;
            for (int channel = 0; channel < headSize; channel++) {
                MEMORY.set(
                        ValueLayout.JAVA_FLOAT_UNALIGNED, column + channel * LINE, allQueries[from + channel] * scale);
            }
        }
    }

    void add(long entry) {
        place(entries.load(entry));
        if (++gathered == BLOCK) {
            consume();
        }
    }

    /** {@code at} is where the first head of this task starts. */
    void finish(float[] out, int at) {
        if (gathered > 0) {
            consume();
        }
        for (int head = 0; head < heads; head++) {
            softmax.finish(head, out, at + head * headSize, headSize);
        }
    }

    private void place(long floats) {
        for (int channel = 0; channel < paddedSize; channel += LANES) {
            FloatVector run = FloatVector.fromMemorySegment(FLOATS, MEMORY, floats + channel * 4L, ORDER);
            run.intoArray(keys, keyAt(gathered, channel));
            run.intoMemorySegment(MEMORY, valuePanel(channel) + gathered * LINE + channel % Panels.COLUMNS * 4L, ORDER);
        }
    }

    private void consume() {
        for (int channel = 0; channel < headSize; channel += Panels.MAX_DEPTH) {
            int depth = Math.min(Panels.MAX_DEPTH, headSize - channel);
            for (int entry = 0; entry < gathered; entry += Panels.TILE_ROWS) {
                Panels.tile(
                        ElementType.FLOAT32,
                        keys,
                        keyAt(entry, channel),
                        queries + channel * LINE,
                        depth,
                        byEntry,
                        entry * TASK_HEADS,
                        TASK_HEADS,
                        channel > 0);
            }
        }
        for (int head = 0; head < heads; head++) {
            int at = head * Panels.IN_STRIDE;
            for (int entry = 0; entry < gathered; entry++) {
                byHead[at + entry] = byEntry[entry * TASK_HEADS + head];
            }
            softmax.weigh(head, byHead, at, gathered, Simd.roundUp(gathered, LANES));
        }
        for (int channel = 0; channel < paddedSize; channel += Panels.COLUMNS) {
            for (int head = 0; head < heads; head += Panels.TILE_ROWS) {
                Panels.tile(
                        ElementType.FLOAT32,
                        byHead,
                        head * Panels.IN_STRIDE,
                        valuePanel(channel),
                        gathered,
                        softmax.outputs,
                        head * paddedSize + channel,
                        paddedSize,
                        true);
            }
        }
        gathered = 0;
    }

    private static int keyAt(int entry, int channel) {
        return (channel / Panels.MAX_DEPTH * BLOCK + entry) * Panels.IN_STRIDE + channel % Panels.MAX_DEPTH;
    }

    private long valuePanel(int channel) {
        return values + channel / Panels.COLUMNS * (BLOCK * LINE);
    }
}
