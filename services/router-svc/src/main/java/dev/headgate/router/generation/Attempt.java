package dev.headgate.router.generation;

import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.FromDecode;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Progress;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.placement.Booking;
import dev.headgate.router.placement.Placement;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.Usage;
import dev.headgate.router.workers.Worker;
import dev.headgate.router.workers.WorkerHealth;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One stream to a decode worker, on behalf of one sequence. It keeps the sequence's timeline and its workers' health. */
final class Attempt implements Worker.Listener {
    interface Listener {
        /** The prompt came further, so its worker has less to do. */
        void onProgress(Attempt attempt);

        void onToken(Attempt attempt);

        void onUnseenTokens(Attempt attempt, int count);

        void onPreempted();

        void onFinished(Attempt attempt, FinishReason reason);

        /** The worker has rejected the request itself, so no other would do better. */
        void onRejected(Attempt attempt, EndReason.Failed reason);

        void onFailure(Attempt attempt, Fault fault);
    }

    final Sequence sequence;
    final Placement placement;
    final Booking booking;
    private final Loop loop;
    private final Listener listener;
    private final Cancellable stream;
    private int cachedTokens;
    private int tokens;
    private boolean transferring;
    private boolean promptDone;

    Attempt(Sequence sequence, Placement placement, Loop loop, Listener listener) {
        this.sequence = sequence;
        this.placement = placement;
        this.booking = new Booking(sequence, placement);
        this.loop = loop;
        this.listener = listener;
        sequence.limitTo(placement.decode());
        Generation generation = sequence.nextAttempt().overtaking(placement.overtakes());
        placement.workers().forEach(worker -> worker.health().attempted());
        enter(Phase.DECODE_WAIT, placement.decode());
        this.stream = placement
                .decode()
                .start(
                        new Worker.Assignment(
                                generation, sequence.passthrough(), placement.prefill(), placement.usesDecodesDisk()),
                        this);
    }

    Outcome.Stage stage() {
        if (tokens > 0 || promptDone) {
            return Outcome.Stage.DECODE;
        }
        return booking.begun() ? Outcome.Stage.PREFILL : Outcome.Stage.RESERVED;
    }

    int tokens() {
        return tokens;
    }

    void close() {
        stream.cancel();
    }

    void onWorkerDown(Worker worker) {
        if (worker.equals(placement.decode()) || (worker.equals(placement.promptWorker()) && !decoding())) {
            blame(worker);
            listener.onFailure(this, new Fault(worker.health() + " went down", worker, Diagnosis.WORKER_DOWN));
        }
    }

    @Override
    public void onMessage(FromDecode message) {
        switch (message) {
            case Progress progress -> {
                cachedTokens = progress.cachedTokens();
                sequence.onProgress(booking.advance(progress, loop.nanoTime()), progress.scored());
                enterUnlessPreempted(Phase.PREFILL, transferring ? placement.prefill() : placement.decode());
                listener.onProgress(this);
            }
            case Token token -> onToken(token);
            case FromDecode.Reached(FromDecode.Milestone milestone) -> reach(milestone);
            case FromDecode.Finished(FinishReason reason) -> onFinished(reason);
            case Failure failure -> onFailure(failure);
        }
    }

    /** The decode worker left, hangs or broke the protocol. */
    @Override
    public void onLost(String reason) {
        Worker decode = placement.decode();
        decode.health().failed();
        blame(decode);
        listener.onFailure(this, new Fault("lost " + decode.health() + ": " + reason, decode, Diagnosis.WORKER_ERRORS));
    }

    @Override
    public void onPromptDone() {
        promptDone = true;
        int whole = sequence.knownTokens();
        sequence.onProgress(booking.advance(new Progress(cachedTokens, whole), loop.nanoTime()), List.of());
        sequence.onPromptDone();
        enter(Phase.DECODE, placement.decode());
        listener.onProgress(this);
    }

    @Override
    public void onCounted(Usage usage) {
        listener.onUnseenTokens(this, sequence.count(usage));
    }

    @Override
    public void onRejected(String reason) {
        listener.onRejected(this, new EndReason.Failed(EndReason.Cause.REJECTED_BY_ENGINE, reason, null));
    }

    private void onToken(Token token) {
        tokens++;
        enter(transferring ? Phase.TRANSFER : Phase.DECODE, placement.decode());
        if (!sequence.deliver(token, cachedTokens, loop.nanoTime())) {
            onLost("a token came out of order");
            return;
        }
        if (tokens == 2) {
            placement.workers().forEach(worker -> worker.health().succeeded());
        }
        sequence.failover().onTokens(tokens);
        listener.onToken(this);
    }

    private void onFinished(FinishReason told) {
        sequence.finishAsTold(told);
        FinishReason reason = sequence.finish();
        if (reason == null) {
            onLost("the output ended early");
            return;
        }
        if (tokens < 2) {
            // A reply that ends before its KV transfer says nothing of that, so it clears no failure. It still passes a
            // trial,
            // or traffic of only such replies could never close a breaker.
            placement.workers().stream()
                    .map(Worker::health)
                    .filter(health -> !transferring || health.onTrial())
                    .forEach(WorkerHealth::succeeded);
        }
        listener.onFinished(this, reason);
    }

    private void onFailure(Failure failure) {
        switch (failure.cause()) {
            case INVALID_REQUEST ->
                listener.onRejected(
                        this, new EndReason.Failed(EndReason.Cause.REJECTED_BY_WORKER, failure.message(), null));
            case GRAMMAR_FAILED ->
                listener.onRejected(
                        this, new EndReason.Failed(EndReason.Cause.UNENFORCEABLE_SCHEMA, failure.message(), null));
            case UNAVAILABLE -> {
                placement.decode().health().doubt();
                listener.onFailure(this, new Fault(failure.message(), placement.decode(), Diagnosis.WORKER_ERRORS));
            }
            case ENGINE_FAILED -> {
                // A second failure is held against the request.
                if (sequence.failover().onEngineFailure()) {
                    placement.decode().health().failed();
                }
                listener.onFailure(this, new Fault(failure.message(), placement.decode(), Diagnosis.WORKER_ERRORS));
            }
            case MISMATCH, PREFILL_LOST, KV_DAMAGED -> {
                Worker prefill = requireNonNullElse(placement.prefill(), placement.decode());
                prefill.health().failed();
                if (failure.cause() == Failure.Cause.PREFILL_LOST) {
                    blame(prefill);
                }
                sequence.failover().onTransferFailure();
                listener.onFailure(this, new Fault(failure.message(), prefill, Diagnosis.TRANSFER_STALLED));
            }
        }
    }

    /** The first token comes before the pages are confirmed; the second proves that they were. */
    private boolean decoding() {
        return tokens > 1 || promptDone;
    }

    /** A worker that the operator removed says nothing against its requests. */
    private void blame(Worker lost) {
        if (!lost.health().removed()) {
            sequence.failover().onLoss(lost, stage() != Outcome.Stage.RESERVED);
        }
    }

    private void reach(FromDecode.Milestone milestone) {
        transferring = milestone == FromDecode.Milestone.ROOM_OPENED;
        switch (milestone) {
            case ROOM_OPENED -> enterUnlessPreempted(Phase.PREFILL_WAIT, placement.prefill());
            case HANDED_OVER -> enter(Phase.DECODE, placement.decode());
            case PREEMPTED -> {
                enter(Phase.PREEMPTED, placement.decode());
                listener.onPreempted();
            }
        }
    }

    /** All that it takes to resume counts against the preemption. */
    private void enterUnlessPreempted(Phase phase, @Nullable Worker worker) {
        if (sequence.timeline().phase() != Phase.PREEMPTED) {
            enter(phase, worker);
        }
    }

    private void enter(Phase phase, @Nullable Worker worker) {
        sequence.timeline().enter(phase, sequence.failover().attempts(), worker, loop.nanoTime());
    }
}
