package dev.headgate.router.workers.engine;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.EventSplitter;
import dev.headgate.router.relay.ReplyReader;
import dev.headgate.router.relay.ServerEvent;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.workers.Listing;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Talks to one address, with the workers' key. */
public final class EngineClient {
    /** Of a whole reply, or of one event. */
    private static final int MOST_BYTES = 128 << 20;

    private static final Duration PATIENCE = Duration.ofSeconds(5);

    private final Listing listing;
    private final Loop loop;
    private final Transport transport;
    private final @Nullable String key;

    EngineClient(Listing listing, Loop loop, Transport transport, @Nullable String key) {
        this.listing = listing;
        this.loop = loop;
        this.transport = transport;
        this.key = key;
    }

    public Listing listing() {
        return listing;
    }

    public Loop loop() {
        return loop;
    }

    /** For a route that answers at once. Fails with an {@link IOException} that says why no answer came. */
    public CompletableFuture<Answer> get(String path) {
        return ask(path, null);
    }

    /** Likewise. */
    public CompletableFuture<Answer> post(String path, JsonNode body) {
        return ask(path, Trees.bytes(body));
    }

    public Cancellable send(EngineRequest request, ReplyListener listener) {
        return send(request.route().path(), request.headers(), request.body().bytes(), listener);
    }

    /** @param body null for a GET */
    public Cancellable send(String path, Map<String, String> given, byte @Nullable [] body, ReplyListener listener) {
        Map<String, String> headers = new HashMap<>(given);
        if (key != null) {
            headers.put("authorization", "Bearer " + key);
        }
        if (body != null) {
            headers.put("content-type", "application/json");
        }
        var reading = new Reading(listener);
        reading.call = transport.send(listing, path, headers, body, reading);
        return reading.call;
    }

    private CompletableFuture<Answer> ask(String path, byte @Nullable [] body) {
        var answer = new CompletableFuture<Answer>();
        ReplyListener listener =
                whole(answer::complete, reason -> answer.completeExceptionally(new IOException(reason)));
        Cancellable call = send(path, Map.of(), body, listener);
        Cancellable timer = loop.schedule(PATIENCE, () -> {
            call.cancel();
            listener.onLost("it did not answer " + path + " within " + PATIENCE.toSeconds() + " s");
        });
        return answer.whenComplete((_, _) -> timer.cancel());
    }

    /** For a reply that is not to be a stream. */
    public static ReplyListener whole(Consumer<Answer> onAnswer, Consumer<String> onLost) {
        return new ReplyListener() {
            @Override
            public void onEvents(List<ServerEvent> events) {}

            @Override
            public void onStreamEnd() {
                onLost.accept("it answered with a stream");
            }

            @Override
            public void onWhole(Answer answer) {
                onAnswer.accept(answer);
            }

            @Override
            public void onLost(String reason) {
                onLost.accept(reason);
            }
        };
    }

    private static final class Reading implements Transport.Listener {
        private final ReplyListener listener;
        private final ByteArrayOutputStream whole = new ByteArrayOutputStream();
        private Cancellable call = () -> {};
        private @Nullable EventSplitter events;
        private int status;
        private String contentType = "";

        Reading(ReplyListener listener) {
            this.listener = listener;
        }

        @Override
        public void onHead(int status, String contentType) {
            this.status = status;
            this.contentType = contentType;
            events = status == 200 && contentType.startsWith(ReplyReader.EVENT_STREAM) ? new EventSplitter() : null;
        }

        @Override
        public void onData(byte[] bytes) {
            if ((events == null ? whole.size() : events.heldBytes()) + bytes.length > MOST_BYTES) {
                call.cancel();
                listener.onLost("its reply is over " + (MOST_BYTES >> 20) + " MiB");
            } else if (events == null) {
                whole.writeBytes(bytes);
            } else {
                listener.onEvents(events.push(bytes));
            }
        }

        @Override
        public void onEnd() {
            if (events == null) {
                listener.onWhole(new Answer(status, contentType, whole.toByteArray()));
            } else {
                listener.onStreamEnd();
            }
        }

        @Override
        public void onLost(String reason) {
            listener.onLost(reason);
        }
    }
}
