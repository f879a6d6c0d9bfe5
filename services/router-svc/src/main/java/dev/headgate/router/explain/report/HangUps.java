package dev.headgate.router.explain.report;

import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.request.Diagnosis;
import java.util.List;

/**
 * Tells timeouts from cancellations. People press Stop at any moment, while a timeout ends request after request at the
 * same age.
 *
 * @param seconds the age that most of the abandoned requests had in common
 * @param count about how many of them had it; 0 if too few did
 */
record HangUps(double seconds, int count) {
    private static final int LEAST_ALIKE = 3;
    private static final double SHORTEST_TIMEOUT_SECONDS = 0.4;

    /** Among the abandoned requests with one cause. */
    static HangUps in(List<Sample> samples, Diagnosis cause) {
        double[] ages = samples.stream()
                .flatMap(sample -> sample.ended().agesAtHangUp(cause).stream())
                .mapToDouble(age -> age)
                .sorted()
                .toArray();
        int most = 0;
        double seconds = 0;
        for (int first = 0, last = 0; last < ages.length; last++) {
            while (!alike(ages[first], ages[last])) {
                first++;
            }
            if (last - first >= most && ages[first] >= SHORTEST_TIMEOUT_SECONDS) {
                most = last - first + 1;
                seconds = ages[(first + last) / 2];
            }
        }
        if (most < LEAST_ALIKE || 2 * most < ages.length) {
            return new HangUps(0, 0);
        }
        int abandoned = samples.stream()
                .mapToInt(sample -> sample.ended().harmBy(cause).abandoned())
                .sum();
        return new HangUps(seconds, (int) ((long) abandoned * most / ages.length));
    }

    boolean include(double ageSeconds) {
        return count > 0 && alike(seconds, ageSeconds);
    }

    private static boolean alike(double one, double other) {
        return Math.abs(one - other) <= 0.05 + 0.02 * Math.min(one, other);
    }
}
