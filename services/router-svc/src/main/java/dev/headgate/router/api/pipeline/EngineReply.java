package dev.headgate.router.api.pipeline;

import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.relay.Answer;
import io.vertx.core.buffer.Buffer;
import java.util.Optional;

/** What becomes of another engine's reply on its way to the client. It runs on the request's event loop. */
public interface EngineReply {
    EngineReply UNCHANGED = new EngineReply() {};

    /** @param events whole ones */
    default Buffer events(byte[] events) {
        return Buffer.buffer(events);
    }

    /** @param answer a whole reply, or the events that end a stream */
    default Buffer last(Answer answer) {
        return Buffer.buffer(answer.body());
    }

    /** Whether the engine writes its errors as the client's API does. */
    default boolean keepsErrors() {
        return true;
    }

    /** As in {@link ReplyWriter#failure}. */
    default Optional<Buffer> failure(ApiError error) {
        return Optional.empty();
    }
}
