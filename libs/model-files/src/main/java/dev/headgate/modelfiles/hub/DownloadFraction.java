package dev.headgate.modelfiles.hub;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.DoubleConsumer;

/** How far a download is. The process that downloads leaves it in a file, for those that wait for its lock. */
final class DownloadFraction {
    /** One byte, so that no reader sees half a write. */
    private static final int STEPS = 200;

    private final Path note;
    private final DoubleConsumer listener;
    private int reported = -1;

    DownloadFraction(Path note, DoubleConsumer listener) {
        this.note = note;
        this.listener = listener;
    }

    void publish(long bytesDone, long bytes) {
        int step = (int) (STEPS * bytesDone / Math.max(1, bytes));
        if (report(step)) {
            try {
                if (step == STEPS) {
                    Files.deleteIfExists(note);
                } else {
                    Files.write(note, new byte[] {(byte) step});
                }
            } catch (IOException _) {
                // The others then wait without a figure.
            }
        }
    }

    /** Passes on what the downloading process last published. */
    void follow() {
        try (var in = Files.newInputStream(note)) {
            int step = in.read();
            if (step >= 0 && step <= STEPS) {
                report(step);
            }
        } catch (IOException _) {
            // Nothing is published yet.
        }
    }

    private boolean report(int step) {
        if (step == reported) {
            return false;
        }
        reported = step;
        listener.accept((double) step / STEPS);
        return true;
    }
}
