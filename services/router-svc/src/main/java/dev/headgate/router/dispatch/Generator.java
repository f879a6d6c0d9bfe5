package dev.headgate.router.dispatch;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Token;
import java.util.List;
import java.util.OptionalInt;

/** What the public API needs of the cluster. Any thread may call it. */
public interface Generator {

    /**
     * Queues a request, or refuses it. Cancelling frees it on every service, and the observer may then hear a few more tokens but no
     * ending.
     */
    Handle start(Generation generation, Terms terms, Observer observer);

    /** The longest prompt plus output that the workers take; empty until one has reported. */
    OptionalInt maxSequenceTokens();

    interface Handle {
        /** The client left, or stopped reading. */
        void cancel(Ending.Cause cause);

        /** The output is complete although the model would go on: a stop string matched. */
        void finishEarly();
    }

    /** Called on the dispatcher's loop, so it must not block. */
    interface Observer {
        /** Each token of the output, once and in order, a final stop token included. */
        void onToken(Token token, int cachedPromptTokens);

        /** Before the first token, if they were asked for: the prompt's tokens but the first, with their logprobs. */
        default void onPromptScored(List<Token> tokens) {}

        void onEnd(Ending ending);
    }
}
