package dev.headgate.router.api.admin;

import static dev.headgate.router.api.admin.StatusResource.rounded;

import dev.headgate.router.explain.Recorder;
import dev.headgate.router.explain.recording.Flight;
import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.explain.recording.Speed;
import dev.headgate.router.explain.recording.Tally;
import dev.headgate.router.explain.report.Headlines;
import dev.headgate.router.request.Diagnosis;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An answer of {@code /history}.
 *
 * @param speed its percentiles are of the whole span, and its rate of the last few seconds
 */
public record History(List<Point> points, List<PastRequest> requests, Rates speed) {
    private static final int MOST_POINTS = 300;
    private static final int LATEST_REQUESTS = 25;
    private static final int RATE_SAMPLES = 5;

    /** @param deadlineSeconds the median of recent requests' deadlines */
    public record Point(
            long atMs,
            double backlogSeconds,
            double deadlineSeconds,
            double serverDeadlineSeconds,
            int served,
            int refused,
            int abandoned,
            int failed,
            Rates speed) {}

    public record Rates(Percentiles firstTokenSeconds, Percentiles interTokenSeconds, double tokensPerSecond) {}

    /** Null where no token came. */
    public record Percentiles(
            @Nullable Double p50,
            @Nullable Double p95,
            @Nullable Double p99) {
        static Percentiles of(Speed.Histogram times) {
            return new Percentiles(times.percentile(0.5), times.percentile(0.95), times.percentile(0.99));
        }
    }

    public record PastRequest(
            String id,
            String tenant,
            long arrivedMs,
            @Nullable String ending,
            Diagnosis cause,
            String headline,
            int promptTokens,
            int cachedTokens,
            int outputTokens,
            @Nullable Double firstTokenSeconds,
            double totalSeconds,
            @Nullable String model) {}

    static History of(Recorder recorder, Duration span) {
        List<Sample> samples = recorder.samples(span);
        int stride = Math.max(1, Math.ceilDiv(samples.size(), MOST_POINTS));
        List<Point> points = new ArrayList<>();
        for (int from = 0; from < samples.size(); from += stride) {
            points.add(point(samples, from, Math.min(samples.size(), from + stride)));
        }
        return new History(
                points,
                recorder.latestFlights(LATEST_REQUESTS).stream()
                        .map(flight -> past(flight, recorder.causeOf(flight, samples)))
                        .toList(),
                rates(
                        Speed.of(samples),
                        tokensPerSecond(samples, Math.max(0, samples.size() - RATE_SAMPLES), samples.size())));
    }

    /** A long span is thinned: each point has the worst backlog and the summed outcomes of its seconds. */
    private static Point point(List<Sample> samples, int from, int to) {
        List<Sample> group = samples.subList(from, to);
        Tally ended = Tally.of(group);
        return new Point(
                group.getLast().atMillis(),
                rounded(group.stream()
                        .mapToDouble(sample -> sample.backlog().seconds())
                        .max()
                        .orElseThrow()),
                rounded(group.getLast().deadlineSeconds()),
                rounded(group.getLast().setup().deadlineSeconds()),
                ended.served(),
                ended.allHarm().refused(),
                ended.allHarm().abandoned(),
                ended.allHarm().failed(),
                rates(Speed.of(group), tokensPerSecond(samples, from, to)));
    }

    private static Rates rates(Speed speed, double tokensPerSecond) {
        return new Rates(Percentiles.of(speed.firstTokens()), Percentiles.of(speed.tokenGaps()), tokensPerSecond);
    }

    private static double tokensPerSecond(List<Sample> samples, int from, int to) {
        long startMillis = from == 0
                ? samples.getFirst().atMillis() - 1000
                : samples.get(from - 1).atMillis();
        long tokens = samples.subList(from, to).stream()
                .mapToLong(sample -> sample.speed().outputTokens())
                .sum();
        return rounded(1000.0 * tokens / Math.max(1, samples.get(to - 1).atMillis() - startMillis));
    }

    private static PastRequest past(Flight flight, Diagnosis cause) {
        return new PastRequest(
                flight.id(),
                flight.tenant(),
                flight.arrivedMillis(),
                flight.ending(),
                cause,
                Headlines.past(cause),
                flight.promptTokens(),
                flight.cachedTokens(),
                flight.outputTokens(),
                flight.firstTokenSeconds(),
                flight.seconds(),
                flight.model());
    }
}
