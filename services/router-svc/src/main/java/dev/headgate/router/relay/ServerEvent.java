package dev.headgate.router.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** One server-sent event, whose data has no line break. */
public record ServerEvent(@Nullable String name, byte[] data) {
    public static final ServerEvent DONE = new ServerEvent(null, "[DONE]".getBytes(UTF_8));

    private static final byte[] DATA = "data: ".getBytes(UTF_8);

    public boolean isDone() {
        return Arrays.equals(data, DONE.data);
    }

    public ServerEvent with(JsonNode changed) {
        return new ServerEvent(name, Trees.bytes(changed));
    }

    public void writeTo(ByteArrayOutputStream out) {
        if (name != null) {
            out.writeBytes(("event: " + name + "\n").getBytes(UTF_8));
        }
        out.writeBytes(DATA);
        out.writeBytes(data);
        out.write('\n');
        out.write('\n');
    }
}
