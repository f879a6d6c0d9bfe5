package dev.headgate.router.api.http;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import io.vertx.core.buffer.Buffer;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;

/** Writes JSON straight into the buffer that goes to the socket. */
public final class Json {
    public static final String CONTENT_TYPE = "application/json";

    private static final JsonFactory FACTORY = new JsonFactory();
    private static final int USUAL_BYTES = 320;

    /** Writes what stands between an object's braces. */
    public interface Members {
        void write(JsonGenerator json) throws IOException;
    }

    private Json() {}

    public static Buffer object(Members members) {
        return append(Buffer.buffer(USUAL_BYTES), members);
    }

    /** One server-sent event. JSON escapes line breaks, so it is always a single line. */
    public static Buffer event(Members members) {
        return append(Buffer.buffer(USUAL_BYTES).appendString("data: "), members)
                .appendString("\n\n");
    }

    private static Buffer append(Buffer buffer, Members members) {
        try (JsonGenerator json = FACTORY.createGenerator(new Appender(buffer))) {
            json.writeStartObject();
            members.write(json);
            json.writeEndObject();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return buffer;
    }

    private static final class Appender extends OutputStream {
        private final Buffer buffer;

        Appender(Buffer buffer) {
            this.buffer = buffer;
        }

        @Override
        public void write(int b) {
            buffer.appendByte((byte) b);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) {
            buffer.appendBytes(bytes, offset, length);
        }
    }
}
