package dev.headgate.router.api;

import static dev.headgate.router.api.ApiServer.VERTX;
import static dev.headgate.router.api.ApiServer.await;
import static dev.headgate.router.api.ApiServer.readHead;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.router.api.http.ConnectionGuard;
import dev.headgate.router.api.http.ConnectionLimits;
import io.vertx.core.Future;
import io.vertx.core.http.HttpClient;
import io.vertx.core.http.HttpClientOptions;
import io.vertx.core.http.HttpClientResponse;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServer;
import io.vertx.core.http.HttpServerResponse;
import io.vertx.core.http.HttpVersion;
import io.vertx.ext.web.Router;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.SocketException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A server that takes two requests and six connections. A GET is answered at once, and a POST when the test says. */
class ConnectionsTest {
    private static final String HOST = "127.0.0.1";
    private static final Duration SHORT = Duration.ofMillis(400);
    private static final Duration LONG = Duration.ofHours(1);
    private static final String GET = "GET /health HTTP/1.1\r\nHost: test\r\n\r\n";
    private static final String POST = "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 0\r\n\r\n";

    private final BlockingQueue<HttpServerResponse> waiting = new LinkedBlockingQueue<>();
    private final List<Socket> sockets = new ArrayList<>();
    private ConnectionGuard guard;
    private HttpServer server;

    private void listen(Duration headerTimeout, Duration idleTimeout) throws Exception {
        guard = new ConnectionGuard(new ConnectionLimits(2, 4, headerTimeout, idleTimeout));
        Router router = Router.router(VERTX);
        router.get().handler(routing -> routing.response().end());
        router.post().handler(routing -> waiting.add(routing.response()));
        guard.watchRequests(router);
        server = await(VERTX.createHttpServer().requestHandler(router).listen(0, HOST));
        // Before the guard, so that loading classes is not held against a timeout.
        try (Socket first = send(GET)) {
            readHead(first);
        }
        guard.watchSockets(VERTX, server.actualPort());
    }

    @AfterEach
    void stop() throws Exception {
        for (Socket socket : sockets) {
            socket.close();
        }
        if (server != null) {
            await(server.close());
        }
    }

    private Socket send(String text) throws IOException {
        var socket = new Socket(InetAddress.ofLiteral(HOST), server.actualPort());
        sockets.add(socket);
        socket.setSoTimeout(30_000);
        return send(socket, text);
    }

    private static Socket send(Socket socket, String text) throws IOException {
        socket.getOutputStream().write(text.getBytes(ISO_8859_1));
        return socket;
    }

    /** Fails by the socket's timeout. */
    private static void awaitClosed(Socket socket) throws IOException {
        try {
            socket.getInputStream().readAllBytes();
        } catch (SocketException e) {
            assertThat(e).hasMessageContaining("reset");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"", "P", "POST / HTTP/1.1\r\nHost: te", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"})
    void aSocketWithoutWholeHeadersIsClosedButNotOneThatWaitsForItsReply(String sent) throws Exception {
        listen(SHORT, SHORT);
        Socket patient = send(POST);
        HttpServerResponse reply = waiting.poll(30, SECONDS);

        awaitClosed(send(sent));

        reply.end();
        assertThat(readHead(patient)).startsWith("HTTP/1.1 200");
        awaitClosed(patient);
    }

    @Test
    void aBodyThatComesAfterItsReplyIsNotTakenForHeaders() throws Exception {
        listen(SHORT, LONG);
        Socket kept = send("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 2\r\n\r\n");
        waiting.poll(30, SECONDS).end();
        readHead(kept);
        send(kept, "{}");
        awaitClosed(send(""));
        awaitClosed(send(""));

        assertThat(readHead(send(kept, GET))).startsWith("HTTP/1.1 200");
    }

    @Test
    void aKeptConnectionOutlastsTheTimeForHeadersUntilItDripsSome() throws Exception {
        listen(SHORT, LONG);
        Socket kept = send(GET);
        readHead(kept);
        awaitClosed(send(""));
        assertThat(readHead(send(kept, GET))).startsWith("HTTP/1.1 200");

        send(kept, "GET / HTTP/1.1\r\nx: ");

        assertThatThrownBy(() -> {
                    for (int i = 0; i < 1000; i++) {
                        send(kept, "a");
                        Thread.sleep(20);
                    }
                })
                .isInstanceOf(SocketException.class);
    }

    @Test
    void silentSocketsMakeWayAndAFullServerRefusesRequestsButAnswersProbes() throws Exception {
        listen(LONG, LONG);
        Socket kept = send(GET);
        readHead(kept);
        Socket first = send(POST);
        HttpServerResponse reply = waiting.poll(30, SECONDS);
        Socket leaving = send(POST);
        assertThat(waiting.poll(30, SECONDS)).isNotNull();
        List<Socket> silent = new ArrayList<>();
        for (int i = 0; i < 60; i++) {
            silent.add(send(""));
        }
        for (Socket socket : silent.subList(0, 57)) {
            awaitClosed(socket);
        }

        assertThat(readHead(send(GET))).startsWith("HTTP/1.1 200");
        assertThat(readHead(send(kept, POST))).startsWith("HTTP/1.1 503").contains("retry-after: 1");
        assertThat(guard.connections()).isBetween(6, 7);

        reply.end();
        assertThat(readHead(first)).startsWith("HTTP/1.1 200");
        leaving.shutdownOutput();
        awaitClosed(leaving);
        for (int i = 0; i < 2; i++) {
            send(POST);
            assertThat(waiting.poll(30, SECONDS)).isNotNull();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void eachStreamOfHttp2CountsAndKeepsItsConnectionOpen(boolean upgrade) throws Exception {
        listen(Duration.ofSeconds(1), SHORT);
        HttpClient client = VERTX.createHttpClient(
                new HttpClientOptions().setProtocolVersion(HttpVersion.HTTP_2).setHttp2ClearTextUpgrade(upgrade));
        try {
            assertThat(await(ask(client, HttpMethod.GET)).version()).isEqualTo(HttpVersion.HTTP_2);
            List<Future<HttpClientResponse>> answers =
                    List.of(ask(client, HttpMethod.POST), ask(client, HttpMethod.POST));
            List<HttpServerResponse> replies = List.of(waiting.poll(30, SECONDS), waiting.poll(30, SECONDS));
            assertThat(await(ask(client, HttpMethod.POST)).statusCode()).isEqualTo(503);

            awaitClosed(send(""));

            replies.forEach(HttpServerResponse::end);
            for (Future<HttpClientResponse> answer : answers) {
                assertThat(await(answer).statusCode()).isEqualTo(200);
            }
            for (int i = 0; i < 3000 && guard.connections() > 0; i++) {
                Thread.sleep(10);
            }
            assertThat(guard.connections()).isZero();
        } finally {
            await(client.close());
        }
    }

    private Future<HttpClientResponse> ask(HttpClient client, HttpMethod method) {
        return client.request(method, server.actualPort(), HOST, "/").compose(request -> request.send());
    }

    @ParameterizedTest
    @CsvSource({"1024, 234", "4096, 1258", "65536, 16384"})
    void theDefaultLeavesDescriptorsForOtherEngines(long files, int max) {
        assertThat(ConnectionLimits.defaultMax(files)).isEqualTo(max);
        assertThat(ConnectionLimits.withMax(max).filesNeeded()).isLessThanOrEqualTo(files);
    }
}
