package dev.headgate.sim;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headgate.protocol.net.Cancellable;
import dev.headgate.router.workers.Listing;
import dev.headgate.router.workers.engine.Transport;
import java.net.URI;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/** The network between the first router and other engines. Each message takes a millisecond. */
final class VirtualEngines implements Transport {
    private static final Duration LATENCY = Duration.ofMillis(1);

    /** The engine's end of one request. */
    final class Connection {
        private final Listener listener;
        private boolean headSent;
        boolean closed;

        Connection(Listener listener) {
            this.listener = listener;
        }

        void answer(int status, String body) {
            write(status, "application/json", body);
            end();
        }

        void event(String data) {
            write(200, "text/event-stream", "data: " + data + "\n\n");
        }

        void end() {
            deliver(listener::onEnd);
        }

        void reset() {
            deliver(() -> listener.onLost("Connection was closed"));
        }

        private void write(int status, String type, String text) {
            if (!headSent) {
                headSent = true;
                deliver(() -> listener.onHead(status, type));
            }
            deliver(() -> listener.onData(text.getBytes(UTF_8)));
        }

        private void deliver(Runnable message) {
            world.after(
                    LATENCY,
                    () -> router.execute(() -> {
                        if (!closed) {
                            message.run();
                        }
                    }));
        }
    }

    private final World world;
    private final Host router;
    private final Map<URI, BatchingEngine> engines = new HashMap<>();

    VirtualEngines(World world, Host router) {
        this.world = world;
        this.router = router;
    }

    URI start(BatchingEngine engine) {
        URI url = URI.create("http://10.0.0." + engines.size() + ":1");
        engines.put(url, engine);
        return url;
    }

    boolean areIdle() {
        return engines.values().stream().allMatch(BatchingEngine::isIdle);
    }

    @Override
    public Cancellable send(Listing to, String path, Map<String, String> headers, byte[] body, Listener listener) {
        var connection = new Connection(listener);
        world.after(LATENCY, () -> engines.get(to.url()).accept(path, body, connection));
        return () -> connection.closed = true;
    }
}
