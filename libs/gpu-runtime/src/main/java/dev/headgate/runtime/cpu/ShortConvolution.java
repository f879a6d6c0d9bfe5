package dev.headgate.runtime.cpu;

import dev.headgate.runtime.DeltaShape;
import dev.headgate.runtime.Gating;
import dev.headgate.runtime.cpu.simd.AddressSpace;
import dev.headgate.runtime.cpu.simd.Simd;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;

/** One thread's work on what enters a gated delta net: a causal convolution, SiLU, and the norms of queries and keys. */
final class ShortConvolution {
    private final DeltaShape shape;

    /** Those of one key head: its query, its key, and its values. */
    private final int channels;

    /** The latest inputs, a row of channels for each tap, as a ring. */
    private final float[] recent;

    /** The sums, then as many ones, which is what {@link Rows#gate} takes. */
    private final float[] sums;

    private final float[] outputs;
    private final float[] lanes = new float[64];

    ShortConvolution(DeltaShape shape) {
        this.shape = shape;
        this.channels = shape.channels() / shape.keyHeads();
        this.recent = new float[shape.taps() * channels];
        this.sums = new float[2 * channels + Simd.LANES];
        this.outputs = new float[channels + Simd.LANES];
        Arrays.fill(sums, channels, sums.length, 1);
    }

    /** For each key head, a row of its channels' weights for each tap. */
    static float[][] arrange(DeltaShape shape, float[] byChannel) {
        int channels = shape.channels() / shape.keyHeads();
        float[][] byHead = new float[shape.keyHeads()][shape.taps() * channels];
        for (int head = 0; head < byHead.length; head++) {
            for (int run = 0, channel = 0; run < 2 + shape.group(); run++) {
                for (int i = 0; i < length(shape, run); i++, channel++) {
                    for (int tap = 0; tap < shape.taps(); tap++) {
                        byHead[head][tap * channels + channel] =
                                byChannel[(column(shape, head, run) + i) * shape.taps() + tap];
                    }
                }
            }
        }
        return byHead;
    }

    /** Changes one key head's channels in place. {@code history} is the address of the inputs before these rows. */
    void run(CpuActivations rows, int firstRow, int count, int head, float[] weights, long history) {
        int taps = shape.taps();
        MemorySegment.copy(
                AddressSpace.MEMORY, ValueLayout.JAVA_FLOAT_UNALIGNED, history, recent, 0, (taps - 1) * channels);
        for (int token = 0; token < count; token++) {
            int at = (firstRow + token) * rows.stride;
            for (int run = 0, to = (token + taps - 1) % taps * channels;
                    run < 2 + shape.group();
                    to += length(shape, run++)) {
                System.arraycopy(rows.values, at + column(shape, head, run), recent, to, length(shape, run));
            }
            Arrays.fill(sums, 0, channels, 0);
            for (int tap = 0; tap < taps; tap++) {
                Rows.addProducts(recent, (token + tap) % taps * channels, weights, tap * channels, sums, channels);
            }
            Rows.gate(sums, 0, Gating.SILU, outputs, 0, channels, lanes);
            for (int run = 0, from = 0; run < 2 + shape.group(); from += length(shape, run++)) {
                Rows.scale(
                        outputs,
                        from,
                        factor(run, from),
                        rows.values,
                        at + column(shape, head, run),
                        length(shape, run));
            }
        }
        for (int tap = 0; tap < taps - 1; tap++) {
            MemorySegment.copy(
                    recent,
                    (count + tap) % taps * channels,
                    AddressSpace.MEMORY,
                    ValueLayout.JAVA_FLOAT_UNALIGNED,
                    history + (long) tap * channels * Float.BYTES,
                    channels);
        }
    }

    /** Gives a key the length one, and a query that over the root of its size. */
    private float factor(int run, int at) {
        if (run > 1) {
            return 1;
        }
        int size = shape.keySize();
        float inverseRms = Rows.inverseRms(outputs, at, size, DeltaShape.EPSILON / size, lanes);
        return inverseRms / (run == 0 ? size : (float) Math.sqrt(size));
    }

    /** Run 0 is the query, run 1 the key, and the others are values. */
    static int column(DeltaShape shape, int head, int run) {
        return run < 2
                ? (run * shape.keyHeads() + head) * shape.keySize()
                : 2 * shape.keyHeads() * shape.keySize() + shape.valueHead(head, run - 2) * shape.valueSize();
    }

    private static int length(DeltaShape shape, int run) {
        return run < 2 ? shape.keySize() : shape.valueSize();
    }
}
