package dev.headgate.cli.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.ConnectException;
import java.net.HttpURLConnection;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * HTTP to one server, with every failure turned into one line. It uses blocking sockets: a chunk then costs one
 * wake-up of one thread, where {@code java.net.http} passes it through several.
 *
 * @param url without {@code /v1} or a slash at its end
 */
public record Endpoint(String url, Optional<String> apiKey, Duration timeout) {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final int MAX_BODY_BYTES = 4 << 20;
    private static final int MAX_QUOTED_CHARS = 300;

    static {
        // The JDK pools a connection even after asking to close it, and a concurrent request would then find it closed.
        System.setProperty("http.keepAlive", "false");
    }

    /** A streamed answer, and when its request was sent. */
    public record Exchange(long sentNanos, List<EventStream.Event> events) {}

    public interface Call<T> {
        T on(HttpURLConnection connection) throws IOException;
    }

    public Endpoint {
        // The JDK would refuse such a header with a message that quotes it.
        if (apiKey.filter(key -> !key.matches("[ -~]*")).isPresent()) {
            throw new BenchException("a key may hold printable ASCII only");
        }
    }

    public Endpoint withKey(String key) {
        return new Endpoint(url, Optional.of(key), timeout);
    }

    public JsonNode get(String path) {
        return call(path, connection -> {
            requireOk(connection, path);
            return parse(body(connection.getInputStream()));
        });
    }

    /** For a route that only some servers have: gives a missing node unless the answer is a 200 with JSON. */
    public JsonNode getIfPresent(String path) {
        return parse(textIfPresent(path));
    }

    /** Empty unless the answer is a 200. */
    public String textIfPresent(String path) {
        return call(
                path,
                connection -> connection.getResponseCode() == HttpURLConnection.HTTP_OK
                        ? body(connection.getInputStream())
                        : "");
    }

    Exchange stream(String path, byte[] request, int maxEvents, Runnable onEvent) {
        return call(path, connection -> {
            long sentNanos = System.nanoTime();
            post(connection, request);
            requireOk(connection, path);
            long deadlineNanos = sentNanos + timeout.toNanos();
            return new Exchange(
                    sentNanos,
                    EventStream.read(connection.getInputStream(), maxEvents, deadlineNanos, _ -> onEvent.run()));
        });
    }

    public static void post(HttpURLConnection connection, byte[] json) throws IOException {
        connection.setDoOutput(true);
        connection.setRequestProperty("Content-Type", "application/json");
        // This also stops the JDK from quietly sending a failed POST a second time.
        connection.setFixedLengthStreamingMode(json.length);
        try (OutputStream out = connection.getOutputStream()) {
            out.write(json);
        }
    }

    /** The body of an answer that is not a 200. */
    public static String errorBody(HttpURLConnection connection) throws IOException {
        InputStream error = connection.getErrorStream();
        return error == null ? "" : body(error);
    }

    /** One line on an answer that is not a 200. */
    public String rejection(String path, int status, String body) {
        String message = errorMessage(body);
        return url + path + " answered " + status + (message.isEmpty() ? "" : ": " + message)
                + (status == HttpURLConnection.HTTP_UNAUTHORIZED ? "; check --api-key" : "");
    }

    /** Gives a missing node for text that is not JSON. */
    public static JsonNode parse(String text) {
        try {
            return JSON.readTree(text);
        } catch (JsonProcessingException _) {
            return MissingNode.getInstance();
        }
    }

    /** The message of an error body, in OpenAI's shape or any other, as one short line. */
    static String errorMessage(String body) {
        String message = parse(body)
                .path("error")
                .path("message")
                .asText(body)
                .replaceAll("[\\s\\p{Cc}]+", " ")
                .strip();
        return message.length() > MAX_QUOTED_CHARS ? message.substring(0, MAX_QUOTED_CHARS) + "..." : message;
    }

    /** Runs the call on a connection of its own. */
    public <T> T call(String path, Call<T> call) {
        try {
            var connection = (HttpURLConnection) URI.create(url + path).toURL().openConnection();
            connection.setConnectTimeout(Math.toIntExact(timeout.toMillis()));
            connection.setReadTimeout(Math.toIntExact(timeout.toMillis()));
            connection.setInstanceFollowRedirects(false);
            connection.setRequestProperty("Accept", "*/*");
            // A kept connection may be closed by the server while the other server has its turn.
            connection.setRequestProperty("Connection", "close");
            apiKey.ifPresent(key -> connection.setRequestProperty("Authorization", "Bearer " + key));
            try {
                return call.on(connection);
            } finally {
                connection.disconnect();
            }
        } catch (ConnectException | UnknownHostException e) {
            throw new BenchException("cannot connect to " + url + "; is a server running there?", e);
        } catch (SocketTimeoutException e) {
            throw new BenchException(url + path + " was silent for longer than --timeout", e);
        } catch (IOException e) {
            throw new BenchException(url + path + " failed: " + e.getMessage(), e);
        }
    }

    private void requireOk(HttpURLConnection connection, String path) throws IOException {
        int status = connection.getResponseCode();
        if (status != HttpURLConnection.HTTP_OK) {
            throw new BenchException(rejection(path, status, errorBody(connection)), status);
        }
    }

    private static String body(InputStream in) throws IOException {
        return new String(in.readNBytes(MAX_BODY_BYTES), UTF_8);
    }
}
