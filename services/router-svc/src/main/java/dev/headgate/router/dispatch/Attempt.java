package dev.headgate.router.dispatch;

import dev.headgate.protocol.message.Cost;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FromDecode;
import dev.headgate.protocol.message.Progress;
import dev.headgate.protocol.message.ToDecode;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Network;
import dev.headgate.protocol.net.Route;
import dev.headgate.router.fleet.WorkerLink;
import java.time.Duration;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** One stream to a decode worker, on behalf of one request. */
final class Attempt {
    interface Listener {
        /** The prompt came further, so its worker has less to do. */
        void onProgress(Attempt attempt);

        void onToken(Attempt attempt);

        void onPreempted();

        void onFinished(Attempt attempt);

        void onFailure(Attempt attempt, Failure failure);

        /** The decode worker left, hangs or broke the protocol. */
        void onLost(Attempt attempt, String reason);
    }

    /** Long enough for the worker's report to carry the cost of this prompt's own first chunk. */
    private static final Duration CALIBRATION_DELAY = Duration.ofSeconds(1);

    final Request request;
    final Placement placement;
    private final int promptTokens;
    private final int number;
    private final Channel<FromDecode, ToDecode> channel;
    private @Nullable Progress progress;
    private long progressNanos;
    private OptionalLong firstChunkNanos = OptionalLong.empty();
    private int tokens;
    private boolean reported;
    private boolean inRoom;

    Attempt(Request request, Placement placement, Loop loop, Network network, Listener listener) {
        this.request = request;
        this.placement = placement;
        this.promptTokens = request.knownTokens();
        this.number = request.attempts + 1;
        request.timeline.enter(Phase.DECODE_WAIT, number, placement.decode(), loop.nanoTime());
        this.channel =
                Channel.connect(loop, network, placement.decode().url(), Route.GENERATE, new Answers(loop, listener));
        WorkerLink prefill = placement.prefill();
        channel.send(new ToDecode.Start(
                placement.decode().peer(),
                request.nextAttempt().overtaking(placement.overtakes()),
                prefill == null ? null : prefill.peer(),
                placement.usesDecodesDisk()));
    }

    Outcome.Stage stage() {
        if (tokens > 0) {
            return Outcome.Stage.DECODE;
        }
        return progress == null ? Outcome.Stage.RESERVED : Outcome.Stage.PREFILL;
    }

    int tokens() {
        return tokens;
    }

    /** The first token comes before the pages are confirmed; the second proves that they were. */
    boolean decoding() {
        return tokens > 1;
    }

    /** Prompt tokens still to be computed, as far as the router has heard. */
    int pendingTokens() {
        return tokens > 0 ? 0 : promptTokens - computedTokens();
    }

    double pendingSeconds() {
        return cost().prefillSeconds(promptTokens - pendingTokens(), promptTokens);
    }

    /** What is left after the chunk that may be running. */
    double secondsAfterNextChunk() {
        return cost().prefillSeconds(promptTokens - Math.max(0, pendingTokens() - cost().chunkTokens()), promptTokens);
    }

    /** How much of its next chunk is likely to be done, going by the time since the last. */
    double secondsIntoChunk(long nowNanos) {
        return progress == null
                ? 0
                : Math.min(Seconds.between(progressNanos, nowNanos), pendingSeconds() - secondsAfterNextChunk());
    }

    boolean calibrated(long nowNanos) {
        return firstChunkNanos.isPresent() && nowNanos - firstChunkNanos.getAsLong() > CALIBRATION_DELAY.toNanos();
    }

    /** Whether the decode worker's last report counted this attempt's pages. */
    boolean reported() {
        return reported;
    }

    void onDecodeReport() {
        reported = progress != null;
    }

    void close() {
        channel.close();
    }

    private int computedTokens() {
        return progress == null ? placement.reuse().tokens() : progress.computedTokens();
    }

    private Cost cost() {
        return placement.promptWorker().cost();
    }

    private void advance(Progress latest, long nowNanos) {
        int computed = latest.computedTokens()
                - Math.max(latest.cachedTokens(), progress == null ? 0 : progress.computedTokens());
        if (computed > 0 && tokens == 0) {
            request.computedTokens += computed;
            firstChunkNanos = OptionalLong.of(firstChunkNanos.orElse(nowNanos));
        }
        request.started = true;
        request.score(latest.scored());
        progress = latest;
        progressNanos = nowNanos;
    }

    private final class Answers implements Channel.Listener<FromDecode> {
        private final Loop loop;
        private final Listener listener;

        Answers(Loop loop, Listener listener) {
            this.loop = loop;
            this.listener = listener;
        }

        @Override
        public void onMessage(FromDecode message) {
            switch (message) {
                case Progress latest -> {
                    advance(latest, loop.nanoTime());
                    enterUnlessPreempted(Phase.PREFILL, inRoom ? placement.prefill() : placement.decode());
                    listener.onProgress(Attempt.this);
                }
                case Token token -> {
                    tokens++;
                    enter(inRoom ? Phase.TRANSFER : Phase.DECODE, placement.decode());
                    if (request.deliver(token, progress == null ? 0 : progress.cachedTokens(), loop.nanoTime())) {
                        listener.onToken(Attempt.this);
                    } else {
                        onLost("a token came out of order");
                    }
                }
                case FromDecode.Reached(FromDecode.Milestone milestone) -> reach(milestone);
                case FromDecode.Finished _ when request.finish == null -> onLost("the output ended early");
                case FromDecode.Finished _ -> listener.onFinished(Attempt.this);
                case Failure failure -> listener.onFailure(Attempt.this, failure);
            }
        }

        private void reach(FromDecode.Milestone milestone) {
            inRoom = milestone == FromDecode.Milestone.ROOM_OPENED;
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
        private void enterUnlessPreempted(Phase phase, @Nullable WorkerLink worker) {
            if (request.timeline.phase() != Phase.PREEMPTED) {
                enter(phase, worker);
            }
        }

        private void enter(Phase phase, @Nullable WorkerLink worker) {
            request.timeline.enter(phase, number, worker, loop.nanoTime());
        }

        @Override
        public void onLost(String reason) {
            listener.onLost(Attempt.this, reason);
        }
    }
}
