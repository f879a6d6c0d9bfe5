package dev.headgate.engine;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.cache.Loader;
import dev.headgate.engine.cache.PagedCache;
import dev.headgate.engine.cache.TieredCache;
import dev.headgate.engine.grammar.GrammarException;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.Slots;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Token;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.Span;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.NavigableSet;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.TreeSet;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Closes the gap between the tokens that each sequence knows and those that it has computed. Chunked prefill, prefix
 * reuse, decoding and resuming after preemption are all cases of that.
 */
final class Scheduler {
    /** A second load can take from a deeper tier what was damaged in a nearer one. */
    private static final int MOST_LOADS_PER_ADMISSION = 2;

    private static final Comparator<Sequence> OLDEST_FIRST = Comparator.comparingLong(sequence -> sequence.arrival);

    record Work(Sequence sequence, Span span) {}

    private final PagedCache cache;
    private final Loader loader;
    private final CacheLayout layout;
    private final Limits limits;
    private final Totals totals;
    private final NavigableSet<Sequence> waiting = new TreeSet<>(OLDEST_FIRST);
    private final NavigableSet<Sequence> running = new TreeSet<>(OLDEST_FIRST);

    Scheduler(TieredCache cache, CacheLayout layout, Limits limits, Totals totals) {
        this.cache = cache.device();
        this.loader = cache.loader();
        this.layout = layout;
        this.limits = limits;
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

    void add(Sequence sequence) {
        waiting.add(sequence);
    }

    void end(Sequence sequence) {
        waiting.remove(sequence);
        evict(sequence);
        sequence.phase = Sequence.Phase.ENDED;
    }

    /** A KV transfer has filled the sequence's pages, and brought the token that follows them. */
    void filled(Sequence sequence, Token first) {
        if (sequence.phase != Sequence.Phase.RECEIVING) {
            throw new IllegalStateException("pages were filled for a sequence that is " + sequence.phase);
        }
        sequence.phase = Sequence.Phase.COMPUTING;
        sequence.computed = sequence.chain.length();
        sequence.lease().publish(sequence.computed);
        extend(sequence, first);
    }

    List<Work> plan() {
        List<Work> step = new ArrayList<>();
        boolean sitsOut = false;
        for (Sequence sequence : List.copyOf(running)) {
            if (sequence.decoding() && sequence.awaitsMask()) {
                sitsOut = true;
            } else if (sequence.decoding() && growOrPreempt(sequence)) {
                schedule(step, sequence, 1);
            }
        }
        int budget = step.isEmpty() && !sitsOut ? limits.chunkTokens() : limits.sharedChunkTokens();
        admit(budget);
        planPrompts(step, budget);
        return step;
    }

    private void schedule(List<Work> step, Sequence sequence, int count) {
        try {
            step.add(new Work(sequence, sequence.span(count)));
        } catch (GrammarException e) {
            fail(sequence, new Failure(Failure.Cause.GRAMMAR_FAILED, String.valueOf(e.getMessage())));
        }
    }

    /** Preempts the youngest until the sequence has a page for its next token, or is itself the youngest. */
    private boolean growOrPreempt(Sequence sequence) {
        while (sequence.phase == Sequence.Phase.COMPUTING) {
            PagedCache.Growth growth = sequence.lease().growPast(sequence.computed);
            if (growth != PagedCache.Growth.EXHAUSTED) {
                return growth == PagedCache.Growth.GRANTED;
            }
            Sequence youngest = running.reversed().stream()
                    .filter(candidate -> candidate.phase == Sequence.Phase.COMPUTING)
                    .findFirst()
                    .orElseThrow();
            // Its pages stay cached, and so reach the host tier before their slots are reused.
            requeue(youngest);
            youngest.preempted = true;
            youngest.listener.accept(new JobEvent.Preempted());
            totals.preemptions.incrementAndGet();
        }
        return false;
    }

    private void requeue(Sequence sequence) {
        evict(sequence);
        sequence.phase = Sequence.Phase.WAITING;
        waiting.add(sequence);
    }

    private void admit(int budget) {
        long pending = running.stream()
                .filter(sequence -> !sequence.awaitsMask())
                .mapToLong(Sequence::pendingTokens)
                .sum();
        while (!waiting.isEmpty() && running.size() < limits.runningRequests()) {
            Sequence next = waiting.first();
            // A prompt to lend waits for its turn without pages, and may then find its prefix cached.
            boolean early = next.job instanceof Job.Lend && pending >= budget && !next.overtakes() && next.loads == 0;
            if (!begin(next, early)) {
                return;
            }
            running.add(waiting.removeFirst());
            pending += next.pendingTokens();
        }
    }

    /** @param early whether it is not yet the sequence's turn, which does not hold back a load */
    private boolean begin(Sequence sequence, boolean early) {
        // A page for each running sequence to grow into, or admission would preempt at once.
        int spare = sequence.job instanceof Job.Generate ? running.size() : 0;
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
        requeue(sequence);
    }

    private boolean reserve(Sequence sequence, int sparePages) {
        PagedCache.Match match = cache.match(sequence.chain);
        boolean transfer = needsTransfer(sequence, match);
        PagedCache.Match reuse = transfer ? match : match.resumable();
        sequence.lease = cache.reserve(sequence.chain, reuse, sparePages).orElse(null);
        if (sequence.lease == null) {
            return false;
        }
        int damaged = sequence.lease.discardDamaged();
        if (damaged > 0) {
            totals.damagedPages.addAndGet(damaged);
            evict(sequence);
            return begin(sequence, false);
        }
        sequence.loads = 0;
        sequence.promptEnd = sequence.chain.length();
        sequence.cached = reuse.pages() * layout.pageTokens();
        sequence.computed = sequence.cached;
        sequence.branchPoint = match.pages() * layout.pageTokens();
        totals.countHit(sequence.cached, sequence.loadedTokens);
        sequence.loadedTokens.clear();
        Slots slots = sequence.lease.slots();
        sequence.phase = transfer ? Sequence.Phase.RECEIVING : Sequence.Phase.COMPUTING;
        if (!transfer) {
            sequence.startMask();
        }
        sequence.listener.accept(
                transfer
                        ? new JobEvent.Reserved(sequence.generationSoFar(), slots, sequence.lease.held())
                        : new JobEvent.Prefilled(sequence.progress(List.of()), slots, List.of()));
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

    private void planPrompts(List<Work> step, int budget) {
        int left = budget;
        List<Sequence> prompts = running.stream()
                .filter(Sequence::prefilling)
                .sorted(Comparator.comparing(sequence -> !sequence.overtakes()))
                .toList();
        for (Sequence sequence : prompts) {
            int count = Math.min(
                    nextStop(sequence) - sequence.computed,
                    sequence.scoring() ? Span.MAX_SCORED_ROWS : Integer.MAX_VALUE);
            if (sequence.awaitsMask() && sequence.computed + Math.min(count, left) == sequence.promptEnd) {
                continue;
            }
            // Part of a long prompt would only delay the first tokens of those already in the step.
            if (count > left && left < budget) {
                return;
            }
            count = Math.min(count, left);
            schedule(step, sequence, count);
            left -= count;
        }
    }

    /** The prompt's end or, before it, the next place at which its recurrent state is to be saved. */
    private int nextStop(Sequence sequence) {
        if (layout.tail() != null) {
            if (sequence.computed < sequence.branchPoint) {
                return sequence.branchPoint;
            }
            if (sequence.computed < lastResumePoint(sequence)) {
                return lastResumePoint(sequence);
            }
        }
        return sequence.promptEnd;
    }

    private int lastResumePoint(Sequence sequence) {
        return (sequence.promptEnd - 1) / layout.pageTokens() * layout.pageTokens();
    }

    void apply(List<Work> step, List<Sample> samples) {
        List<List<Sample>> ofWork = new ArrayList<>();
        SequencedMap<PagedCache.Lease, Integer> computed = new LinkedHashMap<>();
        int next = 0;
        for (Work work : step) {
            ofWork.add(samples.subList(next, next + work.span().picks().size()));
            next += ofWork.getLast().size();
            if (ofWork.getLast().stream().allMatch(Sample::valid)) {
                computed.put(work.sequence().lease(), work.span().end());
            }
        }
        cache.publish(computed);
        for (int i = 0; i < step.size(); i++) {
            apply(step.get(i).sequence(), step.get(i).span(), ofWork.get(i));
        }
    }

    private void apply(Sequence sequence, Span span, List<Sample> samples) {
        if (!samples.stream().allMatch(Sample::valid)) {
            fail(sequence, new Failure(Failure.Cause.ENGINE_FAILED, "the model's logits are not finite"));
            return;
        }
        boolean prefilling = sequence.prefilling();
        sequence.computed = span.end();
        remember(sequence, prefilling);
        Token token = span.draw() == null ? null : sequence.toToken(samples.getLast());
        List<Token> lent = token != null && sequence.job instanceof Job.Lend ? List.of(token) : List.of();
        if (prefilling) {
            totals.prefilledTokens.addAndGet(span.count());
            sequence.listener.accept(new JobEvent.Prefilled(
                    sequence.progress(scored(span, samples)), sequence.lease().slots(), lent));
        }
        if (!lent.isEmpty()) {
            sequence.phase = Sequence.Phase.LENDING;
        } else if (token != null) {
            totals.generatedTokens.incrementAndGet();
            totals.decodedTokens.addAndGet(prefilling ? 0 : 1);
            sequence.listener.accept(new JobEvent.Emitted(token));
            extend(sequence, token);
        }
    }

    private static List<Token> scored(Span span, List<Sample> samples) {
        return IntStream.range(0, samples.size() - (span.draw() == null ? 0 : 1))
                .mapToObj(row -> new Token(
                        span.from() + row + 1,
                        samples.get(row).token(),
                        new Token.Logprobs(
                                samples.get(row).logprob(),
                                samples.get(row).topIds(),
                                samples.get(row).topLogprobs())))
                .toList();
    }

    private void remember(Sequence sequence, boolean prefilling) {
        int computed = sequence.computed;

        if (layout.tail() != null && computed % layout.pageTokens() == 0) {
            boolean planned = prefilling && (computed == sequence.branchPoint || computed >= lastResumePoint(sequence));
            sequence.lease().saveTail(computed, !planned);
        }
    }

    private void extend(Sequence sequence, Token token) {
        FinishReason reason = sequence.job.generation().finishAt(token);
        if (reason == null) {
            sequence.chain.append(token.id());
            sequence.startMask();
        } else {
            end(sequence);
            sequence.listener.accept(new JobEvent.Finished(reason));
        }
    }

    private void fail(Sequence sequence, Failure failure) {
        // A lender's pages may still be read, but the transfer session will never be confirmed.
        end(sequence);
        sequence.listener.accept(new JobEvent.Failed(failure));
    }

    private void evict(Sequence sequence) {
        running.remove(sequence);
        sequence.giveUpMask();
        if (sequence.lease != null) {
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
