package dev.headgate.cli.bench;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class WorkloadTest {
    private static final long SECOND = 1_000_000_000L;

    /** Sent at time zero, with chunks at these seconds. */
    private static Completion stream(int outputTokens, long... chunkSeconds) {
        List<Long> nanos = LongStream.of(chunkSeconds)
                .map(second -> second * SECOND)
                .boxed()
                .toList();
        return new Completion(0, nanos, nanos.getLast(), 2048, 8, outputTokens);
    }

    @Test
    void prefillCountsOnlyComputedTokens() {
        assertThat(new Workload.Prefill(2048).tokensPerSecond(List.of(stream(1, 2))))
                .isEqualTo(1020);
    }

    @Test
    void decodeLeavesOutTheWaitForTheFirstToken() {
        List<Completion> together = List.of(stream(3, 100, 101, 102), stream(3, 100, 101, 102));

        assertThat(new Workload.Decode(2, 3).tokensPerSecond(together)).isEqualTo(2);
    }

    @Test
    void streamsServedInTurnAreNotCountedAsParallel() {
        List<Completion> inTurn = List.of(stream(3, 1, 2, 3), stream(3, 4, 5, 6));

        assertThat(new Workload.Decode(2, 3).tokensPerSecond(inTurn)).isEqualTo(0.8);
    }

    @Test
    void aServerThatHoldsTokensBackGainsNothing() {
        assertThat(new Workload.Decode(1, 100).tokensPerSecond(List.of(stream(100, 9, 10))))
                .isEqualTo(10);
    }

    @Test
    void latenciesArePooledAndRatesAreMediansOverRounds() {
        Measurement measurement = new Measurement(
                new Workload.Decode(1, 2),
                Stream.of(stream(2, 3, 4), stream(2, 1, 11), stream(2, 2, 4))
                        .map(only -> new Round(List.of(only), List.of()))
                        .toList());

        assertThat(measurement.tokensPerSecond().median()).isEqualTo(0.5);
        assertThat(measurement.firstTokenMillis().percentile(75)).isEqualTo(2500);
        assertThat(measurement.gapMillis().sorted()).containsExactly(1000.0, 2000.0, 10_000.0);
    }

    @Test
    void onlyTheGapsUnderInterruptionCount() {
        var prompt = new Completion(2_500_000_000L, List.of(8_500_000_000L), 8_500_000_000L, 2048, 0, 1);

        assertThat(new Round(List.of(stream(6, 1, 2, 4, 9, 10, 11)), List.of(prompt)).gapMillis())
                .containsExactly(2000.0, 5000.0);
    }
}
