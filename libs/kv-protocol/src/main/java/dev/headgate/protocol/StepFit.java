package dev.headgate.protocol;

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
public final class StepFit {
    private static final int TERMS = 3;

    private static final double PULL_TO_SHAPE = 0.003;

    /** A pause of the process counts as no more than this many times the step's expected time. */
    private static final double OUTLIER_FACTOR = 4;

    private static final int SAMPLES_BEFORE_CLIPPING = 3;

    private final double parityTokens;
    private final double overheadTokens;
    private double[][] moments = new double[TERMS][TERMS];
    private double[] timed = new double[TERMS];
    private double[] weights;
    private long samples;

    /**
     * @param overheadTokens as many as take the time of a step's fixed part
     * @param parityTokens the context at which a token's attention costs as much as the rest of the model
     * @param secondsPerToken holds until the first sample
     */
    public StepFit(double overheadTokens, double parityTokens, double secondsPerToken) {
        this.overheadTokens = overheadTokens;
        this.parityTokens = parityTokens;
        this.weights = uniform(secondsPerToken);
    }

    public Cost.Step cost() {
        return new Cost.Step(weights[0] * overheadTokens, weights[1], weights[2] / parityTokens);
    }

    /** Multiplies the cost, and forgets the samples behind it. */
    public void rescale(double factor) {
        weights = DoubleStream.of(weights).map(weight -> weight * factor).toArray();
        moments = new double[TERMS][TERMS];
        timed = new double[TERMS];
        samples = 0;
    }

    /** @param kept the share of their weight that earlier samples keep */
    public void add(double steps, double tokens, double pairs, double measuredSeconds, double kept) {
        double seconds = Math.max(measuredSeconds, 1e-9);
        if (samples++ >= SAMPLES_BEFORE_CLIPPING) {
            seconds = Math.min(seconds, OUTLIER_FACTOR * cost().seconds(steps, tokens, pairs));
        }
        double[] terms = {steps * overheadTokens, tokens, pairs / parityTokens};
        double size = sum(terms);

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
