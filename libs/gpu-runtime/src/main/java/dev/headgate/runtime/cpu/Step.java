package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Draw;
import dev.headgate.runtime.PoolBounds;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.Span;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** One launch's spans, indexed by row for the kernels. */
final class Step {
    final List<Span> spans;
    final int rows;
    final List<Sample> samples = new ArrayList<>();

    /** Set by a kernel after which none need run. */
    boolean finished;

    private final int[] firstRows;
    private final int[] spanOfRow;

    /** Every layer asks for the same ones. */
    private final Map<Integer, int[]> runsByLength = new HashMap<>();

    /** Checks all that kernels use as an address. */
    Step(List<Span> spans, int maxRows, PoolBounds bounds) {
        this.spans = spans;
        this.firstRows = new int[spans.size()];
        int total = 0;

        for (int i = 0; i < spans.size(); i++) {
            Span span = spans.get(i);
            check(span, bounds);
            firstRows[i] = total;
            total += span.count();
        }
        if (total > maxRows) {
            throw new IllegalArgumentException(total + " tokens in a step compiled for " + maxRows);
        }
        this.rows = total;
        this.spanOfRow = new int[total];

        for (int i = 0; i < spans.size(); i++) {
            Arrays.fill(spanOfRow, firstRows[i], endRow(i), i);
        }
    }

    private static void check(Span span, PoolBounds bounds) {
        if (span.count() < 1) {
            throw new IllegalArgumentException("a span is empty");
        }
        Objects.checkFromIndexSize(span.from(), span.count(), span.tokens().length);
        bounds.check(span);
    }

    /** The first row of each run of up to {@code tokens} rows of a span, the last first since they see the most keys. */
    int[] runs(int tokens) {
        return runsByLength.computeIfAbsent(tokens, this::cut);
    }

    private int[] cut(int tokens) {
        int count = 0;
        for (Span span : spans) {
            count += Math.ceilDiv(span.count(), tokens);
        }
        int[] runs = new int[count];
        for (int i = 0; i < spans.size(); i++) {
            for (int row = firstRows[i]; row < endRow(i); row += tokens) {
                runs[--count] = row;
            }
        }
        return runs;
    }

    /** @param row counted from the step's first */
    record Pick(int row, Draw draw) {}

    List<Pick> picks() {
        List<Pick> picks = new ArrayList<>();
        for (int i = 0; i < spans.size(); i++) {
            for (Span.Pick pick : spans.get(i).picks()) {
                picks.add(new Pick(firstRows[i] + pick.row(), pick.draw()));
            }
        }
        return picks;
    }

    /** How many rows of its span there are from this one on. */
    int rowsLeft(int row) {
        return endRow(spanOfRow[row]) - row;
    }

    int token(int row) {
        return span(row).tokens()[position(row)];
    }

    /** That of its span. */
    int firstRow(int row) {
        return firstRows[spanOfRow[row]];
    }

    int endRow(int span) {
        return firstRows[span] + spans.get(span).count();
    }

    Span span(int row) {
        return spans.get(spanOfRow[row]);
    }

    int position(int row) {
        return span(row).from() + row - firstRows[spanOfRow[row]];
    }
}
