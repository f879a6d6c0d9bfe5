package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Shard;
import java.lang.foreign.MemorySegment;

/** The logits of the whole vocabulary, from a head of which each rank holds a shard. */
final class Logits {
    final CpuActivations whole;

    private final ProgramBuilder builder;
    private final CpuMatrix head;
    private final Shard rank;
    private final CpuActivations own;
    private final float[] runs;

    Logits(ProgramBuilder builder, CpuMatrix head, int maxRows) {
        this.builder = builder;
        this.head = head;
        this.rank = builder.collectives.rank();
        this.whole = new CpuActivations(maxRows, rank.count() * head.outputs());
        this.own = rank.count() == 1 ? whole : new CpuActivations(maxRows, head.outputs());
        this.runs = new float[rank.count() == 1 ? 0 : rank.count() * maxRows * own.stride];
    }

    void compute(CpuActivations hidden, int rows) {
        builder.product.run(hidden, rows, head, own);
        if (rank.count() == 1) {
            return;
        }
        int run = rows * own.stride;
        System.arraycopy(own.values, 0, runs, rank.index() * run, run);
        builder.collectives.gather(MemorySegment.ofArray(runs).asSlice(0, (long) rank.count() * run * Float.BYTES), 0);
        for (int from = 0; from < rank.count(); from++) {
            for (int row = 0; row < rows; row++) {
                System.arraycopy(
                        runs,
                        from * run + row * own.stride,
                        whole.values,
                        row * whole.stride + from * own.width(),
                        own.width());
            }
        }
    }
}
