package dev.headgate.cli.serve;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.launch.LogFormat;
import dev.headgate.launch.Role;
import java.io.PipedInputStream;
import java.io.PipedOutputStream;
import java.io.PrintStream;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RestartTest {
    @Test
    void aCrashLoopBacksOffToABoundAndAStableRunResetsIt() {
        Backoff backoff = new Backoff();

        assertThat(Stream.generate(() -> backoff.afterUptime(Duration.ZERO).toMillis())
                        .limit(9))
                .containsExactly(250L, 500L, 1000L, 2000L, 4000L, 8000L, 16_000L, 30_000L, 30_000L);
        assertThat(backoff.afterUptime(Backoff.STABLE_UPTIME)).isEqualTo(Backoff.FIRST);
    }

    @Test
    void aChildThatIgnoresSigtermIsKilled() throws Exception {
        Service stubborn = new Service(
                "stubborn",
                Role.DECODE,
                URI.create("http://unused.invalid"),
                null,
                List.of("/bin/sh", "-c", "trap '' TERM; echo ready; read never"),
                Map.of());
        try (var relayed = new PipedInputStream();
                var out = new PrintStream(new PipedOutputStream(relayed))) {
            Child child = Child.start(stubborn, new Output(out, false, LogFormat.TEXT, System::nanoTime), () -> {});
            assertThat(relayed.read()).isEqualTo('[');

            Child.stopAll(List.of(child), Duration.ofMillis(100));

            assertThat(child.exit().orElseThrow().describe()).isEqualTo("was killed by signal 9");
        }
    }
}
