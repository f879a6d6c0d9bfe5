package dev.headgate.cli.bench.overload;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.cli.bench.Endpoint;
import dev.headgate.cli.bench.Server;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** On a bare socket, which shows a hang-up. */
class CallTest {
    private static final String HEADERS = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
    private static final Duration SOON = Duration.ofMillis(700);
    private static final Duration LONG = Duration.ofMinutes(1);

    /** The server sends its opening and then stays silent. This returns only once it has seen the hang-up. */
    private static Attempt call(String opening, Duration patience, Optional<Duration> abortAfter) throws Exception {
        try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            FutureTask<byte[]> received = new FutureTask<>(() -> {
                try (Socket socket = listener.accept()) {
                    socket.getOutputStream().write(opening.getBytes(UTF_8));
                    return socket.getInputStream().readAllBytes();
                }
            });
            Thread.startVirtualThread(received);
            Server server = new Server(
                    new Endpoint("http://127.0.0.1:" + listener.getLocalPort(), Optional.empty(), LONG), "m", false);

            Attempt attempt =
                    new Call(server, new Prompt(1, "{}".getBytes(UTF_8)), Map.of()).make(patience, abortAfter);

            assertThat(new String(received.get(30, TimeUnit.SECONDS), UTF_8)).startsWith("POST /v1/completions");
            return attempt;
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", HEADERS + "8\r\n: ping\n\n\r\n"})
    void aClientWithoutATokenHangsUpWhenItsPatienceEnds(String opening) throws Exception {
        assertThat(call(opening, SOON, Optional.of(LONG)).outcome()).isInstanceOf(Attempt.TimedOut.class);
    }

    @Test
    void aFirstTokenEndsThePatienceButNotAPlannedAbort() throws Exception {
        Attempt attempt =
                call(HEADERS + "a\r\ndata: {}\n\n\r\n", SOON.multipliedBy(2), Optional.of(SOON.multipliedBy(3)));

        assertThat(attempt.firstTokenNanos()).isPresent();
        assertThat(attempt.outcome()).isInstanceOf(Attempt.Aborted.class);
    }
}
