package dev.headgate.cli.bench.overload;

import dev.headgate.cli.bench.Distribution;
import java.util.Comparator;
import java.util.List;

/** What became of one group of clients at one load, pooled over the seeds. A share of nothing is NaN. */
record GroupStats(
        int offered,
        int served,
        int refused,
        int timedOut,
        int aborted,
        int errors,
        int attempts,
        double goodput,
        Distribution firstTokenSeconds,
        Distribution refusalMillis,
        double shortestQuarterAdmitted,
        double longestQuarterAdmitted) {
    static final int PROMPT_REFUSAL_MILLIS = 50;

    /** @param seconds how long the runs took, all together */
    static GroupStats of(List<ClientResult> clients, double seconds) {
        List<ClientResult> served =
                clients.stream().filter(ClientResult::served).toList();
        List<Attempt> attempts =
                clients.stream().flatMap(client -> client.attempts().stream()).toList();
        List<ClientResult> bySize = clients.stream()
                .sorted(Comparator.comparingDouble(ClientResult::prefillSeconds))
                .toList();
        int quarter = clients.size() / 4;
        return new GroupStats(
                clients.size(),
                served.size(),
                count(clients, Attempt.Refused.class),
                count(clients, Attempt.TimedOut.class),
                count(clients, Attempt.Aborted.class),
                count(clients, Attempt.Failed.class),
                attempts.size(),
                served.stream().mapToDouble(ClientResult::prefillSeconds).sum() / seconds,
                new Distribution(
                        served.stream().map(ClientResult::firstTokenSeconds).toList()),
                new Distribution(attempts.stream()
                        .filter(attempt -> attempt.outcome() instanceof Attempt.Refused)
                        .map(attempt -> 1e3 * attempt.seconds())
                        .toList()),
                admittedShare(bySize.subList(0, quarter)),
                admittedShare(bySize.reversed().subList(0, quarter)));
    }

    double servedShare() {
        return (double) served / offered;
    }

    /** Of every attempt, where {@link #refused} counts clients. */
    int refusals() {
        return refusalMillis.sorted().size();
    }

    long promptRefusals() {
        return refusalMillis.sorted().stream()
                .filter(millis -> millis <= PROMPT_REFUSAL_MILLIS)
                .count();
    }

    double promptRefusalShare() {
        return (double) promptRefusals() / refusals();
    }

    double longestOverShortest() {
        return longestQuarterAdmitted / shortestQuarterAdmitted;
    }

    private static int count(List<ClientResult> clients, Class<? extends Attempt.Outcome> outcome) {
        return (int) clients.stream()
                .map(ClientResult::outcome)
                .filter(outcome::isInstance)
                .count();
    }

    private static double admittedShare(List<ClientResult> clients) {
        return 1 - (double) count(clients, Attempt.Refused.class) / clients.size();
    }
}
