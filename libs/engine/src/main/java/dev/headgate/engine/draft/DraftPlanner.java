package dev.headgate.engine.draft;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * Chooses the draft lengths that promise the most tokens a second. A step of {@code n} rows is taken to cost
 * {@code 1 + rowCost * (n - 1)} steps of one row. The row's cost is measured between consecutive steps of different sizes,
 * which cancels the context's length and the host's drift.
 */
public final class DraftPlanner {
    /** No step gets a draft beyond this many rows, by which a row costs all that it can bring. */
    public static final int MOST_ROWS = 32;

    private static final double USUAL_ROW_COST = 0.25;
    private static final double LEARNING_RATE = 0.15;

    /** For each step that teaches nothing, so that an estimate which is too high to draft by is tested again. */
    private static final double FORGETTING_RATE = 0.002;

    /** A gain below this is within the error of the estimates. */
    private static final double LEAST_GAIN = 1.03;

    /** @param chances as {@link Guesser#chances} gives them */
    public record Offer(double[] chances, double secondsEach) {}

    private record Row(int offer, double chance, double cost) {}

    private record Timed(int streams, int rows, double seconds) {}

    private double rowCost = USUAL_ROW_COST;
    private Timed last = new Timed(0, 0, 0);

    /** For steps that hold no prompt. */
    public void record(int streams, int rows, double seconds) {
        var step = new Timed(streams, rows, seconds);
        if (streams == last.streams() && rows != last.rows() && Math.min(seconds, last.seconds()) > 0) {
            Timed small = rows < last.rows() ? step : last;
            Timed large = rows < last.rows() ? last : step;
            double ratio = large.seconds() / small.seconds();
            double divisor = (large.rows() - 1) - ratio * (small.rows() - 1);
            double measured = divisor <= 0 ? 1 : Math.clamp((ratio - 1) / divisor, 0, 1);
            rowCost += LEARNING_RATE * (large.rows() - small.rows()) / large.rows() * (measured - rowCost);
        } else if (rows == streams) {
            rowCost += FORGETTING_RATE * (USUAL_ROW_COST - rowCost);
        }
        last = step;
    }

    /** How many tokens each of the decoding sequences is to guess. */
    public int[] lengths(List<Offer> offers) {
        double oneRowSeconds = last.seconds() / cost(last.rows());
        List<Row> rows = new ArrayList<>();
        for (int i = 0; i < offers.size(); i++) {
            double cost = rowCost + (oneRowSeconds > 0 ? offers.get(i).secondsEach() / oneRowSeconds : 0);
            double reached = 1;
            for (double chance : offers.get(i).chances()) {
                reached *= chance;
                rows.add(new Row(i, reached, cost));
            }
        }
        rows.sort(Comparator.comparingDouble(Row::chance).reversed());

        double tokens = offers.size();
        double time = cost(offers.size());
        double bestRate = LEAST_GAIN * tokens / time;
        int best = 0;
        for (int taken = 0; taken < Math.min(rows.size(), MOST_ROWS - offers.size()); taken++) {
            tokens += rows.get(taken).chance();
            time += rows.get(taken).cost();
            if (tokens / time > bestRate) {
                bestRate = tokens / time;
                best = taken + 1;
            }
        }
        int[] lengths = new int[offers.size()];
        rows.subList(0, best).forEach(row -> lengths[row.offer()]++);
        return lengths;
    }

    private double cost(int rows) {
        return 1 + rowCost * (rows - 1);
    }
}
