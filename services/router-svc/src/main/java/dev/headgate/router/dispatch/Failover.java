package dev.headgate.router.dispatch;

import dev.headgate.router.fleet.WorkerLink;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.Set;

/** Decides, for one request, whether it may have another attempt. */
final class Failover {
    private static final int MAX_ATTEMPTS = 8;

    /** The model can fail for a worker's reasons, but twice suggests the request's. */
    private static final int MAX_ENGINE_FAILURES = 2;

    /** A request that runs this far on one worker is not what brought down the earlier ones. */
    private static final int TOKENS_OF_INNOCENCE = 32;

    private final Set<Loss> losses = new LinkedHashSet<>();
    private int engineFailures;
    private boolean suspect;

    void onTokens(int inThisAttempt) {
        if (inThisAttempt == TOKENS_OF_INNOCENCE) {
            losses.clear();
        }
    }

    /** @param atWork whether the worker was known to have begun on the request */
    void onLoss(WorkerLink worker, boolean atWork) {
        var loss = new Loss(worker);
        long earlier = losses.stream()
                .filter(other -> !other.equals(loss) && other.fatal())
                .count();
        suspect = earlier >= (atWork ? 1 : 2);
        losses.add(loss);
    }

    void onEngineFailure() {
        engineFailures++;
    }

    Optional<Ending.Failed> verdict(int attempts, String reason) {
        if (engineFailures >= MAX_ENGINE_FAILURES) {
            return Optional.of(new Ending.Failed(Ending.Cause.REJECTED_BY_WORKER, reason, null));
        }
        if (suspect || attempts >= MAX_ATTEMPTS) {
            return Optional.of(new Ending.Failed(
                    Ending.Cause.ATTEMPTS_EXHAUSTED,
                    "Gave up after " + attempts + " attempts. The last: " + reason,
                    null));
        }
        return Optional.empty();
    }
}
