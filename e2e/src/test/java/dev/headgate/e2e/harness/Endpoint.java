package dev.headgate.e2e.harness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpRequest;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;

/** The HTTP interface of one service, and the headers that a client sends it. */
public record Endpoint(URI url, Map<String, String> headers) {
    private static final String LOOPBACK = "127.0.0.1";

    public Endpoint(URI url) {
        this(url, Map.of());
    }

    /** An address for a service that is yet to be started. */
    public static Endpoint free() {
        try (ServerSocket socket = occupyPort()) {
            return new Endpoint(URI.create("http://" + LOOPBACK + ":" + socket.getLocalPort()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Listens on a free port of the services' default host. */
    public static ServerSocket occupyPort() throws IOException {
        return new ServerSocket(0, 1, InetAddress.ofLiteral(LOOPBACK));
    }

    public String portFlag() {
        return "--port=" + url.getPort();
    }

    public Endpoint withKey(String key) {
        return withHeader("authorization", "Bearer " + key);
    }

    public Endpoint withHeader(String name, String value) {
        Map<String, String> more = new HashMap<>(headers);
        more.put(name, value);
        return new Endpoint(url, more);
    }

    private HttpRequest.Builder request(String path) {
        HttpRequest.Builder request = HttpRequest.newBuilder(url.resolve(path));
        headers.forEach(request::header);
        return request;
    }

    public Response get(String path) {
        return new Call(request(path).build()).response();
    }

    public Response delete(String path) {
        return new Call(request(path).DELETE().build()).response();
    }

    public Call post(String path, String json) {
        return new Call(request(path)
                .header("content-type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(json))
                .build());
    }

    /** Returns at once. */
    public Call send(Request request) {
        return post(request.path(), request.body());
    }

    /** Returns once the whole request is written, so that the service gets it however soon the socket is closed. */
    public Socket write(Request request) throws IOException {
        var text = new StringBuilder("POST " + request.path() + " HTTP/1.1\r\nhost: " + url.getAuthority() + "\r\n");
        headers.forEach((name, value) -> text.append(name + ": " + value + "\r\n"));
        byte[] body = request.body().getBytes(UTF_8);
        text.append("content-type: application/json\r\ncontent-length: " + body.length + "\r\n\r\n" + request.body());
        var socket = new Socket(url.getHost(), url.getPort());
        socket.getOutputStream().write(text.toString().getBytes(UTF_8));
        return socket;
    }

    public Reply complete(Request request) {
        return send(request).reply();
    }

    /** Sends them all before it waits for any. */
    public List<Reply> completeTogether(List<Request> requests) {
        List<Call> calls = requests.stream().map(this::send).toList();
        try {
            return calls.stream().map(Call::reply).toList();
        } finally {
            calls.forEach(Call::hangUp);
        }
    }

    /** Whether {@code /health} answers, and with 200. */
    public boolean isHealthy() {
        try {
            return get("/health").status() == 200;
        } catch (CompletionException e) {
            if (e.getCause() instanceof IOException) {
                return false;
            }
            throw e;
        }
    }

    /** A router's {@code /status}. */
    public Status status() {
        Response response = get("/status");
        assertThat(response.status()).isEqualTo(200);
        return Json.MAPPER.convertValue(response.json(), Status.class);
    }

    /** Asserts that every decode worker has read KV pages over this transport, and has computed no prompt. */
    public void assertHandedOver(String transport) {
        Poll.eventually(() -> assertThat(status().workers("decode"))
                .isNotEmpty()
                .allSatisfy(worker -> {
                    assertThat(worker.kvTransport()).isEqualTo(transport);
                    assertThat(worker.kvBytesRead())
                            .isPositive()
                            .isEqualTo(worker.endpoint().metric("headgate_kv_read_bytes_total"));
                    assertThat(worker.locallyPrefilledTokens()).isZero();
                    assertThat(worker.endpoint().metric("headgate_prefilled_tokens_total"))
                            .isZero();
                }));
    }

    /** Returns once the router counts the worker as ready. */
    public void addWorker(Cluster.Service worker) {
        change("/workers", Map.of("url", worker.endpoint().url(), "role", worker.role()));
        awaitState(worker, "ready");
    }

    public void drainWorker(Cluster.Service worker) {
        change("/workers/drain", Map.of("url", worker.endpoint().url()));
        awaitState(worker, "draining");
    }

    public void removeWorker(Cluster.Service worker) {
        assertThat(delete("/workers?url=" + worker.endpoint().url()).status()).isEqualTo(200);
        assertThat(status().workers())
                .noneMatch(listed -> listed.url().equals(worker.endpoint().url()));
    }

    public void awaitState(Cluster.Service worker, String state) {
        Poll.eventually(() -> assertThat(status().workers())
                .anyMatch(listed -> listed.url().equals(worker.endpoint().url())
                        && listed.state().equals(state)));
    }

    private void change(String path, Map<String, Object> body) {
        Response response = post(path, Json.MAPPER.valueToTree(body).toString()).response();
        assertThat(response.status()).as(response::body).isIn(200, 201);
    }

    /** The value of a series that must exist. Unlike {@code /status}, it does not lag. */
    public long metric(String series) {
        return (long) gauge(series);
    }

    /** The tokens that a worker has read from a tier of its cache. */
    public long loadedTokens(String tier) {
        return metric("headgate_cache_loaded_tokens_total{tier=\"" + tier + "\"}");
    }

    /** Empties the workers' caches down to a tier. */
    public void flush(String tier) {
        change("/flush_cache?tier=" + tier, Map.of());
    }

    public double gauge(String series) {
        List<Double> values = values(series);
        assertThat(values).as("%s on %s", series, url).hasSize(1);
        return values.getFirst();
    }

    /** Asserts that a worker has no request and holds no page. */
    public void assertEmpty() {
        for (String series : List.of("running_requests", "waiting_requests", "kv_pages_in_use")) {
            assertThat(metric("headgate_" + series)).as("%s on %s", series, url).isZero();
        }
    }

    public void assertBecomesEmpty() {
        Poll.eventually(this::assertEmpty);
    }

    /** How many of a router's requests have ended with this cause. */
    public long endedRequests(String cause) {
        return values("headgate_requests_total{cause=\"" + cause + "\"}").stream()
                .findFirst()
                .orElse(0.0)
                .longValue();
    }

    private List<Double> values(String series) {
        return get("/metrics")
                .body()
                .lines()
                .filter(line -> line.startsWith(series + " "))
                .map(line -> Double.parseDouble(line.substring(series.length())))
                .toList();
    }
}
