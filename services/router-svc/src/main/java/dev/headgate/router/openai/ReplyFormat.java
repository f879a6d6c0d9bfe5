package dev.headgate.router.openai;

import io.vertx.core.buffer.Buffer;
import java.util.List;

/** One request's replies, in its route's shapes. */
sealed interface ReplyFormat permits ReplyJson, GenerateJson {
    /** @param choices each of them whole, in order */
    Buffer whole(List<Output> choices, Output.Usage usage);

    /**
     * One event, or none.
     *
     * @param isFirst of its choice
     * @param usage of all choices so far
     */
    Buffer chunk(Output output, boolean isFirst, Output.Usage usage);

    /** What follows the last chunk. */
    Buffer afterChunks(Output.Usage usage);
}
