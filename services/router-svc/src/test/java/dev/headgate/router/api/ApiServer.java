package dev.headgate.router.api;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.launch.TenantConfig;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.router.access.KeyCheck;
import dev.headgate.router.access.Keyring;
import dev.headgate.router.api.http.Limits;
import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.api.responses.ResponseStore;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.models.ServedModel;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Usage;
import dev.headgate.router.tenant.Allowances;
import dev.headgate.router.tenant.TenantLimiter;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.http.HttpServer;
import io.vertx.ext.web.Router;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** The routes on a loopback port, with the llama fixture's tokenizer. A test fails if the server logs a warning. */
final class ApiServer implements BeforeEachCallback, AfterEachCallback {
    static final String CHAT = "/v1/chat/completions";
    static final String COMPLETIONS = "/v1/completions";
    static final String MODEL_NAME = "fixtures/llama";
    static final Path FIXTURE = Path.of(System.getProperty("headgate.root"), "fixtures", "llama");
    static final ServedModel MODEL =
            ServedModel.load(ModelFolder.local(FIXTURE), MODEL_NAME, ServedModel.Options.DEFAULT);
    static final int CONTEXT_TOKENS = 16384;
    static final int EOS = 2;

    private static final JsonMapper MAPPER = new JsonMapper();
    private static final String HOST = "127.0.0.1";

    static final Vertx VERTX = Vertx.vertx(new VertxOptions()
            .setUseDaemonThread(true)
            .setEventLoopPoolSize(2)
            .setBlockedThreadCheckInterval(Integer.MAX_VALUE));

    final ScriptedGenerator generator = new ScriptedGenerator();
    final List<String> warnings = new CopyOnWriteArrayList<>();
    final List<Outcome> earlyEnds = new CopyOnWriteArrayList<>();
    final List<Outcome> tenantRefusals = new CopyOnWriteArrayList<>();
    final AtomicLong tokenClockNanos = new AtomicLong();
    final List<Usage> usages = new CopyOnWriteArrayList<>();
    HttpClient client;
    int port;

    Router router;
    ApiRoutes routes;
    Allowances allowances;

    private Optional<String> apiKey = Optional.empty();
    private List<TenantConfig> tenants = List.of();
    private List<ServedModel> served = List.of(MODEL);
    private HttpServer server;
    private final Handler warningCollector = new Handler() {
        @Override
        public void publish(LogRecord record) {
            boolean isOurs = String.valueOf(record.getLoggerName()).matches("io.vertx.*|io.netty.*|.*router.api.*");
            if (isOurs && record.getLevel().intValue() >= Level.WARNING.intValue()) {
                warnings.add(record.getMessage() + " " + record.getThrown());
            }
        }

        @Override
        public void flush() {}

        @Override
        public void close() {}
    };

    @Override
    public void beforeEach(ExtensionContext context) throws Exception {
        Logger.getLogger("").addHandler(warningCollector);
        client = HttpClient.newBuilder()
                .version(HttpClient.Version.HTTP_1_1)
                .proxy(HttpClient.Builder.NO_PROXY)
                .build();
        listen(Limits.withMaxBody(16 << 20));
    }

    @Override
    public void afterEach(ExtensionContext context) throws Exception {
        client.shutdownNow();
        await(server.close());
        Logger.getLogger("").removeHandler(warningCollector);
        assertThat(warnings).as("logged warnings").isEmpty();
    }

    void restartWith(Limits limits) throws Exception {
        await(server.close());
        listen(limits);
    }

    void serve(ServedModel... models) throws Exception {
        served = List.of(models);
        restartWith(Limits.withMaxBody(16 << 20));
    }

    /** @param tenantList as in the config file */
    void restartWithKeys(String key, String tenantList) throws Exception {
        apiKey = Optional.of(key);
        tenants = Settings.parse(Role.ROUTER, new String[0], Map.of(Flags.TENANTS.variable(), tenantList))
                .get(Flags.TENANTS);
        restartWith(Limits.withMaxBody(16 << 20));
    }

    private void listen(Limits limits) throws Exception {
        router = Router.router(VERTX);
        var keyCheck = new KeyCheck(new Keyring(apiKey.stream().toList(), Optional.empty(), tenants));
        allowances = new Allowances(tenants, tokenClockNanos::get);
        var limiter = new TenantLimiter(generator, allowances, tenantRefusals::add);
        var models = new ModelRegistry(Map.of());
        served.forEach(model -> models.add(new ModelRegistry.Entry(model, limiter)));
        routes = new ApiRoutes(
                keyCheck::requireTenant,
                allowances::quotas,
                models,
                earlyEnds::add,
                (_, usage) -> usages.add(usage),
                limits);
        Dialects.register(router, routes, new ResponseStore(1 << 20, Duration.ofHours(1), tokenClockNanos::get), false);
        // Quarkus hands its routes a paused request.
        server = await(VERTX.createHttpServer()
                .requestHandler(request -> router.handle(request.pause()))
                .listen(0, HOST));
        port = server.actualPort();
    }

    /** The fixture's tokenizer with the template of this name. */
    static ServedModel withTemplate(String name, boolean parsesControlTokens) {
        Path template = Path.of(
                System.getProperty("headgate.root"), "libs/model-files/src/test/resources/templates", name + ".jinja");
        return withTemplate(template, parsesControlTokens);
    }

    static ServedModel withTemplate(Path template, boolean parsesControlTokens) {
        return ServedModel.load(
                ModelFolder.local(FIXTURE),
                "qwen",
                new ServedModel.Options(Optional.empty(), Optional.of(template), parsesControlTokens, true));
    }

    /** The text of the prompt of a request that succeeded, and that is the next one not yet looked at. */
    String promptOf(Answer answer) throws InterruptedException {
        assertThat(answer.status()).as(answer.response().body()).isEqualTo(200);
        return MODEL.tokenizer().decodeAll(generator.nextRun().generation.promptIds());
    }

    HttpRequest.Builder request(String path) {
        return HttpRequest.newBuilder(URI.create("http://" + HOST + ":" + port + path));
    }

    Answer send(HttpRequest.Builder request) throws Exception {
        return new Answer(client.send(request.build(), BodyHandlers.ofString()));
    }

    Answer get(String path) throws Exception {
        return send(request(path));
    }

    /** Single quotes in {@code body} stand for double ones. */
    Answer post(String path, String body) throws Exception {
        return send(request(path).POST(BodyPublishers.ofString(body.replace('\'', '"'))));
    }

    Answer complete(String fields) throws Exception {
        return post(COMPLETIONS, "{'prompt': [5, 6, 7]" + (fields.isEmpty() ? "" : ", ") + fields + "}");
    }

    /** A completion of three prompt tokens. */
    Answer completeWithHeader(String name, String value) throws Exception {
        return send(request(COMPLETIONS).header(name, value).POST(BodyPublishers.ofString("{\"prompt\": [5, 6, 7]}")));
    }

    Answer chat(String fields) throws Exception {
        String messages = "{'messages': [{'role': 'user', 'content': 'Hi'}]";
        return post(CHAT, messages + (fields.isEmpty() ? "" : ", ") + fields + "}");
    }

    /** Starts a completion on a bare socket, whose small buffer fills soon if the test does not read. */
    Socket postRaw(String headers, String body) throws IOException {
        var socket = new Socket();
        socket.setReceiveBufferSize(4096);
        socket.setSoTimeout(30_000);
        socket.connect(new InetSocketAddress(InetAddress.ofLiteral(HOST), port));
        String head = "POST " + COMPLETIONS + " HTTP/1.1\r\nHost: test\r\n" + headers + "\r\n\r\n";
        socket.getOutputStream().write((head + body.replace('\'', '"')).getBytes(UTF_8));
        return socket;
    }

    Socket postRaw(String body) throws IOException {
        return postRaw("Content-Length: " + body.length(), body);
    }

    /** Reads the status line and the headers, and no further. */
    static String readHead(Socket socket) throws IOException {
        var head = new StringBuilder();
        while (head.indexOf("\r\n\r\n") < 0) {
            int next = socket.getInputStream().read();
            assertThat(next).as("the next byte after: %s", head).isNotNegative();
            head.append((char) next);
        }
        return head.toString();
    }

    static <T> T await(Future<T> future) throws Exception {
        return future.toCompletionStage().toCompletableFuture().get(30, SECONDS);
    }

    static int[] encode(String text) {
        return MODEL.tokenizer().encode(text, /* addSpecialTokens= */ false);
    }

    static JsonNode expectedCases() throws IOException {
        return parse(Files.readString(FIXTURE.resolve("expected.json"))).get("cases");
    }

    static int[] ints(JsonNode list) {
        return list.valueStream().mapToInt(JsonNode::intValue).toArray();
    }

    /** Single quotes stand for double ones. */
    static JsonNode json(String text) {
        return parse(text.replace('\'', '"'));
    }

    static JsonNode parse(String text) {
        try {
            return MAPPER.readTree(text);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    record Answer(HttpResponse<String> response) {
        int status() {
            return response.statusCode();
        }

        String header(String name) {
            return response.headers().firstValue(name).orElse(null);
        }

        JsonNode json() {
            assertThat(status()).as(response.body()).isEqualTo(200);
            assertThat(header("content-type")).isEqualTo("application/json");
            return parse(response.body());
        }

        JsonNode choice() {
            return json().at("/choices/0");
        }

        /** The payloads of a stream that holds nothing but {@code data} events. */
        List<String> events() {
            assertThat(status()).as(response.body()).isEqualTo(200);
            assertThat(header("content-type")).startsWith("text/event-stream");
            List<String> events = List.of(response.body().split("\n\n", -1));
            assertThat(events.getLast()).isEmpty();
            events = events.subList(0, events.size() - 1);
            assertThat(events).allMatch(event -> event.startsWith("data: ") && !event.contains("\n"));
            return events.stream()
                    .map(event -> event.substring("data: ".length()))
                    .toList();
        }

        /** The payloads of a stream whose events are each named for their {@code type}. */
        List<JsonNode> namedEvents() {
            assertThat(status()).as(response.body()).isEqualTo(200);
            assertThat(response.body()).endsWith("\n\n");
            return Stream.of(response.body().split("\n\n"))
                    .map(event -> {
                        JsonNode data = parse(event.substring(event.indexOf("\ndata: ") + 7));
                        assertThat(event)
                                .startsWith("event: " + data.get("type").asText() + "\ndata: ");
                        return data;
                    })
                    .toList();
        }

        /** The chunks of a stream that ended well. */
        List<JsonNode> chunks() {
            List<String> events = events();
            assertThat(events.getLast()).isEqualTo("[DONE]");
            return events.stream()
                    .limit(events.size() - 1L)
                    .map(ApiServer::parse)
                    .toList();
        }

        List<String> streamed(String pointer) {
            return chunks().stream().map(chunk -> chunk.at(pointer).asText("")).toList();
        }

        /** Asserts OpenAI's error body, and returns its message. */
        String assertError(int status, String code, String param) {
            assertThat(status()).as(response.body()).isEqualTo(status);
            assertThat(header("content-type")).isEqualTo("application/json");
            assertThat(header("x-request-id")).isNotBlank();
            JsonNode error = parse(response.body()).get("error");
            assertThat(error.fieldNames()).toIterable().containsExactly("message", "type", "param", "code");
            assertThat(error.get("code").textValue()).as(response.body()).isEqualTo(code);
            assertThat(error.get("param").textValue()).as(response.body()).isEqualTo(param);
            assertThat(error.get("message").textValue()).isNotBlank().hasSizeLessThan(300);
            return error.get("message").textValue();
        }
    }
}
