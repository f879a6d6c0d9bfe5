package dev.headgate.engine;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.cache.Loader;
import dev.headgate.engine.cache.PagedCache;
import dev.headgate.engine.cache.TieredCache;
import dev.headgate.protocol.cache.CacheLayout;
import java.util.List;
import java.util.Optional;

/** Starts waiting sequences: loads their prefixes from the tiers, reserves their pages, and checks those that they reuse. */
final class Admitter {
    /** A second load can take from a deeper tier what was damaged in a nearer one. */
    private static final int MOST_LOADS_PER_ADMISSION = 2;

    /** How many waiting sequences may start their loads while an older one waits for its turn. */
    private static final int MOST_LOADS_AHEAD = 16;

    private final Roster roster;
    private final PagedCache cache;
    private final Loader loader;
    private final CacheLayout layout;
    private final Limits limits;
    private final Totals totals;

    Admitter(Roster roster, TieredCache cache, CacheLayout layout, Limits limits, Totals totals) {
        this.roster = roster;
        this.cache = cache.device();
        this.loader = cache.loader();
        this.layout = layout;
        this.limits = limits;
        this.totals = totals;
    }

    void admit(int budget) {
        long pending = roster.running.stream()
                .filter(sequence -> !sequence.awaitsMask())
                .mapToLong(Sequence::pendingTokens)
                .sum();
        while (!roster.waiting.isEmpty() && roster.running.size() < limits.runningRequests()) {
            Sequence next = roster.waiting.first();
            // A prompt to lend waits for its turn without pages, and may then find its prefix cached.
            boolean early = next.job instanceof Job.Lend && pending >= budget && !next.overtakes() && next.loads == 0;
            if (!begin(next, early)) {
                if (early) {
                    startLoadsBehind(next);
                }
                return;
            }
            roster.running.add(roster.waiting.removeFirst());
            pending += next.pendingTokens();
        }
    }

    private void startLoadsBehind(Sequence first) {
        for (Sequence sequence : roster.waiting.tailSet(first, false).stream()
                .limit(MOST_LOADS_AHEAD)
                .toList()) {
            // One place stays free for the first.
            if (roster.running.size() + 1 < limits.runningRequests() && sequence.loads == 0 && begin(sequence, true)) {
                roster.waiting.remove(sequence);
                roster.running.add(sequence);
            }
        }
    }

    /** @param early whether it is not yet the sequence's turn, which does not hold back a load */
    private boolean begin(Sequence sequence, boolean early) {
        // A page for each running sequence to grow into, or admission would preempt at once.
        int spare = sequence.job instanceof Job.Generate ? roster.running.size() : 0;
        Optional<Loader.Plan> plan = sequence.loads < MOST_LOADS_PER_ADMISSION
                ? loader.plan(sequence.chain, sequence.sources())
                : Optional.empty();
        if (plan.isEmpty()) {
            return !early && reserve(sequence, spare);
        }
        sequence.load = loader.start(plan.get(), spare, () -> loaded(sequence)).orElse(null);
        if (sequence.load == null) {
            return false;
        }
        sequence.phase = Sequence.Phase.LOADING;
        return true;
    }

    private void loaded(Sequence sequence) {
        Loader.Load load = requireNonNull(sequence.load);
        load.loadedTokens().forEach((tier, tokens) -> sequence.loadedTokens.merge(tier, tokens, Integer::sum));
        sequence.loads = load.overdue() ? MOST_LOADS_PER_ADMISSION : sequence.loads + 1;
        roster.requeue(sequence);
    }

    private boolean reserve(Sequence sequence, int sparePages) {
        PagedCache.Match match = cache.match(sequence.chain);
        boolean transfer = needsTransfer(sequence, match);
        PagedCache.Match reuse = transfer ? match : match.resumable();
        sequence.lease = cache.reserve(sequence.chain, reuse, sparePages).orElse(null);
        if (sequence.lease == null) {
            return false;
        }
        sequence.promptEnd = sequence.chain.length();
        sequence.cached = reuse.pages() * layout.pageTokens();
        sequence.computed = sequence.cached;
        sequence.branchPoint = match.pages() * layout.pageTokens();
        if (sequence.lease.isQuickToCheck()) {
            return start(sequence, transfer, sequence.lease.discardDamaged()) || begin(sequence, false);
        }
        sequence.phase = Sequence.Phase.CHECKING;
        sequence.lease.discardDamaged(damaged -> start(sequence, transfer, damaged));
        return true;
    }

    /** False if what it took from the cache was damaged, and it waits again. */
    private boolean start(Sequence sequence, boolean transfer, int damaged) {
        if (damaged > 0) {
            totals.damagedPages.addAndGet(damaged);
            roster.requeue(sequence);
            return false;
        }
        sequence.loads = 0;
        totals.countHit(sequence.cached, sequence.loadedTokens);
        sequence.loadedTokens.clear();
        PagedCache.Lease lease = sequence.lease();
        sequence.pageChecksums = lease.checksums();
        sequence.phase = transfer ? Sequence.Phase.RECEIVING : Sequence.Phase.COMPUTING;
        if (!transfer) {
            sequence.startMask();
        }
        sequence.listener.accept(
                transfer
                        ? new JobEvent.Reserved(sequence.generationSoFar(), lease.slots(), lease.held())
                        : new JobEvent.Prefilled(sequence.progress(List.of()), lease.slots(), List.of()));
        return true;
    }

    private boolean needsTransfer(Sequence sequence, PagedCache.Match match) {
        if (!(sequence.job instanceof Job.Generate generate)) {
            return false;
        }
        int localTokens = generate.localPrefillTokens();
        int uncached = sequence.chain.length() - match.resumablePages() * layout.pageTokens();
        // A preempted sequence that has all but its open page is not worth a KV transfer.
        boolean parked = sequence.preempted && localTokens > 0 && uncached <= layout.pageTokens();
        return uncached > localTokens && !parked;
    }
}
