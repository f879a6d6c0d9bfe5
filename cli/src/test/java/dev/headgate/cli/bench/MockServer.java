package dev.headgate.cli.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;

/** An OpenAI-compatible server on loopback that answers at once, unless a test holds it up. */
public final class MockServer implements AutoCloseable {
    public record Request(long arrivedNanos, Headers headers, JsonNode body) {
        public String authorization() {
            return headers.getFirst("Authorization");
        }

        public int promptTokens() {
            return tokensOf(body.path("prompt"));
        }
    }

    /** Runs before each completion is answered, and gives its HTTP status. It may wait, and set headers. */
    public interface Gate {
        int admit(Request request, Headers reply) throws InterruptedException;
    }

    public final List<Request> requests = new CopyOnWriteArrayList<>();

    public volatile Gate gate = (_, _) -> 200;

    /** Spoils the answer to a completion. */
    public volatile UnaryOperator<String> edit = UnaryOperator.identity();

    /** The body of {@code /status} after so many requests; null means that there is no such route. */
    public volatile IntFunction<String> status;

    /** What {@code /status} demands, if anything. */
    public volatile String adminKey;

    /** The body of {@code /metrics} after so many requests. */
    public volatile IntFunction<String> metrics = _ -> "";

    private final ExecutorService handlers = Executors.newVirtualThreadPerTaskExecutor();
    private final HttpServer http = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 64);

    public MockServer() throws IOException {
        http.createContext("/v1/models", exchange -> reply(exchange, 200, "{\"data\":[{\"id\":\"listed\"}]}"));
        http.createContext("/v1/completions", this::complete);
        http.createContext("/status", this::showStatus);
        http.createContext("/metrics", exchange -> reply(exchange, 200, metrics.apply(requests.size())));
        http.setExecutor(handlers);
        http.start();
    }

    public String url() {
        return "http://127.0.0.1:" + http.getAddress().getPort();
    }

    private void showStatus(HttpExchange exchange) throws IOException {
        if (adminKey != null
                && !("Bearer " + adminKey).equals(exchange.getRequestHeaders().getFirst("Authorization"))) {
            reply(exchange, 401, "{}");
        } else {
            reply(exchange, status == null ? 404 : 200, status == null ? "" : status.apply(requests.size()));
        }
    }

    private void complete(HttpExchange exchange) throws IOException {
        JsonNode body = Endpoint.parse(new String(exchange.getRequestBody().readAllBytes(), UTF_8));
        Request request = new Request(System.nanoTime(), exchange.getRequestHeaders(), body);
        requests.add(request);
        int tokens = body.path("max_tokens").asInt();
        String stream = ": ping\n\n"
                + "data: {\"choices\":[{\"text\":\"x\",\"finish_reason\":null}],\"usage\":null}\r\n\r\n".repeat(tokens)
                + """
                data: {"choices":[{"text":"","finish_reason":"length"}]}

                data:{"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}

                data: [DONE]

                """.formatted(tokensOf(body.path("prompt")), tokens);
        try {
            reply(exchange, gate.admit(request, exchange.getResponseHeaders()), edit.apply(stream));
        } catch (InterruptedException _) {
            exchange.close();
        }
    }

    private static void reply(HttpExchange exchange, int status, String body) throws IOException {
        try (exchange) {
            exchange.sendResponseHeaders(status, 0);
            exchange.getResponseBody().write(body.getBytes(UTF_8));
        }
    }

    @Override
    public void close() {
        http.stop(0);
        handlers.shutdownNow();
    }

    private static int tokensOf(JsonNode prompt) {
        return prompt.isTextual() ? prompt.asText().split(" ", -1).length : prompt.size();
    }
}
