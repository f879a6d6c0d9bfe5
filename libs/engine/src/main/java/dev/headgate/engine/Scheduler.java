package dev.headgate.engine;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.cache.Loader;
import dev.headgate.engine.cache.PagedCache;
import dev.headgate.engine.cache.TieredCache;
import dev.headgate.engine.grammar.GrammarException;
import dev.headgate.protocol.cache.CacheLayout;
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
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Closes the gap between the tokens that each sequence knows and those that it has computed. Chunked prefill, prefix
 * reuse, decoding and resuming after preemption are all cases of that.
 */
final class Scheduler {
    /** A second load can take from a deeper tier what was damaged in a nearer one. */
    private static final int MOST_LOADS_PER_ADMISSION = 2;

    /** How many waiting sequences may start their loads while an older one waits for its turn. */
    private static final int MOST_LOADS_AHEAD = 16;

    /** Output pages are sealed in one of so many steps, since a GPU's host waits for each sealing. */
    private static final int STEPS_PER_SEALING = 16;

    private static final Comparator<Sequence> OLDEST_FIRST = Comparator.comparingLong(sequence -> sequence.arrival);

    private static final Failure NOT_FINITE =
            new Failure(Failure.Cause.ENGINE_FAILED, "the model's logits are not finite");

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
    void filled(Sequence sequence, Token first, @Nullable IntUnaryOperator sealOfPage) {
        if (sequence.phase != Sequence.Phase.RECEIVING) {
            throw new IllegalStateException("pages were filled for a sequence that is " + sequence.phase);
        }
        sequence.phase = Sequence.Phase.COMPUTING;
        sequence.computed = sequence.chain.length();
        if (sealOfPage == null) {
            sequence.lease().publish(sequence.computed);
        } else {
            sequence.lease().publish(sequence.computed, sealOfPage);
        }
        if (extend(sequence, first)) {
            sequence.startMask();
        }
    }

    List<Work> plan() {
        List<Sequence> decoding = new ArrayList<>();
        boolean sitsOut = false;
        for (Sequence sequence : List.copyOf(running)) {
            if (sequence.decoding() && sequence.awaitsMask()) {
                sitsOut = true;
            } else if (sequence.decoding() && growOrPreempt(sequence)) {
                decoding.add(sequence);
            }
        }
        int budget = decoding.isEmpty() && !sitsOut ? limits.chunkTokens() : limits.sharedChunkTokens();
        admit(budget);

        List<Work> step = new ArrayList<>();
        int spareRows = busy() ? 0 : limits.maxStepTokens() - decoding.size();
        for (Sequence sequence : decoding) {
            int guesses = growForDraft(sequence, Math.min(spareRows, sequence.checkableDraft()));
            spareRows -= guesses;
            schedule(step, sequence, 1 + guesses);
        }
        planPrompts(step, budget);
        return step;
    }

    /** Whether other work could use the rows or the pages that a draft would take. */
    boolean busy() {
        return !waiting.isEmpty() || running.stream().anyMatch(Sequence::prefilling);
    }

    /** How many of the guesses have a page. None takes one that a running sequence may soon need. */
    private int growForDraft(Sequence sequence, int guesses) {
        int granted = 0;
        while (granted < guesses
                && cache.pagesAvailable() > running.size()
                && sequence.lease().growPast(sequence.computed + granted + 1) == PagedCache.Growth.GRANTED) {
            granted++;
        }
        return granted;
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
                if (early) {
                    startLoadsBehind(next);
                }
                return;
            }
            running.add(waiting.removeFirst());
            pending += next.pendingTokens();
        }
    }

    private void startLoadsBehind(Sequence first) {
        for (Sequence sequence :
                waiting.tailSet(first, false).stream().limit(MOST_LOADS_AHEAD).toList()) {
            // One place stays free for the first.
            if (running.size() + 1 < limits.runningRequests() && sequence.loads == 0 && begin(sequence, true)) {
                waiting.remove(sequence);
                running.add(sequence);
            }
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
            requeue(sequence);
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

    private void planPrompts(List<Work> step, int budget) {
        int left = budget;
        List<Sequence> prompts = running.stream()
                // A check takes far less than the chunk that would otherwise jump ahead of it.
                .takeWhile(sequence -> sequence.phase != Sequence.Phase.CHECKING)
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

    /** Returns the sequences that have a new token and go on. Each then needs {@link Sequence#startMask}. */
    List<Sequence> apply(List<Work> step, List<Sample> samples) {
        List<List<Sample>> ofWork = new ArrayList<>();
        SequencedMap<PagedCache.Lease, Integer> computed = new LinkedHashMap<>();
        boolean sealsOutput = totals.steps() % STEPS_PER_SEALING == 0;
        int next = 0;
        for (Work work : step) {
            ofWork.add(samples.subList(next, next + work.span().picks().size()));
            next += ofWork.getLast().size();
            Sequence sequence = work.sequence();
            if ((sequence.prefilling() || sealsOutput)
                    && ofWork.getLast().stream().allMatch(Sample::valid)) {
                computed.put(
                        sequence.lease(), sequence.prefilling() ? work.span().end() : sequence.computed);
            }
        }
        cache.publish(computed);
        List<Sequence> extended = new ArrayList<>();
        for (int i = 0; i < step.size(); i++) {
            Sequence sequence = step.get(i).sequence();
            if (sequence.prefilling()
                    ? applyChunk(sequence, step.get(i).span(), ofWork.get(i))
                    : applyOutput(sequence, ofWork.get(i))) {
                extended.add(sequence);
            }
        }
        return extended;
    }

    private boolean applyChunk(Sequence sequence, Span span, List<Sample> samples) {
        if (!samples.stream().allMatch(Sample::valid)) {
            fail(sequence, NOT_FINITE);
            return false;
        }
        sequence.computed = span.end();
        remember(sequence, true);
        Token token = span.draw() == null ? null : sequence.toToken(samples.getLast());
        List<Token> lent = token != null && sequence.job instanceof Job.Lend ? List.of(token) : List.of();
        totals.prefilledTokens.addAndGet(span.count());
        sequence.listener.accept(new JobEvent.Prefilled(
                sequence.progress(scored(span, samples)), sequence.lease().slots(), lent));
        if (!lent.isEmpty()) {
            sequence.phase = Sequence.Phase.LENDING;
            return false;
        }
        return token != null && emit(sequence, token);
    }

    /** Each sample counts only if the guesses before it were the tokens drawn. The KV of the others is written over later. */
    private boolean applyOutput(Sequence sequence, List<Sample> samples) {
        int[] draft = sequence.draft;
        totals.draftedTokens.addAndGet(samples.size() - 1);
        for (int row = 0; ; row++) {
            Sample sample = samples.get(row);
            if (!sample.valid()) {
                fail(sequence, NOT_FINITE);
                return false;
            }
            sequence.computed++;
            remember(sequence, false);
            totals.decodedTokens.incrementAndGet();
            boolean goesOn = emit(sequence, sequence.toToken(sample));
            if (!goesOn || row == samples.size() - 1 || sample.token() != draft[row]) {
                return goesOn;
            }
            totals.acceptedTokens.incrementAndGet();
        }
    }

    private boolean emit(Sequence sequence, Token token) {
        totals.generatedTokens.incrementAndGet();
        sequence.listener.accept(new JobEvent.Emitted(token));
        return extend(sequence, token);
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

    /** False if the output ends with this token. */
    private boolean extend(Sequence sequence, Token token) {
        FinishReason reason = sequence.job.generation().finishAt(token);
        if (reason == null) {
            sequence.chain.append(token.id());
            sequence.dropMaskAndDraft();
        } else {
            end(sequence);
            sequence.listener.accept(new JobEvent.Finished(reason));
        }
        return reason == null;
    }

    private void fail(Sequence sequence, Failure failure) {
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
