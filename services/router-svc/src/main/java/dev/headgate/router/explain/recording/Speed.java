package dev.headgate.router.explain.recording;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** How fast tokens came in some span of time. It is stored as JSON. */
public record Speed(Histogram firstTokens, Histogram tokenGaps, long outputTokens) {
    static final Speed NONE = new Speed(Histogram.EMPTY, Histogram.EMPTY, 0);

    /** @param counts by bucket, each of which is within 5% of its times */
    public record Histogram(Map<Integer, Integer> counts) {
        static final Histogram EMPTY = new Histogram(Map.of());
        private static final double BUCKETS_PER_DOUBLING = 8;

        static int bucket(long nanos) {
            return (int) Math.round(BUCKETS_PER_DOUBLING * Math.log(Math.max(1, nanos / 1e3)) / Math.log(2));
        }

        static Histogram sum(Stream<Histogram> parts) {
            Map<Integer, Integer> all = new HashMap<>();
            parts.forEach(part -> part.counts.forEach((bucket, count) -> all.merge(bucket, count, Integer::sum)));
            return new Histogram(all);
        }

        /** The seconds that this share of the times did not exceed; null if there are none. */
        public @Nullable Double percentile(double share) {
            double left =
                    share * counts.values().stream().mapToLong(count -> count).sum();
            for (Map.Entry<Integer, Integer> bucket : new TreeMap<>(counts).entrySet()) {
                left -= bucket.getValue();
                if (left <= 0) {
                    return Math.round(Math.pow(2, bucket.getKey() / BUCKETS_PER_DOUBLING)) / 1e6;
                }
            }
            return null;
        }
    }

    public static Speed of(List<Sample> samples) {
        List<Speed> parts = samples.stream().map(Sample::speed).toList();
        return new Speed(
                Histogram.sum(parts.stream().map(Speed::firstTokens)),
                Histogram.sum(parts.stream().map(Speed::tokenGaps)),
                parts.stream().mapToLong(Speed::outputTokens).sum());
    }
}
