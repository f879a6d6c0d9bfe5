package dev.headgate.router.placement;

import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.Generation;
import dev.headgate.router.workers.Worker;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** How much of one job's tokens each worker has cached, as of the last {@link #refresh}. */
public final class PrefixMatches {
    private final Job job;
    private final Map<Worker, Reuse> own = new HashMap<>();
    private Reuse expected = Reuse.NONE;
    private int mostTokens;
    private int branchTokens;

    /** The decode worker that holds the most, on which the forecast counts. */
    private @Nullable Worker bestDecode;

    public PrefixMatches(Job job) {
        this.job = job;
    }

    public void refresh(Ledger ledger) {
        own.clear();
        expected = Reuse.NONE;
        List<Worker> promptWorkers = ledger.promptWorkers();
        promptWorkers.forEach(worker -> own.put(worker, look(worker, ledger)));
        ledger.decoders().forEach(decode -> own.computeIfAbsent(decode, _ -> look(decode, ledger)));
        bestDecode = ledger.decoders().stream()
                .max(Comparator.comparingInt(decode -> at(decode).tokens()))
                .orElse(null);
        mostTokens = promptWorkers.stream()
                .mapToInt(worker -> expectedAt(worker).tokens())
                .max()
                .orElse(0);
    }

    /** Until the next refresh, counts on what an earlier choice of the same request will leave in the cache. */
    public void expectAfter(Job earlier, Ledger ledger) {
        ledger.decoders().stream().findFirst().ifPresent(decode -> {
            CacheLayout layout = decode.capacity().fingerprint().layout();
            branchTokens = sharedPages(earlier.generation(), layout.pageTokens()) * layout.pageTokens();
            // Recurrent state is also saved where the earlier prompt parted from the one before it.
            int saved = earlier.matches().branchTokens <= branchTokens ? earlier.matches().branchTokens : 0;
            expected = new Reuse(Math.max(saved, sharedTokens(earlier.generation(), layout)), 0, Tier.DEVICE);
            mostTokens = Math.max(mostTokens, expected.tokens());
        });
    }

    /** What is left to compute on the worker that has the most. */
    public int uncachedTokens() {
        return job.knownTokens() - mostTokens;
    }

    /** Before a decode worker is chosen. */
    public Reuse expectedAt(Worker promptWorker) {
        return bestDecode == null || promptWorker.decodes() ? at(promptWorker) : through(bestDecode, promptWorker);
    }

    public Optional<Worker> bestDecode() {
        return Optional.ofNullable(bestDecode);
    }

    /** From the worker's own tiers. */
    Reuse at(Worker worker) {
        Reuse held = own.getOrDefault(worker, Reuse.NONE);
        return held.tokens() < expected.tokens() ? expected : held;
    }

    /** Decode loads what it has before it turns to prefill, which then reads from it what is worth reading. */
    Reuse through(Worker decode, Worker prefill) {
        Reuse held = at(decode);
        // It goes to its disk only for prefill's sake.
        double onDemand = held.deepest() == Tier.DISK ? held.loadSeconds() : 0;
        Reuse reuse = at(prefill).plus(0, held.loadSeconds() - onDemand, Tier.DEVICE);
        int lacking = held.tokens() - reuse.tokens();
        if (lacking <= 0) {
            return reuse;
        }
        double reading = onDemand + prefill.secondsToFetch(lacking);
        double computing = job.computeSeconds(prefill, reuse) - job.computeSeconds(prefill, held);
        return reading < computing ? reuse.plus(lacking, reading, Tier.PEER) : reuse;
    }

    /** Has the worker bring what it will need from its disk, while the job waits. */
    void prefetch(Worker worker) {
        if (at(worker).deepest() == Tier.DISK) {
            worker.prefetch(job.chain(worker.capacity().pageTokens()), at(worker));
        }
    }

    private Reuse look(Worker worker, Ledger ledger) {
        Reuse cached = worker.cachedPrefix(job.chain(worker.capacity().pageTokens()));
        int coming = worker.decodes()
                ? 0
                : ledger.promptsOn(worker).stream()
                        .mapToInt(ahead -> sharedTokens(
                                ahead.job().generation(),
                                worker.capacity().fingerprint().layout()))
                        .max()
                        .orElse(0);
        return coming > cached.tokens() ? new Reuse(coming, 0, Tier.DEVICE) : cached;
    }

    /** What a prompt that is under way will have left in the cache by the time that this one has its turn. */
    private int sharedTokens(Generation ahead, CacheLayout layout) {
        int pages = sharedPages(ahead, layout.pageTokens());
        if (layout.tail() == null) {
            return pages * layout.pageTokens();
        }
        // A model with recurrent state resumes only where that was saved: at the other prompt's last whole page.
        int savedAtPage = (ahead.promptIds().length - 1) / layout.pageTokens();
        return pages >= savedAtPage ? savedAtPage * layout.pageTokens() : 0;
    }

    private int sharedPages(Generation other, int pageTokens) {
        if (!job.generation().scope().equals(other.scope())) {
            return 0;
        }
        int[] ours = job.generation().promptIds();
        int mismatch = Arrays.mismatch(ours, other.promptIds());
        return Math.min(mismatch < 0 ? ours.length : mismatch, ours.length - 1) / pageTokens;
    }
}
