package dev.headgate.engine.pace;

import dev.headgate.protocol.message.Cost;
import java.util.Arrays;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * Fits a step's time to its tokens and attended pairs, by least squares that forget:
 * {@code seconds = a + b * tokens + c * pairs}. Only computed tokens count, so prefix cache hits cannot inflate the
 * rate.
 *
 * <p>The three terms are scaled so that the model's arithmetic says that they cost the same. The fit is drawn towards
 * that shape but takes its scale from the samples alone, so steps that all look alike still price a longer prompt well.
 */
final class StepFit {
    private static final int TERMS = 3;

    /** Reading the weights once takes about as long as computing this many tokens. */
    private static final double STEP_OVERHEAD_TOKENS = 8;

    private static final double UNMEASURED_SECONDS_PER_TOKEN = 1e-3;
    private static final double PULL_TO_SHAPE = 0.003;
    private static final double KEPT_PER_STEP = 0.98;
    private static final int HALF_LIFE_CHUNKS = 8;

    /** A pause of the process counts as no more than this many times the step's expected time. */
    private static final double OUTLIER_FACTOR = 4;

    private static final int SAMPLES_BEFORE_CLIPPING = 3;

    private final double parityTokens;
    private final double halfLifeTokens;
    private double[][] moments = new double[TERMS][TERMS];
    private double[] timed = new double[TERMS];
    private double[] weights = uniform(UNMEASURED_SECONDS_PER_TOKEN);
    private long samples;

    StepFit(double parityTokens, int chunkTokens) {
        this.parityTokens = parityTokens;
        this.halfLifeTokens = (double) HALF_LIFE_CHUNKS * chunkTokens;
    }

    Cost.Step cost() {
        return new Cost.Step(weights[0] * STEP_OVERHEAD_TOKENS, weights[1], weights[2] / parityTokens);
    }

    /** Multiplies the cost, and forgets the samples behind it. */
    void rescale(double factor) {
        weights = DoubleStream.of(weights).map(weight -> weight * factor).toArray();
        moments = new double[TERMS][TERMS];
        timed = new double[TERMS];
        samples = 0;
    }

    void add(int tokens, double pairs, double measuredSeconds) {
        double seconds = Math.max(measuredSeconds, 1e-9);
        if (samples++ >= SAMPLES_BEFORE_CLIPPING) {
            seconds = Math.min(seconds, OUTLIER_FACTOR * cost().seconds(1, tokens, pairs));
        }
        double[] terms = {STEP_OVERHEAD_TOKENS, tokens, pairs / parityTokens};
        double size = sum(terms);
        double kept = KEPT_PER_STEP * Math.pow(0.5, tokens / halfLifeTokens);
        // Weighted by 1 / size, which makes the fitted times add up to the measured ones.
        for (int row = 0; row < TERMS; row++) {
            timed[row] = kept * timed[row] + terms[row] * seconds / size;
            for (int column = 0; column < TERMS; column++) {
                moments[row][column] = kept * moments[row][column] + terms[row] * terms[column] / size;
            }
        }
        weights = fit();
    }

    private double[] fit() {
        double size = sum(moments[0]) + sum(moments[1]) + sum(moments[2]);
        double scale = sum(timed) / size;
        // Noise can make a term negative; a stronger pull cures that.
        for (double pull = PULL_TO_SHAPE; pull < 10; pull *= 4) {
            double[] solved = solve(pull * size, scale);
            if (solved[0] > 0 && solved[1] > 0 && solved[2] > 0) {
                return solved;
            }
        }
        return uniform(scale);
    }

    /** Gauss-Jordan elimination. The ridge makes the matrix positive definite, so it needs no pivoting. */
    private double[] solve(double ridge, double scale) {
        double[][] rows = new double[TERMS][];
        for (int row = 0; row < TERMS; row++) {
            rows[row] = Arrays.copyOf(moments[row], TERMS + 1);
            rows[row][row] += ridge;
            rows[row][TERMS] = timed[row] + ridge * scale;
        }
        for (int pivot = 0; pivot < TERMS; pivot++) {
            for (int row = 0; row < TERMS; row++) {
                double factor = row == pivot ? 0 : rows[row][pivot] / rows[pivot][pivot];
                for (int column = pivot; column <= TERMS; column++) {
                    rows[row][column] -= factor * rows[pivot][column];
                }
            }
        }
        return IntStream.range(0, TERMS)
                .mapToDouble(row -> rows[row][TERMS] / rows[row][row])
                .toArray();
    }

    private static double sum(double[] terms) {
        return terms[0] + terms[1] + terms[2];
    }

    private static double[] uniform(double weight) {
        return new double[] {weight, weight, weight};
    }
}
