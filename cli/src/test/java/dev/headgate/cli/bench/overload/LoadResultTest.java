package dev.headgate.cli.bench.overload;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;

class LoadResultTest {
    private static final Attempt.Outcome REFUSED = new Attempt.Refused("429 full", "", RetryAdvice.BACK_OFF);

    private static long nanos(double seconds) {
        return Math.round(seconds * 1e9);
    }

    private static Attempt served(double sent, double firstToken, double ended) {
        return new Attempt(nanos(sent), OptionalLong.of(nanos(firstToken)), nanos(ended), new Attempt.Served(0));
    }

    private static Attempt unserved(double sent, double ended, Attempt.Outcome outcome) {
        return new Attempt(nanos(sent), OptionalLong.empty(), nanos(ended), outcome);
    }

    private static ClientResult client(double prefillSeconds, Attempt... attempts) {
        return new ClientResult(ClientGroup.MAIN, prefillSeconds, List.of(attempts));
    }

    @Test
    void figuresFollowTheirDefinitions() {
        Run first = new Run(List.of(
                client(1, served(100, 101, 102)),
                client(2, unserved(100, 100.01, REFUSED), served(104, 107, 108)),
                client(3, unserved(105, 110, new Attempt.TimedOut())),
                client(4, unserved(102, 103, REFUSED))));
        Run second = new Run(List.of(
                new ClientResult(ClientGroup.SECOND_KEY, 5, List.of(served(200, 205, 206))),
                new ClientResult(ClientGroup.ABORTING, 1, List.of(unserved(201, 202, new Attempt.Aborted())))));

        LoadResult result = LoadResult.of(new Load.Sustained(3), List.of(first, second), Optional.empty());

        assertThat(result.seconds()).isEqualTo(16);
        assertThat(result.goodput()).isEqualTo(8 / 16.0);
        assertThat(result.goodputBySeed()).containsExactly(3 / 10.0, 5 / 6.0);
        // Someone waited from 100 to 101 and from 104 to 110, and 3 s of that were served.
        assertThat(result.wastedPrefillSeconds()).isEqualTo(4);
        assertThat(result.refusals()).isEqualTo(Map.of("429 full", 2));
        assertThat(result.groups().get(ClientGroup.SECOND_KEY).servedShare()).isEqualTo(1);
        assertThat(result.groups().get(ClientGroup.ABORTING).aborted()).isEqualTo(1);

        GroupStats main = result.groups().get(ClientGroup.MAIN);
        assertThat(List.of(main.offered(), main.served(), main.refused(), main.timedOut(), main.attempts()))
                .containsExactly(4, 2, 1, 1, 5);
        assertThat(main.firstTokenSeconds().sorted()).containsExactly(1.0, 7.0);
        assertThat(main.promptRefusalShare()).isEqualTo(0.5);
        assertThat(main.shortestQuarterAdmitted()).isEqualTo(1);
        assertThat(main.longestQuarterAdmitted()).isZero();
    }
}
