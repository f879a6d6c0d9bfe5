package dev.headgate.e2e.engines;

import com.fasterxml.jackson.databind.JsonNode;

/** One route's replies. All but {@link #whole} are for streams. */
interface ReplyWriter {
    JsonNode whole();

    /** Called if the engine sends its 200 before the first token. */
    default void begin() {}

    /** The newest token of a choice. */
    void token(int index);

    void end();

    void fail(Failure failure);
}
