package dev.headgate.cli.serve;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.cli.bench.Endpoint;
import dev.headgate.launch.LogFormat;
import java.io.PrintStream;
import java.time.Duration;
import java.time.Instant;
import java.util.function.LongSupplier;

/** The one stream that all children share. It keeps their lines whole and their progress bars readable. */
final class Output {
    static final Duration LOGGED_PROGRESS_INTERVAL = Duration.ofSeconds(5);

    private static final String ERASE_LINE = "\r\033[K";
    private static final String WRAP_OFF = "\033[?7l";
    private static final String WRAP_ON = "\033[?7h";

    private final PrintStream out;
    private final boolean terminal;
    private final LogFormat format;
    private final LongSupplier nanoClock;

    private volatile boolean muted;
    private boolean barOnScreen;
    private long nextLoggedProgressNanos;

    Output(PrintStream out, boolean terminal, LogFormat format, LongSupplier nanoClock) {
        this.format = format;
        this.out = out;
        this.terminal = terminal && format == LogFormat.TEXT;
        this.nanoClock = nanoClock;
        this.nextLoggedProgressNanos = nanoClock.getAsLong();
    }

    synchronized void line(String source, String text) {
        if (!muted) {
            eraseProgress();
            out.println(format == LogFormat.JSON ? json(source, text) : "[" + source + "] " + text);
        }
    }

    /** A service's own object gains its name. Anything else, such as a warning of the JVM, becomes a message. */
    private static String json(String source, String text) {
        ObjectNode line = Endpoint.parse(text) instanceof ObjectNode logged
                ? logged
                : JsonNodeFactory.instance
                        .objectNode()
                        .put("timestamp", Instant.now().toString())
                        .put("level", "INFO")
                        .put("message", text);
        return line.put("service", source).toString();
    }

    /** One frame of a progress bar: redrawn in place on a terminal, and now and then a line in a log. */
    synchronized void progress(String source, String text) {
        if (muted) {
            return;
        }
        if (terminal) {
            // A frame that wrapped could not be erased.
            out.print(ERASE_LINE + WRAP_OFF + "[" + source + "] " + text + WRAP_ON);
            out.flush();
            barOnScreen = true;
        } else if (nanoClock.getAsLong() - nextLoggedProgressNanos >= 0) {
            nextLoggedProgressNanos = nanoClock.getAsLong() + LOGGED_PROGRESS_INTERVAL.toNanos();
            line(source, text);
        }
    }

    synchronized void eraseProgress() {
        if (barOnScreen) {
            out.print(ERASE_LINE);
            out.flush();
            barOnScreen = false;
        }
    }

    /** Drops all further output. Takes no lock, so a reader that has stalled cannot hold up a shutdown. */
    void mute() {
        muted = true;
    }
}
