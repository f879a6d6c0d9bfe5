package dev.headgate.router.api.pipeline;

import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.request.Usage;
import io.vertx.core.buffer.Buffer;
import java.util.List;
import java.util.Optional;

/** Writes one request's reply in its dialect: either whole, or as the events of a stream. */
public interface ReplyWriter {
    /** @param choices each of them whole, in order */
    Buffer whole(List<Output> choices, Usage usage);

    /**
     * Any number of events.
     *
     * @param isFirst of its choice
     * @param usage of all choices so far
     */
    Buffer chunk(Output output, boolean isFirst, Usage usage);

    /** The events that end a stream which has gone well. */
    Buffer end(Usage usage);

    /** The events that end a stream which has failed. Empty for the one of the dialect's {@link ErrorFormat}. */
    default Optional<Buffer> failure(ApiError error) {
        return Optional.empty();
    }
}
