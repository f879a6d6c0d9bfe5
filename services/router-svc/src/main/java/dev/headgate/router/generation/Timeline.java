package dev.headgate.router.generation;

import dev.headgate.protocol.net.Loop;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Obstacle;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.RequestTrace;
import dev.headgate.router.request.Seconds;
import dev.headgate.router.workers.Worker;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Follows one sequence from stage to stage. */
final class Timeline {
    /** A request that is preempted again and again has its later stays added to the last one of their kind. */
    private static final int MOST_STAYS = 48;

    private static final int MOST_FAULT_CHARS = 300;

    private static final class Stay {
        final Phase phase;
        final long startNanos;
        final int attempt;
        final @Nullable Worker worker;
        long nanos;

        @Nullable
        Obstacle obstacle;

        /** Of the looks that were taken at it, those that saw an obstacle less those that saw none. */
        int obstacleLead;

        @Nullable
        Fault fault;

        Stay(Phase phase, long startNanos, int attempt, @Nullable Worker worker) {
            this.phase = phase;
            this.startNanos = startNanos;
            this.attempt = attempt;
            this.worker = worker;
        }
    }

    private final List<Stay> stays = new ArrayList<>();
    private Stay current;
    private long sinceNanos;
    private @Nullable Supplier<@Nullable Obstacle> queueObstacle;

    Timeline(long arrivedNanos) {
        this.current = new Stay(Phase.INTAKE, arrivedNanos, 0, null);
        this.sinceNanos = arrivedNanos;
        stays.add(current);
    }

    Phase phase() {
        return current.phase;
    }

    long sinceNanos() {
        return sinceNanos;
    }

    void enterQueue(BlockedTime blocked, Loop loop) {
        enter(Phase.QUEUED, current.attempt, null, loop.nanoTime());
        BlockedTime.Reading entered = blocked.read(loop.nanoTime());
        queueObstacle = () -> blocked.read(loop.nanoTime()).mostSince(entered);
    }

    void enter(Phase phase, int attempt, @Nullable Worker worker, long nowNanos) {
        if (phase == current.phase && attempt == current.attempt) {
            return;
        }
        current.nanos += nowNanos - sinceNanos;
        current.obstacle = obstacle(current);
        queueObstacle = null;
        sinceNanos = nowNanos;
        Optional<Stay> earlier = stays.size() < MOST_STAYS
                ? Optional.empty()
                : stays.reversed().stream()
                        .filter(stay -> stay.phase == phase && stay.attempt == attempt)
                        .findFirst();
        current = earlier.orElseGet(() -> new Stay(phase, nowNanos, attempt, worker));
        if (earlier.isEmpty()) {
            stays.add(current);
        }
    }

    /** One of the regular looks at a sequence on a worker. A stuck worker outweighs all else. */
    void see(@Nullable Obstacle obstacle) {
        current.obstacleLead += obstacle == null ? -1 : 1;
        if (obstacle != null && current.obstacle != Obstacle.STUCK_WORKER) {
            current.obstacle = obstacle;
        }
    }

    /** What has mostly held it up at its present stage. */
    @Nullable
    Obstacle obstacle() {
        return obstacle(current);
    }

    void fault(Fault fault) {
        current.fault = fault;
    }

    double secondsPutDownTo(Diagnosis cause, long nowNanos) {
        return stays.stream()
                        .filter(stay -> suggestion(stay) == cause)
                        .mapToLong(stay -> nanos(stay, nowNanos))
                        .sum()
                / 1e9;
    }

    private long nanos(Stay stay, long nowNanos) {
        return stay.nanos + (stay == current ? nowNanos - sinceNanos : 0);
    }

    boolean hasFault() {
        return stays.stream().anyMatch(stay -> stay.fault != null);
    }

    List<RequestTrace.Step> steps(long nowNanos) {
        long originNanos = stays.getFirst().startNanos;
        return stays.stream()
                .map(stay -> new RequestTrace.Step(
                        stay.phase,
                        Seconds.between(originNanos, stay.startNanos),
                        nanos(stay, nowNanos) / 1e9,
                        stay.attempt,
                        stay.worker == null ? null : stay.worker.health().url().toString(),
                        suggestion(stay),
                        obstacle(stay),
                        stay.fault == null ? null : shortened(stay.fault.reason())))
                .toList();
    }

    private @Nullable Obstacle obstacle(Stay stay) {
        if (stay == current && queueObstacle != null) {
            return queueObstacle.get();
        }
        return stay.obstacleLead >= 0 || stay.obstacle == Obstacle.STUCK_WORKER ? stay.obstacle : null;
    }

    private Diagnosis suggestion(Stay stay) {
        if (stay.fault != null) {
            return stay.fault.cause();
        }
        Obstacle obstacle = obstacle(stay);
        return obstacle == null ? stay.phase.suggests : obstacle.cause;
    }

    private static String shortened(String reason) {
        return reason.substring(0, Math.min(reason.length(), MOST_FAULT_CHARS));
    }
}
