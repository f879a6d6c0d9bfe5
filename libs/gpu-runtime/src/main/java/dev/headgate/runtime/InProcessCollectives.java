package dev.headgate.runtime;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Collectives in host memory, done when the call returns. A sum adds the ranks in their order, whatever its size. */
public final class InProcessCollectives implements Collectives {
    private static final int BATCH = 1024;

    private final Shard rank;
    private final Meeting meeting;

    /** What each rank has brought to the present exchange. Meetings order the accesses. */
    private final MemorySegment[] brought;

    private final float[] sums = new float[BATCH];
    private final float[] addends = new float[BATCH];

    private InProcessCollectives(Shard rank, Meeting meeting, MemorySegment[] brought) {
        this.rank = rank;
        this.meeting = meeting;
        this.brought = brought;
    }

    public static List<Collectives> connect(int ranks) {
        var meeting = new Meeting(ranks);
        var brought = new MemorySegment[ranks];
        return IntStream.range(0, ranks)
                .<Collectives>mapToObj(index -> new InProcessCollectives(new Shard(index, ranks), meeting, brought))
                .toList();
    }

    @Override
    public Shard rank() {
        return rank;
    }

    @Override
    public void meet() {
        meeting.attend();
    }

    @Override
    public void queueTogether(Runnable queueing) {
        meeting.together(rank, queueing);
    }

    @Override
    public <T> T betweenExchanges(Supplier<T> call) {
        return meeting.between(call);
    }

    /** Ranks take turns at batches, and each writes its batch's sums to all. */
    @Override
    public void sum(MemorySegment values, ElementType type, long stream) {
        bring(values);
        long count = values.byteSize() / type.bytes();
        for (long first = (long) rank.index() * BATCH; first < count; first += (long) rank.count() * BATCH) {
            int size = (int) Math.min(BATCH, count - first);
            load(brought[0], type, first, size, sums);
            for (int other = 1; other < brought.length; other++) {
                load(brought[other], type, first, size, addends);
                for (int i = 0; i < size; i++) {
                    sums[i] += addends[i];
                }
            }
            for (MemorySegment to : brought) {
                store(to, type, first, size);
            }
        }
        meet();
    }

    @Override
    public void gather(MemorySegment runs, long stream) {
        bring(runs);
        long bytes = runs.byteSize() / brought.length;
        for (int other = 0; other < brought.length; other++) {
            if (other != rank.index()) {
                MemorySegment.copy(brought[other], other * bytes, runs, other * bytes, bytes);
            }
        }
        meet();
    }

    private void bring(MemorySegment values) {
        brought[rank.index()] = values;
        meet();
        if (values.byteSize() != brought[0].byteSize()) {
            throw new IllegalStateException("the ranks are out of step");
        }
    }

    private static void load(MemorySegment values, ElementType type, long first, int size, float[] to) {
        if (type == ElementType.FLOAT32) {
            MemorySegment.copy(values, ValueLayout.JAVA_FLOAT, first * Float.BYTES, to, 0, size);
        } else {
            for (int i = 0; i < size; i++) {
                to[i] = type.get(values, first + i);
            }
        }
    }

    private void store(MemorySegment values, ElementType type, long first, int size) {
        if (type == ElementType.FLOAT32) {
            MemorySegment.copy(sums, 0, values, ValueLayout.JAVA_FLOAT, first * Float.BYTES, size);
        } else {
            for (int i = 0; i < size; i++) {
                type.set(values, first + i, sums[i]);
            }
        }
    }

    @Override
    public void abort() {
        meeting.cancel();
    }

    @Override
    public void close() {}
}
