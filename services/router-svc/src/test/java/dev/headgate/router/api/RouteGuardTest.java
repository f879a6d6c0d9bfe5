package dev.headgate.router.api;

import static dev.headgate.router.api.TestRouter.WORKER;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.router.api.TestRouter.Answer;
import io.quarkus.test.junit.QuarkusTest;
import io.quarkus.test.junit.TestProfile;
import io.restassured.RestAssured;
import jakarta.inject.Inject;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.Socket;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What all routes have in common, on a router with keys whose model is still loading. */
@QuarkusTest
@TestProfile(TestRouter.WithKeys.class)
class RouteGuardTest {
    private static final String[] JSON = {"content-type", "application/json; charset=utf-8"};
    private static final String[] ADMIN = {"authorization", "Bearer admin"};
    private static final String[] TENANT = {"authorization", "Bearer api"};

    @Inject
    TestRouter router;

    @AfterEach
    void removeWorkers() throws Exception {
        router.removeWorkers();
    }

    @ParameterizedTest
    @CsvSource({
        "GET, /status, 200",
        "GET, /workers, 200",
        "POST, /workers, 201",
        "POST, /workers/drain, 404",
        "POST, /flush_cache, 200",
        "DELETE, /workers, 400",
        "GET, /prometheus/targets, 200",
        "GET, /explain, 200",
        "GET, /explain/other, 404",
        "GET, /history, 200",
        "GET, /status/, 200",
        "GET, /v1/../%73tatus, 200",
        "PUT, /status, 405"
    })
    void everyAdminRouteNeedsTheAdminKey(String method, String path, int statusForAdmin) throws Exception {
        assertThat(router.call(method, path, WORKER, JSON).summary()).isEqualTo("401 invalid_api_key");
        assertThat(router.call(method, path, WORKER, JSON[0], JSON[1], TENANT[0], TENANT[1])
                        .summary())
                .isEqualTo("403 admin_key_required");
        Answer answer = router.call(method, path, WORKER, JSON[0], JSON[1], ADMIN[0], ADMIN[1]);
        assertThat(answer.status()).isEqualTo(statusForAdmin);
        assertThat(answer.header("content-type")).isEqualTo("application/json");
        assertThat(answer.header("cache-control")).isEqualTo(statusForAdmin < 300 ? "no-store" : null);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/model_info", "/get_model_info", "/server_info", "/get_server_info"})
    void sglangsInfoNeedsAnyKey(String path) throws Exception {
        router.get(path).assertError(401, "invalid_api_key", null);

        Answer answer = router.get(path, TENANT);
        assertThat(answer.header("cache-control")).isEqualTo("no-store");
        assertThat(answer.json().toString()).contains("\"served_model_name\":null,\"is_generation\":true");
        if (path.endsWith("server_info")) {
            assertThat(answer.json().toString()).contains("\"context_length\":null", "\"internal_states\":[{}]");
        }
    }

    @Test
    void aLoadingServerAsksToComeBack() throws Exception {
        for (String path : new String[] {"/v1/models", "/v1/models/any"}) {
            Answer answer = router.get(path, TENANT);
            answer.assertError(503, "model_loading", null);
            assertThat(answer.header("retry-after")).isEqualTo("2");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"/other", "/q/other", "/console/other.js", "/workers/other", "/status;a=b", "/explain/a/b"})
    void anUnknownPathGetsJsonWithoutAKey(String path) throws Exception {
        assertThat(router.get(path, "accept", "text/html").assertError(404, "unknown_url", null))
                .contains(path);
    }

    @Test
    void anUnknownPathUnderV1NeedsAKeyAndAMissingV1IsPointedOut() throws Exception {
        router.call("POST", "/v1/embeddings", "{}").assertError(401, "invalid_api_key", null);
        router.call("POST", "/v1/embeddings", "{}", TENANT).assertError(404, "unknown_url", null);
        router.get("/v1/models/..;/..;/status", TENANT).assertError(503, "model_loading", null);
        for (String path : new String[] {"/models", "/completions", "/chat/completions"}) {
            assertThat(router.call("POST", path, "{}").assertError(404, "unknown_url", null))
                    .contains("The base URL must end in /v1.");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            PUT     | /workers             | DELETE, GET, POST
            OPTIONS | /workers/drain       | POST
            POST    | /v1/models           | GET
            DELETE  | /v1/models/a/b       | GET
            GET     | /v1/chat/completions | POST
            POST    | /server_info         | GET
            POST    | /health              | GET
            POST    | /                    | GET
            POST    | /console/main.js     | GET
            """)
    void aWrongMethodGetsJsonAndTheRightOnes(String method, String path, String allowed) throws Exception {
        Answer answer = router.call(method, path, "{}", ADMIN);

        answer.assertError(405, "method_not_allowed", null);
        assertThat(answer.header("allow")).isEqualTo(allowed);
    }

    @ParameterizedTest
    @ValueSource(strings = {"text/html", "text/event-stream", "application/json;q=0", "no type"})
    void anyAcceptHeaderGetsJson(String accept) throws Exception {
        assertThat(router.get("/status", ADMIN[0], ADMIN[1], "accept", accept)
                        .json()
                        .has("workers"))
                .isTrue();
    }

    /** Anything that buffered the body first would wait here for ever. */
    @ParameterizedTest
    @CsvSource({
        "/workers, wrong, 401",
        "/workers, admin, 413",
        "/flush_cache, admin, 200",
        "/other, admin, 404",
        "/v1/completions, wrong, 401",
        "/tokenize, api, 413"
    })
    void theAnswerDoesNotWaitForAHugeBody(String path, String key, int status) throws Exception {
        try (var socket = new Socket(InetAddress.ofLiteral("127.0.0.1"), RestAssured.port)) {
            socket.setSoTimeout(30_000);
            String head = "POST " + path + " HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer " + key
                    + "\r\nContent-Type: application/json\r\nContent-Length: 2000000000\r\n\r\n";
            socket.getOutputStream().write(head.getBytes(UTF_8));

            assertThat(new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8)).readLine())
                    .startsWith("HTTP/1.1 " + status);
        }
    }

    @Test
    void probesNeedNoKeyAndSayThatTheRouterIsDraining() throws Exception {
        router.pools.drain(Duration.ofSeconds(30)).toCompletableFuture().get(30, SECONDS);

        assertThat(router.get("/health").summary()).isEqualTo("503 draining");
        assertThat(router.get("/readiness").summary()).isEqualTo("503 draining");
        assertThat(router.get("/health_generate").summary()).isEqualTo("503");
        assertThat(router.get("/liveness").json())
                .isEqualTo(router.get("/q/health/live").body());
    }
}
