package dev.headgate.router.telemetry;

import dev.headgate.protocol.message.Token;
import dev.headgate.router.explain.recording.Speedometer;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import java.util.OptionalInt;
import java.util.function.Consumer;

/** Times and counts each request's tokens as they come. */
public record TimedGenerator(Generator cluster, RouterMetrics metrics, Speedometer speedometer) implements Generator {
    @Override
    public Handle start(GenerationRequest request, Consumer<Event> listener) {
        return cluster.start(request, new Watch(request).andThen(listener));
    }

    @Override
    public OptionalInt maxSequenceTokens() {
        return cluster.maxSequenceTokens();
    }

    private final class Watch implements Consumer<Event> {
        private final long arrivedNanos;
        private final long[] lastTokenNanos;
        private int tokens;

        Watch(GenerationRequest request) {
            this.arrivedNanos = System.nanoTime() - request.context().elapsed().toNanos();
            this.lastTokenNanos = new long[request.choices()];
        }

        @Override
        public void accept(Event event) {
            if (event instanceof NextToken(int choice, Token token, int _)) {
                long now = System.nanoTime();
                if (tokens++ == 0) {
                    speedometer.onFirstToken(now - arrivedNanos);
                } else if (token.index() > 0) {
                    metrics.countTokenGap(now - lastTokenNanos[choice]);
                    speedometer.onTokenGap(now - lastTokenNanos[choice]);
                }
                speedometer.onTokens(1);
                lastTokenNanos[choice] = now;
            } else if (event instanceof Ended(Outcome outcome)) {
                // Those of a reply that another engine sent whole.
                speedometer.onTokens(Math.max(0, outcome.outputTokens() - tokens));
            }
        }
    }
}
