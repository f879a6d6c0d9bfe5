package dev.headgate.router.generation;

import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.Seconds;
import java.util.Map;

/**
 * The requests under way, at most 100 ms ago.
 *
 * @param backlogRequests those with a prompt that has no token yet, in the queue or on a worker
 * @param backlogTokens what is left to compute of their prompts
 * @param worstWaitSeconds the longest that a prompt which has not begun will have waited when it does
 * @param bottleneck what the queue has mostly waited for in the last second or two
 * @param deadlineSeconds the median of recent requests' deadlines
 */
public record QueueSnapshot(
        int backlogRequests,
        long backlogTokens,
        double worstWaitSeconds,
        Diagnosis bottleneck,
        double deadlineSeconds,
        Map<Phase, Stage> stages) {
    /** @param oldestNanos when the one that has been there longest came, on the dispatcher's clock */
    public record Stage(int requests, long oldestNanos) {}

    public int requests(Phase phase) {
        Stage stage = stages.get(phase);
        return stage == null ? 0 : stage.requests();
    }

    public double oldestSeconds(Phase phase, long nowNanos) {
        Stage stage = stages.get(phase);
        return stage == null ? 0 : Math.max(0, Seconds.between(stage.oldestNanos(), nowNanos));
    }
}
