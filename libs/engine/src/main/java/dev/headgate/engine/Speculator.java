package dev.headgate.engine;

import dev.headgate.engine.draft.DraftPlanner;
import dev.headgate.engine.draft.Guesser;
import dev.headgate.engine.draft.Speculation;
import dev.headgate.runtime.Span;
import java.util.List;
import java.util.stream.IntStream;

/** Gives the decoding sequences their drafts, between one step and the next. */
final class Speculator {
    private final Speculation speculation;
    private final int vocabulary;
    private final DraftPlanner planner = new DraftPlanner();

    Speculator(Speculation speculation, int vocabulary) {
        this.speculation = speculation;
        this.vocabulary = vocabulary;
    }

    void stepTook(List<Span> decoding, double seconds) {
        planner.record(decoding.size(), decoding.stream().mapToInt(Span::count).sum(), seconds);
    }

    void draft(List<Sequence> decoding) {
        if (speculation.draftTokens() == 0 || decoding.size() >= DraftPlanner.MOST_ROWS) {
            return;
        }
        int[] lengths = planner.lengths(decoding.stream().map(this::offer).toList());
        for (int i = 0; i < lengths.length; i++) {
            Sequence sequence = decoding.get(i);
            if (lengths[i] > 0) {
                sequence.draft = IntStream.of(
                                guesser(sequence).guess(lengths[i], position -> sequence.draw(position, null)))
                        .takeWhile(token -> token < vocabulary)
                        .toArray();
            }
        }
    }

    private DraftPlanner.Offer offer(Sequence sequence) {
        Guesser guesser = guesser(sequence);
        return new DraftPlanner.Offer(
                guesser.chances(Math.min(speculation.draftTokens(), sequence.tokensLeft() - 1)), guesser.secondsEach());
    }

    private Guesser guesser(Sequence sequence) {
        if (sequence.guesser == null) {
            sequence.guesser = speculation.guessers().apply(sequence.chain);
        }
        return sequence.guesser;
    }
}
