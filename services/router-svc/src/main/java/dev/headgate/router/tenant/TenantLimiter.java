package dev.headgate.router.tenant;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.dispatch.Ending;
import dev.headgate.router.dispatch.Generator;
import dev.headgate.router.dispatch.Outcome;
import dev.headgate.router.dispatch.Terms;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.Consumer;

/** Lets a request reach the cluster only within its tenant's limits. It refuses at once, on the caller's thread. */
public final class TenantLimiter implements Generator {
    private final Generator cluster;
    private final Allowances allowances;
    private final Consumer<Outcome> refusals;

    /** @param cluster must report its outcomes to {@link Allowances#settle} */
    public TenantLimiter(Generator cluster, Allowances allowances, Consumer<Outcome> refusals) {
        this.cluster = cluster;
        this.allowances = allowances;
        this.refusals = refusals;
    }

    @Override
    public Handle start(Generation generation, Terms terms, Observer observer) {
        int promptTokens = generation.promptIds().length;
        Allowance allowance = allowances.of(terms.tenant().name());
        return switch (terms.follows() ? allowance.follow(promptTokens) : allowance.admit(promptTokens)) {
            case Allowance.Pass pass -> new Running(cluster.start(generation, terms, new Meter(observer, pass)), pass);
            case Allowance.Refused(Ending.Failed ending) -> {
                refusals.accept(Outcome.refused(generation.requestId(), terms.tenant(), ending, promptTokens));
                observer.onEnd(ending);
                yield new Ended();
            }
        };
    }

    @Override
    public OptionalInt maxSequenceTokens() {
        return cluster.maxSequenceTokens();
    }

    private record Meter(Observer client, Allowance.Pass pass) implements Observer {
        @Override
        public void onToken(Token token, int cachedPromptTokens) {
            pass.chargeOutputToken();
            client.onToken(token, cachedPromptTokens);
        }

        @Override
        public void onPromptScored(List<Token> tokens) {
            client.onPromptScored(tokens);
        }

        @Override
        public void onEnd(Ending ending) {
            pass.release(); // First, since the client's next request may follow at once.
            client.onEnd(ending);
        }
    }

    /** No ending follows either call, so each releases the pass itself. */
    private record Running(Handle request, Allowance.Pass pass) implements Handle {
        @Override
        public void cancel(Ending.Cause cause) {
            request.cancel(cause);
            pass.release();
        }

        @Override
        public void finishEarly() {
            request.finishEarly();
            pass.release();
        }
    }

    private record Ended() implements Handle {
        @Override
        public void cancel(Ending.Cause cause) {}

        @Override
        public void finishEarly() {}
    }
}
