package dev.headgate.router;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Wire;
import dev.headgate.router.access.KeyCheck;
import dev.headgate.router.access.Keyring;
import dev.headgate.router.dispatch.Dispatcher;
import dev.headgate.router.dispatch.Policy;
import dev.headgate.router.fleet.Fleet;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.ext.web.Router;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The routes on the real dispatcher. Its network opens no socket, so the workers' addresses are only names. */
class AdminRoutesTest {
    private static final String[] JSON = {"content-type", "application/json; charset=utf-8"};
    private static final String WORKER = "{'url': 'Worker.test:1/', 'role': 'decode'}";

    private record Answer(int status, JsonNode body) {
        String summary() {
            return (status + " " + body.at("/error/code").asText("")
                            + body.path("state").asText(""))
                    .strip();
        }
    }

    private record SilentWire() implements Wire {
        @Override
        public void send(byte[] frame) {}

        @Override
        public void close() {}
    }

    private final Vertx vertx = Vertx.vertx(new VertxOptions().setEventLoopPoolSize(2));
    private final VertxLoop loop = new VertxLoop(vertx);
    private final Dispatcher dispatcher = new Dispatcher(
            loop,
            (_, _, _) -> new SilentWire(),
            new Policy(Policy.Mode.ENFORCE, null, 8, 8, false),
            new Random(1),
            _ -> {});
    private final HttpClient client = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();
    private int port;

    private void listen(Optional<String> apiKey, Optional<String> adminKey) throws Exception {
        Router router = Router.router(vertx);
        new AdminRoutes(dispatcher, loop, new KeyCheck(new Keyring(apiKey, adminKey, List.of()))).register(router);
        new ClusterHealth(dispatcher, () -> true).register(router);
        // Quarkus hands its routes a paused request.
        port = await(vertx.createHttpServer()
                        .requestHandler(request -> router.handle(request.pause()))
                        .listen(0, "127.0.0.1"))
                .actualPort();
    }

    private void listenWithoutKeys() throws Exception {
        listen(Optional.empty(), Optional.empty());
    }

    @AfterEach
    void stop() throws Exception {
        client.shutdownNow();
        await(vertx.close());
    }

    private static <T> T await(Future<T> future) throws Exception {
        return future.toCompletionStage().toCompletableFuture().get(30, SECONDS);
    }

    /** Single quotes in {@code body} stand for double ones. */
    private Answer call(String method, String path, String body, String... headers) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path))
                .timeout(Duration.ofSeconds(30))
                .method(method, BodyPublishers.ofString(body.replace('\'', '"')));
        if (headers.length > 0) {
            request.headers(headers);
        }
        var response = client.send(request.build(), BodyHandlers.ofString());
        return new Answer(response.statusCode(), new JsonMapper().readTree(response.body()));
    }

    /** A worker that has never answered shows no other state. Asking puts it back in service. */
    private boolean wasDrained() throws Exception {
        return CompletableFuture.supplyAsync(
                        () -> dispatcher.fleet().add(URI.create("http://worker.test:1"), LoadReport.Role.DECODE), loop)
                .get(30, SECONDS);
    }

    @Test
    void aWorkerIsAddedDrainedPutBackAndRemoved() throws Exception {
        listenWithoutKeys();

        assertThat(call("POST", "/workers", WORKER, JSON).summary()).isEqualTo("201 starting");
        assertThat(call("POST", "/workers", WORKER, JSON).status()).isEqualTo(200);
        assertThat(call("POST", "/workers", WORKER.replace("decode", "prefill"), JSON)
                        .summary())
                .isEqualTo("409 worker_exists");
        assertThat(call("GET", "/workers", "").body().findValuesAsText("url")).containsExactly("http://worker.test:1");
        assertThat(call("POST", "/workers/drain", WORKER, JSON).status()).isEqualTo(200);
        assertThat(wasDrained()).isTrue();
        call("POST", "/workers/drain", WORKER, JSON);
        assertThat(call("POST", "/workers", WORKER, JSON).status()).isEqualTo(200);
        assertThat(wasDrained()).isFalse();
        assertThat(call("DELETE", "/workers?url=http%3A%2F%2Fworker.test%3A1", "")
                        .status())
                .isEqualTo(200);
        assertThat(call("GET", "/status", "").body().get("workers")).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            POST   | /workers                  | {'url': 'a.test:1'}                           | 400 missing_required_parameter | role
            POST   | /workers                  | {'url': 'a.test:1', 'role': 'router'}         | 400 invalid_value              | role
            POST   | /workers                  | {'url': 'a.test', 'role': 'decode'}           | 400 invalid_value              | url
            POST   | /workers                  | {'url': 'ftp://a.test:1', 'role': 'decode'}   | 400 invalid_value              | url
            POST   | /workers                  | {'url': 'a.test:1/path', 'role': 'decode'}    | 400 invalid_value              | url
            POST   | /workers                  | {'url': 1, 'role': 'decode'}                  | 400 invalid_type               | url
            POST   | /workers                  | ""                                            | 400 invalid_json               |
            POST   | /workers/drain            | {'url': 'a.test:1'}                           | 404 worker_not_found           |
            DELETE | /workers?url=a.test:1     | ""                                            | 404 worker_not_found           |
            DELETE | /workers?url=             | ""                                            | 400 invalid_value              | url
            DELETE | /workers                  | ""                                            | 400 missing_required_parameter | url
            POST   | /flush_cache?tier=peer    | ""                                            | 400 invalid_value              | tier
            GET    | /flush_cache              | ""                                            | 405 method_not_allowed         |
            PUT    | /workers                  | {}                                            | 405 method_not_allowed         |
            """)
    void aMistakeIsNamedAndChangesNothing(String method, String path, String body, String summary, String param)
            throws Exception {
        listenWithoutKeys();

        Answer answer = call(method, path, body, JSON);

        assertThat(answer.summary()).isEqualTo(summary);
        assertThat(answer.body().at("/error/param").textValue()).isEqualTo(param);
        assertThat(dispatcher.fleet().snapshot()).isEmpty();
    }

    @Test
    void theBodyAndTheFleetAreBounded() throws Exception {
        listenWithoutKeys();
        assertThat(call("POST", "/workers", WORKER + " ".repeat(5000), JSON).summary())
                .isEqualTo("413 request_too_large");

        for (int i = 1; i <= Fleet.MAX_WORKERS; i++) {
            assertThat(call("POST", "/workers", "{'url': 'a.test:" + i + "', 'role': 'decode'}", JSON)
                            .status())
                    .isEqualTo(201);
        }

        assertThat(call("POST", "/workers", WORKER, JSON).summary()).isEqualTo("409 too_many_workers");
    }

    @Test
    void aWebPageCannotChangeAClusterWithoutKeys() throws Exception {
        listenWithoutKeys();

        assertThat(call("POST", "/workers", WORKER).status()).isEqualTo(415);
        assertThat(call("POST", "/workers", WORKER, "content-type", "text/plain; application/json")
                        .status())
                .isEqualTo(415);
        assertThat(call("POST", "/workers", WORKER, JSON[0], JSON[1], "origin", "http://page.test")
                        .status())
                .isEqualTo(403);
        assertThat(dispatcher.fleet().snapshot()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "GET, /status, 200",
        "GET, /workers, 200",
        "POST, /workers, 201",
        "POST, /workers/drain, 404",
        "POST, /flush_cache, 200",
        "DELETE, /workers, 400"
    })
    void everyRouteNeedsTheAdminKey(String method, String path, int statusForAdmin) throws Exception {
        listen(Optional.of("api"), Optional.of("admin"));

        assertThat(call(method, path, WORKER, JSON).summary()).isEqualTo("401 invalid_api_key");
        assertThat(call(method, path, WORKER, JSON[0], JSON[1], "authorization", "Bearer api")
                        .summary())
                .isEqualTo("403 admin_key_required");
        assertThat(call(method, path, WORKER, JSON[0], JSON[1], "authorization", "Bearer admin")
                        .status())
                .isEqualTo(statusForAdmin);
    }

    @Test
    void healthSaysThatTheRouterIsDraining() throws Exception {
        listenWithoutKeys();

        dispatcher.drain(Duration.ofSeconds(30)).toCompletableFuture().get(30, SECONDS);

        assertThat(call("GET", "/health", "").summary()).isEqualTo("503 draining");
    }
}
