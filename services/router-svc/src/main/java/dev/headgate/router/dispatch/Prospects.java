package dev.headgate.router.dispatch;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.Cost;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.ToCache;
import dev.headgate.router.fleet.WorkerLink;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What each worker could reuse of one request's tokens, when the router last looked. */
final class Prospects {
    static final Prospects NONE = new Prospects();

    private final Map<WorkerLink, Reuse> own = new HashMap<>();

    /** The decode worker that holds the most, on which the forecast counts. */
    private @Nullable WorkerLink bestDecode;

    private Prospects() {}

    static Prospects of(Request request, Ledger ledger) {
        var prospects = new Prospects();
        for (WorkerLink worker : ledger.promptWorkers()) {
            prospects.own.put(worker, look(request, worker, ledger));
        }
        for (WorkerLink decode : ledger.decoders()) {
            prospects.own.computeIfAbsent(decode, _ -> look(request, decode, ledger));
        }
        prospects.bestDecode = ledger.decoders().stream()
                .max(Comparator.comparingInt(decode -> prospects.at(decode).tokens()))
                .orElse(null);
        return prospects;
    }

    /** From the worker's own tiers. */
    Reuse at(WorkerLink worker) {
        return own.getOrDefault(worker, Reuse.NONE);
    }

    /** Decode loads what it has before it opens a room, and prefill then reads from it what is worth reading. */
    Reuse through(WorkerLink decode, WorkerLink promptWorker, int knownTokens) {
        if (decode == promptWorker) {
            return at(decode);
        }
        Reuse held = at(decode);
        // It goes to its disk only for prefill's sake.
        double onDemand = held.deepest() == Tier.DISK ? held.loadSeconds() : 0;
        Reuse reuse = at(promptWorker).plus(0, held.loadSeconds() - onDemand, Tier.DEVICE);
        if (held.tokens() <= reuse.tokens()) {
            return reuse;
        }
        CacheLayout layout = layout(promptWorker);
        int lacking = held.tokens() - reuse.tokens();
        long bytes =
                lacking / layout.pageTokens() * layout.blockBytes(Block.Kind.PAGE) + layout.blockBytes(Block.Kind.TAIL);
        double reading = onDemand + bytes * promptWorker.secondsPerByte(Tier.PEER);
        Cost cost = promptWorker.cost();
        double computing =
                cost.prefillSeconds(reuse.tokens(), knownTokens) - cost.prefillSeconds(held.tokens(), knownTokens);
        return reading < computing ? reuse.plus(lacking, reading, Tier.PEER) : reuse;
    }

    /** Before a decode worker is chosen. */
    Reuse expectedAt(WorkerLink promptWorker, int knownTokens) {
        return bestDecode == null || promptWorker.role() == LoadReport.Role.DECODE
                ? at(promptWorker)
                : through(bestDecode, promptWorker, knownTokens);
    }

    Optional<WorkerLink> bestDecode() {
        return Optional.ofNullable(bestDecode);
    }

    /** Has the worker bring what it will need from its disk, while the request waits. */
    void prefetch(Request request, WorkerLink worker) {
        Reuse reuse = at(worker);
        if (reuse.deepest() != Tier.DISK) {
            return;
        }
        TokenChain chain = request.chain(worker);
        int pages = reuse.tokens() / chain.pageTokens();
        worker.cache()
                .prefetch(new ToCache.Prefetch(
                        IntStream.range(0, pages)
                                .mapToObj(page -> chain.key(Block.Kind.PAGE, page))
                                .filter(key -> worker.cache().find(key) == Tier.DISK)
                                .toList(),
                        layout(worker).tail() == null ? null : chain.key(Block.Kind.TAIL, pages - 1)));
    }

    private static Reuse look(Request request, WorkerLink worker, Ledger ledger) {
        TokenChain chain = request.chain(worker);
        Reuse cached = Reuse.best(layout(worker), chain.reusablePages(), new Reuse.Holdings() {
            @Override
            public @Nullable Tier find(Block.Kind kind, int page) {
                return worker.cache().find(chain.key(kind, page));
            }

            @Override
            public double secondsPerByte(Tier tier) {
                return worker.secondsPerByte(tier);
            }

            @Override
            public double computeSeconds(int fromToken) {
                return worker.cost().prefillSeconds(fromToken, chain.length());
            }
        });
        int coming = worker.role() == LoadReport.Role.DECODE
                ? 0
                : ledger.promptsOn(worker).stream()
                        .mapToInt(ahead -> sharedTokens(request, ahead.request, layout(worker)))
                        .max()
                        .orElse(0);
        return coming > cached.tokens() ? new Reuse(coming, 0, Tier.DEVICE) : cached;
    }

    /** What a prompt that is under way will have left in the cache by the time that this one has its turn. */
    private static int sharedTokens(Request request, Request ahead, CacheLayout layout) {
        if (!request.generation.scope().equals(ahead.generation.scope())) {
            return 0;
        }
        int[] ours = request.generation.promptIds();
        int[] theirs = ahead.generation.promptIds();
        int mismatch = Arrays.mismatch(ours, theirs);
        int pages = Math.min(mismatch < 0 ? ours.length : mismatch, ours.length - 1) / layout.pageTokens();
        if (layout.tail() == null) {
            return pages * layout.pageTokens();
        }
        int pagesBeforeTail = (theirs.length - 1) / layout.pageTokens();
        return pages >= pagesBeforeTail ? pagesBeforeTail * layout.pageTokens() : 0;
    }

    private static CacheLayout layout(WorkerLink worker) {
        return worker.capacity().fingerprint().layout();
    }
}
