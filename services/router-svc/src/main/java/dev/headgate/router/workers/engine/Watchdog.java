package dev.headgate.router.workers.engine;

import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.request.Seconds;
import java.time.Duration;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Finds an engine that hangs behind a green health route. When it has owed output for longer than its work explains,
 * it is asked for one token. If nothing comes of that either, it hangs, until such a probe is answered.
 */
final class Watchdog {
    private static final Duration PROBE_PAUSE = Duration.ofSeconds(2);

    private final Loop loop;
    final double timeoutSeconds;
    private final Function<ReplyListener, Cancellable> prober;
    private @Nullable Cancellable probe;
    private long probeNanos;
    private long checkedNanos;

    /** It adds up across requests, since each may be cut off at its deadline before the silence is long. */
    private double silentSeconds;

    private double probedAtSeconds;
    private boolean hung;

    Watchdog(Loop loop, Duration timeout, Function<ReplyListener, Cancellable> prober) {
        this.loop = loop;
        this.timeoutSeconds = Seconds.of(timeout);
        this.prober = prober;
        this.checkedNanos = loop.nanoTime();
        this.probeNanos = checkedNanos - PROBE_PAUSE.toNanos();
    }

    boolean hung() {
        return hung;
    }

    double silentSeconds() {
        return silentSeconds;
    }

    /** 0 until its silence has called for a probe, and that is unanswered too. */
    int stuckSeconds() {
        return probe != null && silentSeconds - probedAtSeconds > 1 ? (int) silentSeconds : 0;
    }

    void onLife() {
        silentSeconds = 0;
        checkedNanos = loop.nanoTime();
        hung = false;
        stop();
    }

    /**
     * Call it about once a second.
     *
     * @param owing whether it has any request of ours
     * @param explainedSeconds how long those may rightly keep it silent
     */
    void check(boolean owing, double explainedSeconds) {
        long now = loop.nanoTime();
        // A pause of the router's own is not the engine's silence.
        silentSeconds += owing || probe != null ? Math.min(2, Seconds.between(checkedNanos, now)) : 0;
        checkedNanos = now;
        if (probe == null) {
            if ((hung || (owing && silentSeconds > timeoutSeconds / 3 + explainedSeconds))
                    && now - probeNanos >= PROBE_PAUSE.toNanos()) {
                probedAtSeconds = silentSeconds;
                probeNanos = now;
                probe = prober.apply(EngineClient.whole(this::onAnswer, _ -> probe = null));
            }
        } else if (silentSeconds - probedAtSeconds > (hung ? timeoutSeconds : timeoutSeconds * 2 / 3)) {
            hung = true;
            stop();
        }
    }

    /** A refusal does not show that it computes. It is still the best that some engines will answer to a probe. */
    private void onAnswer(Answer answer) {
        probe = null;
        if (answer.isOk() || (hung && answer.status() < 500)) {
            onLife();
        } else if (silentSeconds - probedAtSeconds > 1 || silentSeconds > 10 * timeoutSeconds) {
            hung = true;
        }
    }

    void stop() {
        if (probe != null) {
            probe.cancel();
            probe = null;
        }
    }
}
