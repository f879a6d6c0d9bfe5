package dev.headgate.modelfiles.hub;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class ProgressTest {
    @Test
    void logGetsALineEveryFiveSeconds() {
        assertThat(secondHalfInTenSeconds(false).lines())
                .containsExactly("  w: 75% of 200.0 MB, 10.0 MB/s", "  w: 100% of 200.0 MB, 10.0 MB/s");
    }

    @Test
    void terminalGetsOneLineThatIsRedrawnAndThenErased() {
        assertThat(secondHalfInTenSeconds(true))
                .contains("\r\033[K  w [###############-----] 75% of 200.0 MB, 10.0 MB/s\r")
                .doesNotContain("\n")
                .endsWith("\r\033[K");
    }

    private static String secondHalfInTenSeconds(boolean terminal) {
        var out = new ByteArrayOutputStream();
        var nanos = new AtomicLong();
        long size = 200_000_000;
        try (var progress = new Progress(new PrintStream(out, true, UTF_8), terminal, "w", size, nanos::get)) {
            for (long bytes = size / 2; bytes <= size; bytes += 100_000) {
                progress.update(bytes);
                nanos.addAndGet(10_000_000);
            }
        }
        return out.toString(UTF_8);
    }
}
