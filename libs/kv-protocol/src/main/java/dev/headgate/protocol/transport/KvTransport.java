package dev.headgate.protocol.transport;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Peer;
import java.io.IOException;
import java.util.concurrent.CompletionStage;

/** Reads announced blocks. It checks nothing about their content: the KV transfer does that. */
public interface KvTransport {

    /** Gets ready to read one transfer session's blocks. */
    Reader open(Peer prefill, String sessionId, Exposure exposure) throws IOException;

    interface Reader extends AutoCloseable {
        /** The transport's name, as {@code --kv-transport} spells it. */
        String name();

        /**
         * Fills {@code destination} with the block. The result always completes, on any thread, and not before the
         * copy has finished or can no longer land.
         */
        CompletionStage<?> read(Block block, Destination destination);

        /** Call once no read is pending. */
        @Override
        void close();
    }

    /** Uses {@code fallback} for the peers that this transport cannot open. */
    default KvTransport orElse(KvTransport fallback) {
        return (prefill, sessionId, exposure) -> {
            try {
                return open(prefill, sessionId, exposure);
            } catch (IOException _) {
                return fallback.open(prefill, sessionId, exposure);
            }
        };
    }
}
