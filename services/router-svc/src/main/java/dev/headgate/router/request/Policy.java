package dev.headgate.router.request;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What the operator has asked of admission and placement. The two counts are backstops, and hold in every mode.
 *
 * @param ttftDeadline null for the default, which grows with the prompt
 * @param maxRunningRequests for each decode worker
 * @param roundRobin whether prefill workers take turns, whatever they have cached
 */
public record Policy(
        Mode mode, @Nullable Duration ttftDeadline, int maxQueuedRequests, int maxRunningRequests, boolean roundRobin) {
    public enum Mode {
        ENFORCE,
        /** Marks the requests that it would have refused. */
        OBSERVE,
        OFF
    }
}
