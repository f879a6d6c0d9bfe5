package dev.headgate.router.workers.engine;

import dev.headgate.protocol.net.Cancellable;
import dev.headgate.router.workers.Listing;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** HTTP, so that the simulation can stand in for it. It calls back on the loop, and never from inside {@link #send}. */
public interface Transport {
    /** Hears one reply, until it has ended, is lost or is cancelled. */
    interface Listener {
        void onHead(int status, String contentType);

        void onData(byte[] bytes);

        void onEnd();

        void onLost(String reason);
    }

    /**
     * Cancelling closes the connection, which is how every engine takes an abort.
     *
     * @param body null for a GET
     */
    Cancellable send(Listing to, String path, Map<String, String> headers, byte @Nullable [] body, Listener listener);
}
