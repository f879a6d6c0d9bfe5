package dev.headgate.engine;

import dev.headgate.protocol.cache.Slots;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Held;
import dev.headgate.protocol.message.Progress;
import dev.headgate.protocol.message.Token;
import java.util.List;

/** What the engine reports about a job, on the engine's thread. */
public sealed interface JobEvent {

    /** A prompt was admitted or grew by a chunk. A {@link Job.Lend} gets its token with the last chunk. */
    record Prefilled(Progress progress, Slots slots, List<Token> firstTokens) implements JobEvent {}

    /** Fill {@code slots}, after the pages that are {@code held}, with this generation's KV; then call {@link Engine.Ticket#filled}. */
    record Reserved(Generation generation, Slots slots, Held held) implements JobEvent {}

    /** It gave up its pages to older jobs, and waits for new ones. */
    record Preempted() implements JobEvent {}

    record Emitted(Token token) implements JobEvent {}

    /** The job holds nothing any more. */
    record Finished(FinishReason reason) implements JobEvent {}

    record Failed(Failure failure) implements JobEvent {}
}
