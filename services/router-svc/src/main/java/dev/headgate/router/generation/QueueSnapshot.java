package dev.headgate.router.generation;

import dev.headgate.router.request.Deadline;
import dev.headgate.router.request.Obstacle;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Seconds;
import java.util.HashMap;
import java.util.Map;

/**
 * The requests under way, at most 100 ms ago.
 *
 * @param backlogRequests those with a prompt that has no token yet, in the queue or on a worker
 * @param backlogTokens what is left to compute of their prompts
 * @param worstWaitSeconds the longest that a prompt which has not begun will have waited when it does
 * @param obstacle what the queue has mostly waited for in the last second or two, or else the longest wait on a worker
 * @param deadlineSeconds the median of recent requests' deadlines, or the server's once they are a minute old
 */
public record QueueSnapshot(
        int backlogRequests,
        long backlogTokens,
        double worstWaitSeconds,
        Obstacle obstacle,
        double deadlineSeconds,
        Map<Phase, Stage> stages) {
    /** @param oldestNanos when the one that has been there longest came, on the dispatcher's clock */
    public record Stage(int requests, long oldestNanos) {
        Stage plus(Stage other) {
            return new Stage(
                    requests + other.requests, other.oldestNanos - oldestNanos < 0 ? other.oldestNanos : oldestNanos);
        }
    }

    static QueueSnapshot idle(Policy policy) {
        return new QueueSnapshot(
                0,
                0,
                0,
                Obstacle.OTHER_PROMPTS,
                Deadline.of(policy, RequestContext.DEFAULT).nearest(),
                Map.of());
    }

    /** Of two models together. The obstacle and the deadline are those of the one that waits longer. */
    QueueSnapshot plus(QueueSnapshot other) {
        QueueSnapshot worse = other.worstWaitSeconds > worstWaitSeconds ? other : this;
        Map<Phase, Stage> both = new HashMap<>(stages);
        other.stages.forEach((phase, stage) -> both.merge(phase, stage, Stage::plus));
        return new QueueSnapshot(
                backlogRequests + other.backlogRequests,
                backlogTokens + other.backlogTokens,
                worse.worstWaitSeconds,
                worse.obstacle,
                worse.deadlineSeconds,
                both);
    }

    public int requests(Phase phase) {
        Stage stage = stages.get(phase);
        return stage == null ? 0 : stage.requests();
    }

    public double oldestSeconds(Phase phase, long nowNanos) {
        Stage stage = stages.get(phase);
        return stage == null ? 0 : Math.max(0, Seconds.between(stage.oldestNanos(), nowNanos));
    }
}
