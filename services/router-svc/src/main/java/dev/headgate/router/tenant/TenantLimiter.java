package dev.headgate.router.tenant;

import dev.headgate.protocol.message.Token;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Tenant;
import dev.headgate.router.request.Usage;
import java.util.OptionalInt;
import java.util.function.Consumer;

/** Lets a request reach the cluster only within its tenant's limits. It refuses at once, on the caller's thread. */
public record TenantLimiter(Generator cluster, Allowances allowances, Consumer<Outcome> refusals) implements Generator {
    @Override
    public Handle start(GenerationRequest request, Consumer<Event> listener) {
        Tenant tenant = request.context().tenant();
        return switch (allowances.of(tenant.name()).admit(request.promptTokens())) {
            case Allowance.Pass pass ->
                cluster.start(request, event -> {
                    // First, since the client's next request may follow at once.
                    charge(pass, request, event);
                    listener.accept(event);
                });
            case Allowance.Refused(EndReason.Failed reason) -> {
                Outcome outcome =
                        Outcome.refused(request.id(), tenant, reason, request.promptTokens(), request.model());
                refusals.accept(outcome);
                listener.accept(new Ended(outcome));
                yield new Over();
            }
        };
    }

    @Override
    public OptionalInt maxSequenceTokens() {
        return cluster.maxSequenceTokens();
    }

    private static void charge(Allowance.Pass pass, GenerationRequest request, Event event) {
        if (event instanceof NextToken(int choice, Token token, int _)) {
            boolean servesPrompt = token.index() == 0 && request.computesPrompt(choice);
            pass.onToken(servesPrompt ? request.generationOf(choice).promptIds().length : 0);
        } else if (event instanceof Counted(Usage usage)) {
            pass.recount(usage);
        } else if (event instanceof Ended(Outcome outcome)) {
            pass.settle(outcome);
        }
    }

    private record Over() implements Handle {
        @Override
        public void cancel(EndReason.Cause cause) {}

        @Override
        public void finishEarly(int choice) {}
    }
}
