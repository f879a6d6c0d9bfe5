package dev.headgate.cli.bench;

import java.util.List;

/** The counted rounds of one workload on one server. Rates are per round; latencies are pooled over all rounds. */
record Measurement(Workload workload, List<Round> rounds) {
    List<Double> ratesInOrder() {
        return rounds.stream()
                .map(Round::streams)
                .map(workload::tokensPerSecond)
                .toList();
    }

    Distribution tokensPerSecond() {
        return new Distribution(ratesInOrder());
    }

    Distribution firstTokenMillis() {
        return new Distribution(rounds.stream()
                .flatMap(round -> round.streams().stream())
                .map(Completion::firstTokenMillis)
                .toList());
    }

    Distribution gapMillis() {
        return new Distribution(rounds.stream().flatMap(Round::gapMillis).toList());
    }
}
