package dev.headgate.runtime;

import java.lang.foreign.MemorySegment;
import java.util.function.Supplier;

/**
 * One rank's end of the exchanges between a worker's ranks. All ranks make the same calls in the same order, each on a
 * thread of its own. A GPU only queues the work on {@code stream}, and its segments hold device addresses.
 */
public interface Collectives extends AutoCloseable {
    /** The end of a worker that has one rank. */
    static Collectives alone() {
        return InProcessCollectives.connect(1).getFirst();
    }

    Shard rank();

    /** Waits on the host until every rank has come this far. */
    void meet();

    /**
     * Queues collectives on a GPU. Many calls to the driver wait for queued work, so none may run while only some ranks have
     * queued theirs.
     */
    default void queueTogether(Runnable queueing) {
        meet();
        queueing.run();
        meet();
    }

    /** Makes such a call from another thread, at a time when no rank is in {@link #queueTogether}. */
    default <T> T betweenExchanges(Supplier<T> call) {
        return call.get();
    }

    /** Replaces the values with their sum over the ranks, the same bits on each. */
    void sum(MemorySegment values, ElementType type, long stream);

    /** {@code runs} has an equal run for each rank, of which this rank has filled its own. Fills the others. */
    void gather(MemorySegment runs, long stream);

    /** Fails this end's waits, now and later. Any thread may call it, and it may block. */
    void abort();

    @Override
    void close();
}
