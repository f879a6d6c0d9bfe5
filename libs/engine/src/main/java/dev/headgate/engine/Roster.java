package dev.headgate.engine;

import dev.headgate.engine.cache.PagedCache;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.LoadReport;
import java.util.Comparator;
import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.stream.Stream;

/** The engine's sequences, oldest first. One that stops running gives back all that it holds. */
final class Roster {
    private static final Comparator<Sequence> OLDEST_FIRST = Comparator.comparingLong(sequence -> sequence.arrival);

    final NavigableSet<Sequence> waiting = new TreeSet<>(OLDEST_FIRST);
    final NavigableSet<Sequence> running = new TreeSet<>(OLDEST_FIRST);

    private final PagedCache cache;
    private final Totals totals;

    Roster(PagedCache cache, Totals totals) {
        this.cache = cache;
        this.totals = totals;
    }

    LoadReport.Load load() {
        if (running.isEmpty() && (cache.pagesInUse() > 0 || cache.tailsInUse() > 0)) {
            throw new IllegalStateException(
                    cache.pagesInUse() + " pages and " + cache.tailsInUse() + " recurrent states have no owner");
        }
        return new LoadReport.Load(running.size(), waiting.size(), cache.pagesInUse());
    }

    /** Those of sequences without pages count whole, since what is cached of them is not yet known. */
    long pendingTokens() {
        return Stream.concat(running.stream(), waiting.stream())
                .mapToLong(sequence -> sequence.lease == null ? sequence.chain.length() : sequence.pendingTokens())
                .sum();
    }

    /** Whether other work could use the rows or the pages that a draft would take. */
    boolean busy() {
        return !waiting.isEmpty() || running.stream().anyMatch(Sequence::prefilling);
    }

    void add(Sequence sequence) {
        waiting.add(sequence);
    }

    void requeue(Sequence sequence) {
        evict(sequence);
        sequence.phase = Sequence.Phase.WAITING;
        waiting.add(sequence);
    }

    void end(Sequence sequence) {
        waiting.remove(sequence);
        evict(sequence);
        sequence.phase = Sequence.Phase.ENDED;
    }

    void fail(Sequence sequence, Failure failure) {
        // A lender's pages may still be read, but the transfer session will never be confirmed.
        // Ended first, so that the pages which it has not yet sealed stay out of the cache.
        sequence.phase = Sequence.Phase.ENDED;
        end(sequence);
        sequence.listener.accept(new JobEvent.Failed(failure));
    }

    private void evict(Sequence sequence) {
        running.remove(sequence);
        sequence.dropMaskAndDraft();
        if (sequence.guesser != null) {
            sequence.guesser.close();
            sequence.guesser = null;
        }
        if (sequence.lease != null) {
            if (sequence.decoding()) {
                sequence.lease.publish(sequence.computed);
            }
            sequence.lease.close();
            sequence.lease = null;
        }
        if (sequence.load != null) {
            sequence.load.close();
            totals.damagedPages.addAndGet(sequence.load.damaged());
            sequence.load = null;
        }
    }
}
