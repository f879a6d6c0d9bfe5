package dev.headgate.cli.bench.overload;

import java.util.List;

/**
 * What one client did.
 *
 * @param prefillSeconds what its prompt costs an idle server
 * @param attempts never empty
 */
record ClientResult(ClientGroup group, double prefillSeconds, List<Attempt> attempts) {
    Attempt.Outcome outcome() {
        return attempts.getLast().outcome();
    }

    boolean served() {
        return outcome() instanceof Attempt.Served;
    }

    /** For a client that was served. Its earlier attempts and the pauses after them count. */
    double firstTokenSeconds() {
        return Seconds.between(
                attempts.getFirst().sentNanos(),
                attempts.getLast().firstTokenNanos().orElseThrow());
    }
}
