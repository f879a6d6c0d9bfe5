package dev.headgate.cli.bench.overload;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.offset;
import static org.assertj.core.api.Assertions.withinPercentage;

import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class TrafficTest {
    private final Traffic traffic = new Traffic(0.25, Duration.ofSeconds(15), Duration.ofMinutes(1), 0.25, 0.2);

    private static double work(List<Arrival> arrivals, ClientGroup... groups) {
        return arrivals.stream()
                .filter(arrival -> List.of(groups).contains(arrival.group()))
                .mapToDouble(Arrival::prefillSeconds)
                .sum();
    }

    @Test
    void theIncidentIsTwentyPromptsAtOnce() {
        assertThat(traffic.draw(new Load.Incident(), 1)).hasSize(20).allSatisfy(arrival -> {
            assertThat(arrival.at()).isZero();
            assertThat(arrival.prefillSeconds()).isBetween(0.6, 2.275);
        });
    }

    @Test
    void aSustainedRunOffersTheLoadThatItNames() {
        List<Arrival> arrivals = traffic.draw(new Load.Sustained(10), 1);

        assertThat(work(arrivals, ClientGroup.MAIN, ClientGroup.ABORTING)).isCloseTo(600, withinPercentage(1));
        assertThat(work(arrivals, ClientGroup.SECOND_KEY)).isCloseTo(12, withinPercentage(10));
        assertThat(arrivals).map(Arrival::at).isSorted().allMatch(at -> at.toSeconds() < 60);
        assertThat(arrivals)
                .filteredOn(arrival -> arrival.abortAfter().isPresent())
                .hasSize(104)
                .allMatch(arrival -> arrival.group() == ClientGroup.ABORTING)
                .allMatch(arrival -> arrival.abortAfter().orElseThrow().toSeconds() < 15);
    }

    @Test
    void gapsAreExponentialAndSizesDoNotFollowTheTime() {
        List<Arrival> arrivals = traffic.draw(new Load.Sustained(100), 1);
        double meanGap = 60.0 / arrivals.size();
        long longGaps = IntStream.range(1, arrivals.size())
                .filter(i -> Seconds.of(
                                arrivals.get(i).at().minus(arrivals.get(i - 1).at()))
                        > meanGap)
                .count();

        assertThat((double) longGaps / arrivals.size()).isCloseTo(Math.exp(-1), offset(0.02));
        assertThat(work(arrivals.subList(0, arrivals.size() / 2), ClientGroup.values()))
                .isCloseTo(3000, withinPercentage(3));
    }

    @Test
    void theSeedDecidesTheRun() {
        Load load = new Load.Sustained(3);

        assertThat(traffic.draw(load, 1)).isEqualTo(traffic.draw(load, 1)).isNotEqualTo(traffic.draw(load, 2));
    }
}
