package dev.headgate.runtime;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One sequence's share of a step: compute the tokens at positions {@code from} to {@code from + count}.
 *
 * @param tokens the sequence from its start; may be longer than it
 * @param pages the pool slot of each of its pages
 * @param tail the pool slot of its recurrent state, if the model has one
 * @param draw how to sample after the last token, or null if the span ends inside a prompt
 * @param scoring unless negative, each known token that follows a row is reported too, with this many alternatives
 * @param checks how to sample after each row but the last, if the tokens after the first are only guesses
 */
public record Span(
        int[] tokens,
        int from,
        int count,
        int[] pages,
        int tail,
        @Nullable Draw draw,
        int scoring,
        List<Draw> checks) {
    /** What one pass of a GPU can report. */
    public static final int MAX_SCORED_ROWS = 128;

    /** The most guessed tokens in a span. */
    public static final int MAX_CHECKS = 15;

    /** @param row counted from the span's first */
    public record Pick(int row, Draw draw) {}

    public Span(int[] tokens, int from, int count, int[] pages, int tail, @Nullable Draw draw) {
        this(tokens, from, count, pages, tail, draw, -1);
    }

    public Span(int[] tokens, int from, int count, int[] pages, int tail, @Nullable Draw draw, int scoring) {
        this(tokens, from, count, pages, tail, draw, scoring, List.of());
    }

    /** The rows that give a sample, in order. */
    public List<Pick> picks() {
        if (!checks.isEmpty()) {
            return IntStream.range(0, count)
                    .mapToObj(row -> new Pick(row, row < checks.size() ? checks.get(row) : requireNonNull(draw)))
                    .toList();
        }
        if (scoring < 0) {
            return draw == null ? List.of() : List.of(new Pick(count - 1, draw));
        }
        return IntStream.range(0, count)
                .mapToObj(row -> new Pick(
                        row, row == count - 1 && draw != null ? draw : Draw.scoring(tokens[from + row + 1], scoring)))
                .toList();
    }

    public int end() {
        return from + count;
    }
}
