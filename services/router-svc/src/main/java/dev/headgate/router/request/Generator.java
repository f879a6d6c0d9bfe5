package dev.headgate.router.request;

import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Token;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.Consumer;

/** What the public API needs of a model's workers. Any thread may call it. */
public interface Generator {

    /** @param listener is called on the dispatcher's loop, or at once, and so must not block */
    Handle start(GenerationRequest request, Consumer<Event> listener);

    /** The longest prompt plus output that the workers take; empty until one has reported. */
    OptionalInt maxSequenceTokens();

    /** The listener may hear a few more tokens after either call. */
    interface Handle {
        /** Frees the whole request on every service. */
        void cancel(EndReason.Cause cause);

        /** The choice is complete although the model would go on, as when a stop string has matched. */
        void finishEarly(int choice);
    }

    sealed interface Event {}

    /** Before the first token, if they were asked for: the prompt's tokens but the first, with their logprobs. */
    record PromptScored(int choice, List<Token> tokens) implements Event {}

    /** Each token of a choice, once and in order, a final stop token included. */
    record NextToken(int choice, Token token, int cachedPromptTokens) implements Event {}

    /** Another engine's own count, before the end. It replaces the estimate and the tokens that were seen. */
    record Counted(Usage usage) implements Event {}

    record ChoiceFinished(int choice, FinishReason reason) implements Event {}

    /** Always comes, once and last, also for a request that was refused or cancelled. */
    record Ended(Outcome outcome) implements Event {}
}
