package dev.headgate.router.generation;

import dev.headgate.protocol.net.Loop;
import dev.headgate.router.request.Diagnosis;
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
        Diagnosis suggests;

        @Nullable
        String fault;

        @Nullable
        WorkerLoss prefill;

        Stay(Phase phase, long startNanos, int attempt, @Nullable Worker worker) {
            this.phase = phase;
            this.startNanos = startNanos;
            this.attempt = attempt;
            this.worker = worker;
            this.suggests = phase.suggests;
        }
    }

    private final List<Stay> stays = new ArrayList<>();
    private Stay current;
    private long sinceNanos;
    private @Nullable Supplier<Diagnosis> queueCause;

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
        queueCause = () -> blocked.read(loop.nanoTime()).mostSince(entered);
    }

    void enter(Phase phase, int attempt, @Nullable Worker worker, long nowNanos) {
        if (phase == current.phase && attempt == current.attempt) {
            return;
        }
        current.nanos += nowNanos - sinceNanos;
        current.suggests = suggestion(current);
        queueCause = null;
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

    /** @param prefill the worker whose KV transfer failed; null if a worker itself did */
    void fault(String reason, @Nullable Worker prefill) {
        current.fault = reason.substring(0, Math.min(reason.length(), MOST_FAULT_CHARS));
        current.prefill = prefill == null ? null : new WorkerLoss(prefill);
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
                        (stay.nanos + (stay == current ? nowNanos - sinceNanos : 0)) / 1e9,
                        stay.attempt,
                        stay.worker == null ? null : stay.worker.health().url().toString(),
                        suggestion(stay),
                        stay.fault))
                .toList();
    }

    private Diagnosis suggestion(Stay stay) {
        if (stay.fault != null) {
            return stay.prefill == null || stay.prefill.fatal() ? Diagnosis.WORKER_DOWN : Diagnosis.TRANSFER_STALLED;
        }
        return stay == current && queueCause != null ? queueCause.get() : stay.suggests;
    }
}
