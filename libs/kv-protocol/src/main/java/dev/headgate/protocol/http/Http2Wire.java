package dev.headgate.protocol.http;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Wire;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.parsetools.RecordParser;
import io.vertx.core.streams.ReadStream;
import io.vertx.core.streams.WriteStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One HTTP/2 stream as a {@link Wire}: a frame is a line of the request or response body.
 *
 * <p>Either side closes by ending its body, and the other follows. So aborts need no RST_STREAM, of which a burst
 * makes servers drop the whole connection. Reading is never paused, because one paused stream stalls its neighbours.
 */
final class Http2Wire implements Wire {
    /** Enough for a prompt of several million token ids. */
    private static final int MAX_FRAME_BYTES = 32 << 20;

    private static final Duration CLOSE_GRACE = Duration.ofSeconds(10);

    private final Loop loop;
    private final List<Buffer> unsent = new ArrayList<>();
    private @Nullable Listener listener;
    private @Nullable WriteStream<Buffer> out;
    private Runnable reset = () -> {};
    private Cancellable grace = () -> {};
    private boolean closed;
    private boolean peerClosed;

    Http2Wire(Loop loop) {
        this.loop = loop;
    }

    void listen(Listener listener) {
        this.listener = listener;
    }

    /** Call on the loop. {@code reset} frees the stream if the peer never answers our close. */
    void writeTo(WriteStream<Buffer> stream, Runnable reset) {
        this.out = stream;
        this.reset = reset;
        unsent.forEach(stream::write);
        unsent.clear();
        if (closed) {
            end(stream);
        }
    }

    /** Call on the stream's own context, before it delivers any data. */
    void readFrom(ReadStream<Buffer> stream) {
        RecordParser lines = RecordParser.newDelimited("\n", line -> {
                    byte[] frame = line.getBytes();
                    loop.execute(() -> deliver(frame));
                })
                .maxRecordSize(MAX_FRAME_BYTES)
                .exceptionHandler(_ -> {
                    stream.handler(_ -> {});
                    lost("a frame is longer than " + MAX_FRAME_BYTES + " bytes");
                });
        stream.handler(lines).exceptionHandler(this::lost).endHandler(_ -> lost("closed by the peer"));
    }

    void lost(Throwable cause) {
        lost(Objects.requireNonNullElse(cause.getMessage(), cause.getClass().getSimpleName()));
    }

    /** Any thread may report the peer's end, more than once. */
    void lost(String reason) {
        loop.execute(() -> {
            peerClosed = true;
            grace.cancel();
            if (!closed) {
                close();
                requireNonNull(listener).onClosed(reason);
            }
        });
    }

    // Output is bounded by the channel above, which gives up on a peer after a few silent seconds.
    @Override
    public void send(byte[] frame) {
        if (closed) {
            return;
        }
        Buffer line = Buffer.buffer(frame.length + 1).appendBytes(frame).appendByte((byte) '\n');
        if (out == null) {
            unsent.add(line);
        } else {
            out.write(line);
        }
    }

    @Override
    public void close() {
        if (!closed) {
            closed = true;
            if (out != null) {
                end(out);
            }
        }
    }

    private void end(WriteStream<Buffer> stream) {
        stream.end();
        if (!peerClosed) {
            grace = loop.schedule(CLOSE_GRACE, reset);
        }
    }

    private void deliver(byte[] frame) {
        if (!closed) {
            requireNonNull(listener).onFrame(frame);
        }
    }
}
