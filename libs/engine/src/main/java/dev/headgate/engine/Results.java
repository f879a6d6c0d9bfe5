package dev.headgate.engine;

import dev.headgate.engine.cache.PagedCache;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Token;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.Span;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Applies to the sequences what a step or a KV transfer has brought them. */
final class Results {
    /** Output pages are sealed in one of so many steps, since a GPU's host waits for each sealing. */
    private static final int STEPS_PER_SEALING = 16;

    private static final Failure NOT_FINITE =
            new Failure(Failure.Cause.ENGINE_FAILED, "the model's logits are not finite");

    private final Roster roster;
    private final PagedCache cache;
    private final CacheLayout layout;
    private final Totals totals;

    Results(Roster roster, PagedCache cache, CacheLayout layout, Totals totals) {
        this.roster = roster;
        this.cache = cache;
        this.layout = layout;
        this.totals = totals;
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

    /** Returns the sequences that have a new token and go on. Each then needs {@link Sequence#startMask}. */
    List<Sequence> apply(List<Scheduler.Work> step, List<Sample> samples) {
        List<List<Sample>> ofWork = new ArrayList<>();
        SequencedMap<PagedCache.Lease, Integer> computed = new LinkedHashMap<>();
        boolean sealsOutput = totals.steps() % STEPS_PER_SEALING == 0;
        int next = 0;
        for (Scheduler.Work work : step) {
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
            roster.fail(sequence, NOT_FINITE);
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
                roster.fail(sequence, NOT_FINITE);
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
            boolean planned = prefilling
                    && (computed == sequence.branchPoint || computed >= sequence.lastResumePoint(layout.pageTokens()));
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
            roster.end(sequence);
            sequence.listener.accept(new JobEvent.Finished(reason));
        }
        return reason == null;
    }
}
