package dev.headgate.router.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Cuts a stream's bytes into events. Comments are dropped, since some benchmark clients fail on them. */
public final class EventSplitter {
    private final ByteArrayOutputStream line = new ByteArrayOutputStream();
    private final ByteArrayOutputStream data = new ByteArrayOutputStream();
    private @Nullable String name;

    /** The events that these bytes complete. */
    public List<ServerEvent> push(byte[] bytes) {
        List<ServerEvent> events = new ArrayList<>();
        int from = 0;
        for (int at = 0; at < bytes.length; at++) {
            if (bytes[at] == '\n') {
                line.write(bytes, from, at - from);
                endLine(line.toByteArray(), events);
                line.reset();
                from = at + 1;
            }
        }
        line.write(bytes, from, bytes.length - from);
        return events;
    }

    /** Of the event that is not complete yet. */
    public long heldBytes() {
        return (long) line.size() + data.size();
    }

    private void endLine(byte[] text, List<ServerEvent> events) {
        int end = text.length > 0 && text[text.length - 1] == '\r' ? text.length - 1 : text.length;
        int colon = 0;
        while (colon < end && text[colon] != ':') {
            colon++;
        }
        int value = Math.min(end, colon + (colon + 1 < end && text[colon + 1] == ' ' ? 2 : 1));
        String field = new String(text, 0, colon, UTF_8);
        if (end == 0) {
            if (data.size() > 0) {
                events.add(new ServerEvent(name, data.toByteArray()));
            }
            data.reset();
            name = null;
        } else if (field.equals("data")) {
            // In JSON a line break can only be white space, so the lines need nothing between them.
            data.write(text, value, end - value);
        } else if (field.equals("event")) {
            name = new String(text, value, end - value, UTF_8);
        }
    }
}
