package dev.headgate.cli.bench.overload;

import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** The clients of one load and one seed. Never empty. */
record Run(List<ClientResult> clients) {
    /** From the first request to the last response or hang-up. */
    double seconds() {
        return Seconds.between(
                attempts().mapToLong(Attempt::sentNanos).min().orElseThrow(),
                attempts().mapToLong(Attempt::endedNanos).max().orElseThrow());
    }

    /**
     * The time in which some request that was not refused waited for its first token, less the idle cost of the prompts
     * that were served. It is all that can be seen from outside, so it also counts prefill that ran slower than idle.
     */
    double wastedPrefillSeconds() {
        List<Attempt> accepted = attempts()
                .filter(attempt -> !(attempt.outcome() instanceof Attempt.Refused))
                .sorted(Comparator.comparingLong(Attempt::sentNanos))
                .toList();
        double busySeconds = 0;
        long coveredNanos = Long.MIN_VALUE;
        for (Attempt attempt : accepted) {
            long from = Math.max(coveredNanos, attempt.sentNanos());
            coveredNanos = Math.max(from, attempt.firstTokenNanos().orElse(attempt.endedNanos()));
            busySeconds += Seconds.between(from, coveredNanos);
        }
        double servedSeconds = clients.stream()
                .filter(ClientResult::served)
                .mapToDouble(ClientResult::prefillSeconds)
                .sum();
        return Math.max(0, busySeconds - servedSeconds);
    }

    private Stream<Attempt> attempts() {
        return clients.stream().flatMap(client -> client.attempts().stream());
    }
}
