package dev.headgate.router.generation;

import dev.headgate.router.request.EndReason;
import dev.headgate.router.workers.Worker;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.Set;

/** Decides, for one sequence, whether and how it may have another attempt. */
final class Failover {
    private static final int MAX_ATTEMPTS = 8;

    /** The model can fail for a worker's reasons, but twice suggests the request's. */
    private static final int MAX_ENGINE_FAILURES = 2;

    /** A request that runs this far on one worker is not what brought down the earlier ones. */
    private static final int TOKENS_OF_INNOCENCE = 32;

    private final Set<WorkerLoss> losses = new LinkedHashSet<>();
    private int attempts;
    private int engineFailures;
    private boolean localOnly;
    private boolean suspect;

    int attempts() {
        return attempts;
    }

    /** Returns how many came before it. */
    int countAttempt() {
        return attempts++;
    }

    boolean localOnly() {
        return localOnly;
    }

    /** One more transfer is tried, and after that decode computes the prompt itself. */
    void onTransferFailure() {
        localOnly = attempts >= 2;
    }

    void onTokens(int inThisAttempt) {
        if (inThisAttempt == TOKENS_OF_INNOCENCE) {
            losses.clear();
        }
    }

    /** @param atWork whether the worker was known to have begun on the request */
    void onLoss(Worker worker, boolean atWork) {
        var loss = new WorkerLoss(worker);
        long earlier = losses.stream()
                .filter(other -> !other.equals(loss) && other.fatal())
                .count();
        suspect = earlier >= (atWork ? 1 : 2);
        losses.add(loss);
    }

    /** Returns whether it was the first. */
    boolean onEngineFailure() {
        return ++engineFailures == 1;
    }

    Optional<EndReason.Failed> verdict(String reason) {
        if (engineFailures >= MAX_ENGINE_FAILURES) {
            return Optional.of(new EndReason.Failed(EndReason.Cause.REJECTED_BY_WORKER, reason, null));
        }
        if (suspect || attempts >= MAX_ATTEMPTS) {
            return Optional.of(new EndReason.Failed(
                    EndReason.Cause.ATTEMPTS_EXHAUSTED,
                    "Gave up after " + attempts + " attempts. The last: " + reason,
                    null));
        }
        return Optional.empty();
    }
}
