package dev.headgate.cli.bench;

import java.util.List;
import java.util.Optional;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * Two servers compared round by round, which cancels the host's drift: the geometric mean of the rounds' ratios.
 *
 * @param margin half the width of its 95% confidence interval
 */
record PairedRatio(double mean, double margin) {
    /** With fewer, the normal approximation would promise too much. */
    private static final int LEAST_ROUNDS = 20;

    private static final double DEVIATIONS = 2;

    static Optional<PairedRatio> of(List<Double> first, List<Double> second) {
        int rounds = first.size();
        if (rounds < LEAST_ROUNDS) {
            return Optional.empty();
        }
        double[] logs = IntStream.range(0, rounds)
                .mapToDouble(round -> Math.log(first.get(round) / second.get(round)))
                .toArray();
        double mean = DoubleStream.of(logs).sum() / rounds;
        double variance =
                DoubleStream.of(logs).map(log -> (log - mean) * (log - mean)).sum() / (rounds - 1);
        return Optional.of(new PairedRatio(Math.exp(mean), Math.exp(mean) * DEVIATIONS * Math.sqrt(variance / rounds)));
    }
}
