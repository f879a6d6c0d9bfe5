package dev.headgate.modelfiles.hub;

import java.io.PrintStream;
import java.time.Duration;
import java.util.Locale;
import java.util.function.LongSupplier;

/** Shows a download: a bar that is redrawn on a terminal, and a line now and then in a log. */
final class Progress implements AutoCloseable {
    private static final Duration REDRAW_INTERVAL = Duration.ofMillis(100);
    private static final Duration LOG_INTERVAL = Duration.ofSeconds(5);
    private static final int BAR_CELLS = 20;
    private static final String CLEAR_LINE = "\r\033[K";

    private final PrintStream out;
    private final boolean terminal;
    private final String name;
    private final long totalBytes;
    private final LongSupplier nanoClock;
    private long shownAtNanos;
    private long firstAtNanos;
    private long firstBytes = -1;

    Progress(PrintStream out, boolean terminal, String name, long totalBytes, LongSupplier nanoClock) {
        this.out = out;
        this.terminal = terminal;
        this.name = name;
        this.totalBytes = Math.max(1, totalBytes);
        this.nanoClock = nanoClock;
    }

    void update(long bytesDone) {
        long now = nanoClock.getAsLong();
        // The rate counts from the first bytes of this run, not from what a resumed file already had.
        if (firstBytes < 0 || bytesDone < firstBytes) {
            firstBytes = bytesDone;
            firstAtNanos = now;
            shownAtNanos = now;
        }
        if (now - shownAtNanos < (terminal ? REDRAW_INTERVAL : LOG_INTERVAL).toNanos()) {
            return;
        }
        shownAtNanos = now;
        long bytesPerSecond = (long) ((bytesDone - firstBytes) * 1e9 / (now - firstAtNanos));
        String figures =
                "%s%% of %s, %s/s".formatted(100 * bytesDone / totalBytes, size(totalBytes), size(bytesPerSecond));
        if (terminal) {
            int filled = (int) (BAR_CELLS * bytesDone / totalBytes);
            String bar = "#".repeat(filled) + "-".repeat(BAR_CELLS - filled);
            out.print(CLEAR_LINE + "  " + name + " [" + bar + "] " + figures);
        } else {
            out.println("  " + name + ": " + figures);
        }
        out.flush();
    }

    /** Erases the bar, so that whatever is printed next starts on a clean line. */
    @Override
    public void close() {
        if (terminal) {
            out.print(CLEAR_LINE);
            out.flush();
        }
    }

    static String size(long bytes) {
        if (bytes < 1_000_000) {
            return Math.ceilDiv(bytes, 1000) + " kB";
        }
        boolean giga = bytes >= 1_000_000_000;
        return String.format(Locale.ROOT, "%.1f %s", bytes / (giga ? 1e9 : 1e6), giga ? "GB" : "MB");
    }
}
