package dev.headgate.e2e.monitoring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** A reverse proxy that serves the router under a path, and nothing else. */
final class PrefixProxy implements AutoCloseable {
    private static final String PREFIX = "/ops/llm/";

    /** Whether it answers with an error page of its own. */
    volatile boolean badGateway;

    /** While set, a stream stops after its first text. It goes on at true, and is cut off at false. */
    volatile CompletableFuture<Boolean> hold;

    private final URI router;
    private final HttpClient client =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
    private final HttpServer server;

    PrefixProxy(URI router) throws IOException {
        this.router = router;
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.setExecutor(threads);
        server.createContext(PREFIX, this::forward);
        server.start();
    }

    String url() {
        return "http://127.0.0.1:" + server.getAddress().getPort() + PREFIX;
    }

    private void forward(HttpExchange exchange) throws IOException {
        try (exchange) {
            if (badGateway) {
                exchange.sendResponseHeaders(502, 0);
                exchange.getResponseBody().write("<h1>Bad Gateway</h1>".getBytes(UTF_8));
                return;
            }
            var request = HttpRequest.newBuilder(router.resolve(
                            "/" + exchange.getRequestURI().toString().substring(PREFIX.length())))
                    .method(
                            exchange.getRequestMethod(),
                            HttpRequest.BodyPublishers.ofByteArray(
                                    exchange.getRequestBody().readAllBytes()));
            for (String name : List.of("authorization", "content-type")) {
                exchange.getRequestHeaders()
                        .getOrDefault(name, List.of())
                        .forEach(value -> request.header(name, value));
            }
            HttpResponse<InputStream> response =
                    client.send(request.build(), HttpResponse.BodyHandlers.ofInputStream());
            for (String name : List.of("content-type", "content-security-policy", "x-request-id")) {
                response.headers()
                        .firstValue(name)
                        .ifPresent(value -> exchange.getResponseHeaders().set(name, value));
            }
            exchange.sendResponseHeaders(response.statusCode(), 0);
            CompletableFuture<Boolean> held = exchange.getRequestMethod().equals("POST") ? hold : null;
            try (InputStream body = response.body()) {
                if (held == null || passFirstText(body, exchange.getResponseBody(), held)) {
                    body.transferTo(exchange.getResponseBody());
                }
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    private static boolean passFirstText(InputStream from, OutputStream to, CompletableFuture<Boolean> held)
            throws IOException {
        var event = new StringBuilder();
        for (int next; (next = from.read()) >= 0; ) {
            to.write(next);
            event.append((char) next);
            if (event.toString().matches("(?s).*\"(content|text)\":\"[!#-~].*\n\n")) {
                to.flush();
                return held.join();
            }
        }
        return true;
    }

    @Override
    public void close() {
        server.stop(0);
        threads.shutdownNow();
        client.shutdownNow();
    }
}
