package dev.headgate.modelfiles.hub;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URLDecoder;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** A hub with one repository, on the loopback interface. */
public final class MockHub implements AutoCloseable {
    public static final String MODEL = "acme/tiny";
    static final String COMMIT = "0123456789".repeat(4);
    private static final int FILES_PER_PAGE = 3;

    /** A header that was not sent is null. */
    public record Request(String path, String authorization, String range) {}

    private final HttpServer server;
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Map<String, byte[]> files = new ConcurrentSkipListMap<>();
    private final Map<String, Queue<HttpHandler>> overrides = new ConcurrentHashMap<>();
    private final List<Request> requests = new CopyOnWriteArrayList<>();
    private final Map<String, String> refs = new ConcurrentHashMap<>(Map.of("main", COMMIT));
    private final Map<String, Map<String, byte[]>> commits = new ConcurrentHashMap<>(Map.of(COMMIT, files));

    public MockHub() {
        try {
            server =
                    HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0, "/", this::handle);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        server.setExecutor(threads);
        server.start();
    }

    public Map<String, String> environment(Path home) {
        return new HashMap<>(Map.of("HF_ENDPOINT", url(), "HF_HOME", home.toString()));
    }

    public void put(String name, byte[] content) {
        files.put(name, content);
    }

    /** Points a branch or tag at a new commit, in which one file differs. */
    void commit(String ref, String commit, String name, byte[] content) {
        var changed = new ConcurrentSkipListMap<>(files);
        changed.put(name, content);
        commits.put(commit, changed);
        refs.put(ref, commit);
    }

    public List<Request> requests() {
        return requests;
    }

    /** The name of the file, for each request for one. */
    public List<String> downloads() {
        return requests.stream()
                .map(Request::path)
                .filter(path -> path.contains("/resolve/"))
                .map(MockHub::lastPart)
                .toList();
    }

    @Override
    public void close() {
        server.stop(0);
        threads.shutdownNow();
    }

    String url() {
        return "http://localhost:" + server.getAddress().getPort();
    }

    void remove(String name) {
        files.remove(name);
    }

    /** Lets the handler answer the next requests whose path ends in {@code name}. */
    void override(String name, int times, HttpHandler handler) {
        for (int i = 0; i < times; i++) {
            overrides.computeIfAbsent(name, _ -> new ConcurrentLinkedQueue<>()).add(handler);
        }
    }

    static void send(HttpExchange exchange, int status, byte[] body) throws IOException {
        exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
        exchange.getResponseBody().write(body);
    }

    /** Announces all of the requested range, but sends at most {@code maxBytes} of it. */
    void sendFile(HttpExchange exchange, int maxBytes) throws IOException {
        String path = exchange.getRequestURI().getPath();
        byte[] content = filesAt(path).get(fileName(path));
        String range = exchange.getRequestHeaders().getFirst("Range");
        int from = range == null ? 0 : Integer.parseInt(range.replaceAll("\\D", ""));
        if (range != null) {
            exchange.getResponseHeaders()
                    .set("Content-Range", "bytes %s-%s/%s".formatted(from, content.length - 1, content.length));
        }
        exchange.sendResponseHeaders(range == null ? 200 : 206, content.length - from);
        exchange.getResponseBody().write(content, from, Math.min(maxBytes, content.length - from));
        exchange.getResponseBody().flush();
    }

    static String hex(String algorithm, byte[]... parts) {
        try {
            var digest = MessageDigest.getInstance(algorithm);
            Arrays.stream(parts).forEach(digest::update);
            return HexFormat.of().formatHex(digest.digest());
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    private void handle(HttpExchange exchange) throws IOException {
        String path = exchange.getRequestURI().getPath();
        var headers = exchange.getRequestHeaders();
        requests.add(new Request(path, headers.getFirst("Authorization"), headers.getFirst("Range")));
        HttpHandler override = overrides
                .getOrDefault(lastPart(path), new ConcurrentLinkedQueue<>())
                .poll();
        String ref = URLDecoder.decode(lastPart(exchange.getRequestURI().getRawPath()), UTF_8);
        try (exchange) {
            if (override != null) {
                override.handle(exchange);
            } else if (path.startsWith("/api/models/" + MODEL + "/revision/") && refs.containsKey(ref)) {
                send(exchange, 200, ("{\"sha\": \"" + refs.get(ref) + "\"}").getBytes(UTF_8));
            } else if (path.startsWith("/api/models/" + MODEL + "/tree/")
                    && !filesAt(path).isEmpty()) {
                sendListing(exchange);
            } else if (path.startsWith("/" + MODEL + "/resolve/")
                    && filesAt(path).containsKey(fileName(path))) {
                sendFile(exchange, Integer.MAX_VALUE);
            } else {
                send(exchange, 404, new byte[0]);
            }
        }
    }

    private void sendListing(HttpExchange exchange) throws IOException {
        String query = exchange.getRequestURI().getQuery();
        boolean recursive = query != null && query.contains("recursive=true");
        int skipped = query == null ? 0 : Integer.parseInt("0" + query.replaceAll("\\D", ""));
        String path = exchange.getRequestURI().getPath();
        Map<String, byte[]> listed = filesAt(path);
        List<String> names = listed.keySet().stream()
                .filter(name -> name.startsWith(fileName(path)))
                .map(name -> recursive ? name : name.replaceFirst("/.*", ""))
                .distinct()
                .toList();
        if (skipped + FILES_PER_PAGE < names.size()) {
            String next = "%s?recursive=%s&cursor=%s"
                    .formatted(exchange.getRequestURI().getPath(), recursive, skipped + FILES_PER_PAGE);
            exchange.getResponseHeaders().set("Link", "<" + next + ">; rel=\"next\"");
        }
        var page = names.stream()
                .skip(skipped)
                .limit(FILES_PER_PAGE)
                .map(name -> describe(name, listed.get(name)))
                .toList();
        send(exchange, 200, new ObjectMapper().writeValueAsBytes(page));
    }

    private static Map<String, Object> describe(String name, byte[] content) {
        if (content == null) {
            return Map.of("type", "directory", "path", name);
        }
        String blobId = hex("SHA-1", ("blob " + content.length + "\0").getBytes(UTF_8), content);
        var entry = new HashMap<String, Object>(
                Map.of("type", "file", "path", name, "size", content.length, "oid", blobId));
        if (name.endsWith(".safetensors") || name.endsWith(".gguf")) {
            entry.put("lfs", Map.of("oid", hex("SHA-256", content), "size", content.length));
        }
        return entry;
    }

    private Map<String, byte[]> filesAt(String path) {
        return commits.getOrDefault(path.replaceFirst(".*/([0-9a-f]{40}).*", "$1"), Map.of());
    }

    private static String fileName(String path) {
        return path.replaceFirst(".*/[0-9a-f]{40}/?", "");
    }

    private static String lastPart(String path) {
        return path.substring(path.lastIndexOf('/') + 1);
    }
}
