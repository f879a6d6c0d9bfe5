package dev.headgate.engine.draft;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Collections;
import java.util.List;
import java.util.stream.DoubleStream;
import org.junit.jupiter.api.Test;

class DraftPlannerTest {
    private final DraftPlanner planner = new DraftPlanner();

    private static DraftPlanner.Offer offer(double chance) {
        return new DraftPlanner.Offer(
                DoubleStream.generate(() -> chance).limit(15).toArray(), 0);
    }

    /** The host slows down threefold meanwhile. */
    private void measure(double rowCost) {
        for (int step = 0; step < 100; step++) {
            int rows = step % 2 == 0 ? 1 : 5;
            planner.record(1, rows, (1 + step / 50.0) * (1 + rowCost * (rows - 1)));
        }
    }

    @Test
    void likelierGuessesGetLongerDraftsAndUnlikelyOnesNone() {
        assertThat(planner.lengths(List.of(offer(0.2)))).containsExactly(0);
        assertThat(planner.lengths(List.of(offer(0.6)))).containsExactly(2);
        assertThat(planner.lengths(List.of(offer(0.98)))).containsExactly(15);
        int[] both = planner.lengths(List.of(offer(0.2), offer(0.9)));
        assertThat(both[0]).isZero();
        assertThat(both[1]).isBetween(3, 8);
    }

    @Test
    void theSameGuessesAreNotWorthTheirRowsInABatch() {
        assertThat(planner.lengths(Collections.nCopies(16, offer(0.8)))).containsOnly(0);
    }

    @Test
    void theLengthFollowsWhatARowIsMeasuredToCost() {
        measure(0.02);
        assertThat(planner.lengths(List.of(offer(0.7)))[0]).isGreaterThan(6);

        measure(0.9);
        assertThat(planner.lengths(List.of(offer(0.7)))).containsExactly(0);

        for (int step = 0; step < 1000; step++) {
            planner.record(1, 1, 1);
        }
        assertThat(planner.lengths(List.of(offer(0.7)))[0])
                .as("tried again in time")
                .isPositive();
    }

    @Test
    void aDraftModelMustEarnItsOwnTime() {
        planner.record(1, 1, 1);

        assertThat(planner.lengths(List.of(new DraftPlanner.Offer(offer(0.7).chances(), 0.1)))[0])
                .isPositive();
        assertThat(planner.lengths(List.of(new DraftPlanner.Offer(offer(0.7).chances(), 0.5))))
                .containsExactly(0);
    }
}
