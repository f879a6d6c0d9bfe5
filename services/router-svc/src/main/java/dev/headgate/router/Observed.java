package dev.headgate.router;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.dispatch.Ending;
import dev.headgate.router.dispatch.Generator;
import dev.headgate.router.dispatch.Terms;
import java.util.List;
import java.util.OptionalInt;

/** Starts each request's span, and times the gaps between its tokens. */
record Observed(Generator cluster, RequestSpans spans, RouterMetrics metrics) implements Generator {
    @Override
    public Handle start(Generation generation, Terms terms, Observer client) {
        return cluster.start(spans.start(generation, terms), terms, new Observer() {
            private long lastTokenNanos;

            @Override
            public void onToken(Token token, int cachedPromptTokens) {
                long now = System.nanoTime();
                if (token.index() > 0) {
                    metrics.countTokenGap(now - lastTokenNanos);
                }
                lastTokenNanos = now;
                client.onToken(token, cachedPromptTokens);
            }

            @Override
            public void onPromptScored(List<Token> tokens) {
                client.onPromptScored(tokens);
            }

            @Override
            public void onEnd(Ending ending) {
                client.onEnd(ending);
            }
        });
    }

    @Override
    public OptionalInt maxSequenceTokens() {
        return cluster.maxSequenceTokens();
    }
}
