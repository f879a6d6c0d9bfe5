package dev.headgate.cli.bench;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PairedRatioTest {
    @Test
    void driftCancelsAndOnlyTheRoundsOwnNoiseIsLeft() {
        List<Double> drifting =
                IntStream.range(0, 26).mapToObj(round -> 100.0 + 10 * round).toList();
        List<Double> slower = IntStream.range(0, 26)
                .mapToObj(round -> 0.9 * drifting.get(round) * Math.exp(round % 2 == 0 ? 0.05 : -0.05))
                .toList();

        PairedRatio ratio = PairedRatio.of(slower, drifting).orElseThrow();

        assertThat(ratio.mean()).isCloseTo(0.9, within(1e-9));
        assertThat(ratio.margin()).isCloseTo(0.9 * 2 * 0.05 / 5, within(1e-9));
        assertThat(PairedRatio.of(slower.subList(0, 19), drifting)).isEmpty();
    }
}
