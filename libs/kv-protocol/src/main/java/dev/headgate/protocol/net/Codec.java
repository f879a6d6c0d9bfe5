package dev.headgate.protocol.net;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.headgate.protocol.message.FromDecode;
import dev.headgate.protocol.message.FromPrefill;
import dev.headgate.protocol.message.ToCache;
import dev.headgate.protocol.message.ToDecode;
import dev.headgate.protocol.message.ToPrefill;
import dev.headgate.protocol.message.ToWorker;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;

/** One message per frame, as JSON. Unknown fields are skipped, so that a newer peer may add some. */
final class Codec {
    private static final ObjectMapper JSON = JsonMapper.builder()
            .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
            .disable(SerializationFeature.FAIL_ON_EMPTY_BEANS)
            .build();

    private static final List<Class<?>> FAMILIES = List.of(
            ToDecode.class, FromDecode.class, ToPrefill.class, FromPrefill.class, ToWorker.class, ToCache.class);

    static {
        for (Class<?> family : FAMILIES) {
            JSON.registerSubtypes(family.getPermittedSubclasses());
        }
        // Jackson would otherwise study each type during the first request, on each of its three services in turn.
        for (Class<?> family : FAMILIES) {
            var _ = JSON.readerFor(family);
            for (Class<?> type : family.getPermittedSubclasses()) {
                var _ = JSON.readerFor(type);
                var _ = JSON.writerFor(type);
            }
        }
    }

    private Codec() {}

    static byte[] encode(Object message) {
        try {
            return JSON.writeValueAsBytes(message);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static <T> T decode(byte[] frame, Class<T> type) throws IOException {
        T message = JSON.readValue(frame, type);
        if (message == null) {
            throw new IOException("null is no message");
        }
        return message;
    }
}
