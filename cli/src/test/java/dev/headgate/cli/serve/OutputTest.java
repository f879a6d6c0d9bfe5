package dev.headgate.cli.serve;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.cli.bench.Endpoint;
import dev.headgate.launch.LogFormat;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.io.StringReader;
import org.junit.jupiter.api.Test;

class OutputTest {
    private final ByteArrayOutputStream written = new ByteArrayOutputStream();
    private long nowNanos;

    private Output output(boolean terminal) {
        return new Output(new PrintStream(written, true, UTF_8), terminal, LogFormat.TEXT, () -> nowNanos);
    }

    private String relay(Output output, String text) throws IOException {
        LineSplitter.split(
                new StringReader(text), line -> output.line("a", line), frame -> output.progress("a", frame));
        return written.toString(UTF_8);
    }

    @Test
    void everyLineGetsThePrefixWhateverItsEnding() throws IOException {
        assertThat(relay(output(false), "one\r\n\ntwo\nthree")).isEqualTo("[a] one\n[a] \n[a] two\n[a] three\n");
    }

    @Test
    void inJsonEveryLineIsAnObjectThatNamesItsService() throws IOException {
        var output = new Output(new PrintStream(written, true, UTF_8), true, LogFormat.JSON, () -> nowNanos);

        assertThat(relay(output, "{\"message\":\"one\"}\nWARNING: \"two\"\n\r3%")
                        .lines())
                .map(Endpoint::parse)
                .map(line -> line.path("service").asText() + " "
                        + line.path("message").asText())
                .containsExactly("a one", "a WARNING: \"two\"", "a 3%");
    }

    @Test
    void aTerminalRedrawsProgressInPlace() throws IOException {
        assertThat(relay(output(true), "\r1%\r2%\r100%\n").replaceAll("\033\\[\\?7[lh]", ""))
                .isEqualTo("\r\033[K[a] 1%\r\033[K[a] 2%\r\033[K[a] 100%\n");
    }

    @Test
    void aLogGetsProgressNowAndThen() throws IOException {
        Output log = output(false);
        relay(log, "\r1%\r2%\r3%\n");
        nowNanos += Output.LOGGED_PROGRESS_INTERVAL.toNanos();

        assertThat(relay(log, "4%\r5%\r6%\n")).isEqualTo("[a] 1%\n[a] 3%\n[a] 4%\n[a] 6%\n");
    }

    @Test
    void anEndlessLineIsPassedOnInPieces() throws IOException {
        String piece = "x".repeat(LineSplitter.MAX_LINE_CHARS);

        assertThat(relay(output(false), piece + piece + "y").lines())
                .containsExactly("[a] " + piece, "[a] " + piece, "[a] y");
    }
}
