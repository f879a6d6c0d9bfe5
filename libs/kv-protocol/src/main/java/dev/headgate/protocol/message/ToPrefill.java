package dev.headgate.protocol.message;

import com.fasterxml.jackson.annotation.JsonTypeInfo;
import dev.headgate.protocol.cache.Fingerprint;

/** What decode sends in a transfer session. The stream's heartbeats renew the lease; closing it aborts the prefill. */
@JsonTypeInfo(use = JsonTypeInfo.Id.SIMPLE_NAME, property = "type")
public sealed interface ToPrefill {

    /**
     * Asks for the KV of the generation's known tokens, less what is {@code held} by the worker {@code decode}.
     *
     * @param room the transfer session's id
     */
    record Open(String room, String epoch, Fingerprint fingerprint, Generation generation, Held held, Peer decode)
            implements ToPrefill {
        public int heldPages() {
            return held.pages().size();
        }
    }

    /** Every block has been read and checked. */
    record Release() implements ToPrefill {}
}
