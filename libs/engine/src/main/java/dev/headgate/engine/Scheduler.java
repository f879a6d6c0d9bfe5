package dev.headgate.engine;

import dev.headgate.engine.cache.PagedCache;
import dev.headgate.engine.cache.TieredCache;
import dev.headgate.engine.grammar.GrammarException;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.message.Failure;
import dev.headgate.runtime.Span;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * Plans steps that close the gap between the tokens that each sequence knows and those that it has computed. Chunked
 * prefill, prefix reuse, decoding and resuming after preemption are all cases of that.
 */
final class Scheduler {
    record Work(Sequence sequence, Span span) {}

    private final Roster roster;
    private final Admitter admitter;
    private final PagedCache cache;
    private final CacheLayout layout;
    private final Limits limits;
    private final Totals totals;

    Scheduler(Roster roster, TieredCache cache, CacheLayout layout, Limits limits, Totals totals) {
        this.roster = roster;
        this.admitter = new Admitter(roster, cache, layout, limits, totals);
        this.cache = cache.device();
        this.layout = layout;
        this.limits = limits;
        this.totals = totals;
    }

    List<Work> plan() {
        List<Sequence> decoding = new ArrayList<>();
        boolean sitsOut = false;
        for (Sequence sequence : List.copyOf(roster.running)) {
            if (sequence.decoding() && sequence.awaitsMask()) {
                sitsOut = true;
            } else if (sequence.decoding() && growOrPreempt(sequence)) {
                decoding.add(sequence);
            }
        }
        int budget = decoding.isEmpty() && !sitsOut ? limits.chunkTokens() : limits.sharedChunkTokens();
        admitter.admit(budget);

        List<Work> step = new ArrayList<>();
        int spareRows = roster.busy() ? 0 : limits.maxStepTokens() - decoding.size();
        for (Sequence sequence : decoding) {
            int guesses = growForDraft(sequence, Math.min(spareRows, sequence.checkableDraft()));
            spareRows -= guesses;
            schedule(step, sequence, 1 + guesses);
        }
        planPrompts(step, budget);
        return step;
    }

    /** How many of the guesses have a page. None takes one that a running sequence may soon need. */
    private int growForDraft(Sequence sequence, int guesses) {
        int granted = 0;
        while (granted < guesses
                && cache.pagesAvailable() > roster.running.size()
                && sequence.lease().growPast(sequence.computed + granted + 1) == PagedCache.Growth.GRANTED) {
            granted++;
        }
        return granted;
    }

    private void schedule(List<Work> step, Sequence sequence, int count) {
        try {
            step.add(new Work(sequence, sequence.span(count)));
        } catch (GrammarException e) {
            roster.fail(sequence, new Failure(Failure.Cause.GRAMMAR_FAILED, String.valueOf(e.getMessage())));
        }
    }

    /** Preempts the youngest until the sequence has a page for its next token, or is itself the youngest. */
    private boolean growOrPreempt(Sequence sequence) {
        while (sequence.phase == Sequence.Phase.COMPUTING) {
            PagedCache.Growth growth = sequence.lease().growPast(sequence.computed);
            if (growth != PagedCache.Growth.EXHAUSTED) {
                return growth == PagedCache.Growth.GRANTED;
            }
            Sequence youngest = roster.running.reversed().stream()
                    .filter(candidate -> candidate.phase == Sequence.Phase.COMPUTING)
                    .findFirst()
                    .orElseThrow();
            // Its pages stay cached, and so reach the host tier before their slots are reused.
            roster.requeue(youngest);
            youngest.preempted = true;
            youngest.listener.accept(new JobEvent.Preempted());
            totals.preemptions.incrementAndGet();
        }
        return false;
    }

    private void planPrompts(List<Work> step, int budget) {
        int left = budget;
        List<Sequence> prompts = roster.running.stream()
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
            int lastResumePoint = sequence.lastResumePoint(layout.pageTokens());
            if (sequence.computed < lastResumePoint) {
                return lastResumePoint;
            }
        }
        return sequence.promptEnd;
    }
}
