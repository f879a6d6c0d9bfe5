package dev.headgate.protocol.transport;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.Outgoing;
import dev.headgate.protocol.http.Http2Network;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Peer;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import io.netty.buffer.Unpooled;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.buffer.impl.BufferImpl;
import io.vertx.core.http.HttpClientRequest;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServerRequest;
import java.io.IOException;
import java.io.Reader;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Pulls each block as one response, on a connection of its own so that bulk data delays no token or heartbeat. */
public final class Http2Transport implements KvTransport, AutoCloseable {
    public static final String PATH = "/internal/block";

    private static final Duration READ_TIMEOUT = Duration.ofSeconds(10);

    /** The blocks that open transfer sessions keep pinned. Asked on the loop. */
    @FunctionalInterface
    public interface Source {
        @Nullable
        MemorySegment pinned(String sessionId, Block.Kind kind, int index);
    }

    /** The same, but it only finds a block, and leaves the reading to another thread. */
    @FunctionalInterface
    public interface Finder {
        @Nullable
        Supplier<Outgoing> find(String sessionId, Block.Kind kind, int index);
    }

    private final VertxLoop loop;
    private final Http2Network network;

    /** @param network one that carries nothing else */
    public Http2Transport(VertxLoop loop, Http2Network network) {
        this.loop = loop;
        this.network = network;
    }

    /** The lending side of {@link #PATH}. It serves only what a transfer session has pinned. */
    public static void serve(Loop loop, HttpServerRequest request, Source source) {
        Finder finder = (sessionId, kind, index) -> {
            MemorySegment block = source.pinned(sessionId, kind, index);
            return block == null ? null : () -> Outgoing.of(block);
        };
        serve(loop, request, finder, Runnable::run);
    }

    /** A block that is reused before {@code reader} gets to it goes out stale, but its session is then never confirmed. */
    public static void serve(Loop loop, HttpServerRequest request, Finder finder, Executor reader) {
        String sessionId = request.getParam("room", "");
        Block.Kind kind;
        int index;
        try {
            kind = Block.Kind.valueOf(request.getParam("kind", ""));
            index = Integer.parseInt(request.getParam("index", ""));
        } catch (IllegalArgumentException _) {
            request.response().setStatusCode(400).end();
            return;
        }
        loop.execute(() -> {
            Supplier<Outgoing> block = finder.find(sessionId, kind, index);
            if (block == null) {
                request.response().setStatusCode(410).end();
            } else {
                var _ = CompletableFuture.supplyAsync(block, reader)
                        .whenCompleteAsync(
                                (outgoing, failure) -> {
                                    if (failure == null) {
                                        request.response()
                                                .end(BufferImpl.buffer(Unpooled.wrappedBuffer(
                                                        outgoing.bytes().asByteBuffer())))
                                                .onComplete(_ -> outgoing.sent().run());
                                    } else {
                                        request.response().setStatusCode(500).end();
                                    }
                                },
                                loop);
            }
        });
    }

    @Override
    public Reader open(Peer prefill, String sessionId, Exposure exposure) {
        String query = PATH + "?room=" + URLEncoder.encode(sessionId, StandardCharsets.UTF_8);
        return new Reader() {
            @Override
            public String name() {
                return "http2";
            }

            @Override
            public CompletionStage<?> read(Block block, Destination destination) {
                String path = query + "&kind=" + block.kind() + "&index=" + block.index();
                return destination.fillFrom(host -> {
                    var read = new Read(host);
                    loop.execute(() -> read.start(prefill.url(), path));
                    return read.result;
                });
            }

            @Override
            public void close() {}
        };
    }

    @Override
    public void close() {
        network.close();
    }

    /** Writing and ending share a lock, so that no byte lands after the result is known. */
    private final class Read {
        private final CompletableFuture<@Nullable Void> result = new CompletableFuture<>();
        private final MemorySegment destination;
        private Cancellable timeout = () -> {};
        private @Nullable HttpClientRequest request;
        private long received;

        Read(MemorySegment destination) {
            this.destination = destination;
        }

        synchronized void start(URI peer, String path) {
            timeout = loop.schedule(
                    READ_TIMEOUT, () -> fail(new IOException("not read within " + READ_TIMEOUT.toSeconds() + " s")));
            network.request(HttpMethod.GET, peer, path).onFailure(this::fail).onSuccess(this::send);
        }

        private synchronized void send(HttpClientRequest opened) {
            request = opened.exceptionHandler(this::fail);
            opened.send().onFailure(this::fail).onSuccess(response -> {
                response.exceptionHandler(this::fail);
                if (response.statusCode() == 200) {
                    response.handler(this::write).endHandler(_ -> end());
                } else {
                    fail(new IOException(Http2Network.refusal(response.statusCode(), PATH)));
                }
            });
        }

        private synchronized void write(Buffer data) {
            if (result.isDone()) {
                return;
            }
            if (data.length() > destination.byteSize() - received) {
                fail(new IOException("the block is longer than " + destination.byteSize() + " bytes"));
                return;
            }
            ((BufferImpl) data)
                    .byteBuf()
                    .getBytes(0, destination.asSlice(received, data.length()).asByteBuffer());
            received += data.length();
        }

        private synchronized void end() {
            if (received < destination.byteSize()) {
                fail(new IOException("got " + received + " of " + destination.byteSize() + " bytes"));
            } else if (result.complete(null)) {
                loop.execute(timeout::cancel);
            }
        }

        private synchronized void fail(Throwable cause) {
            if (result.completeExceptionally(cause)) {
                loop.execute(timeout::cancel);
                if (request != null) {
                    request.reset();
                }
            }
        }
    }
}
