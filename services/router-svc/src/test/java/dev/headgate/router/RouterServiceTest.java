package dev.headgate.router;

import static io.restassured.RestAssured.given;
import static io.restassured.RestAssured.when;
import static org.assertj.core.api.Assertions.assertThat;
import static org.hamcrest.Matchers.contains;
import static org.hamcrest.Matchers.containsString;
import static org.hamcrest.Matchers.equalTo;
import static org.hamcrest.Matchers.hasItem;
import static org.hamcrest.Matchers.notNullValue;
import static org.hamcrest.Matchers.nullValue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.router.request.Policy;
import io.quarkus.test.Mock;
import io.quarkus.test.junit.QuarkusTest;
import io.restassured.path.json.JsonPath;
import io.restassured.specification.RequestSpecification;
import jakarta.annotation.PreDestroy;
import jakarta.enterprise.inject.Produces;
import jakarta.inject.Singleton;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The HTTP routes of a router whose workers never answer. */
@QuarkusTest
class RouterServiceTest {
    @Singleton
    static class TestSettings {
        private final List<ServerSocket> sockets = new ArrayList<>();

        @Mock
        @Produces
        @Singleton
        Settings settings() throws IOException {
            Path model = Path.of(System.getProperty("headgate.root"), "fixtures", "llama");
            String[] flags = {
                "--model-path=" + model,
                "--served-model-name=tiny",
                "--admin-key=admin-key",
                "--prefill=" + silentWorker(),
                "--decode=" + silentWorker()
            };
            String tenants =
                    "[{name: search, key: search-key, max-concurrent-requests: 1, request-rate: 2/d, token-rate: 3/d}]";
            return Settings.parse(Role.ROUTER, flags, Map.of("HEADGATE_TENANTS", tenants));
        }

        private String silentWorker() throws IOException {
            var socket = new ServerSocket(0, 0, InetAddress.ofLiteral("127.0.0.1"));
            sockets.add(socket);
            return "127.0.0.1:" + socket.getLocalPort();
        }

        @PreDestroy
        void close() throws IOException {
            for (ServerSocket socket : sockets) {
                socket.close();
            }
        }
    }

    @BeforeEach
    void awaitTheModel() {
        long deadlineNanos = System.nanoTime() + Duration.ofMinutes(1).toNanos();
        while (admin().get("/v1/models").statusCode() != 200) {
            assertThat(deadlineNanos - System.nanoTime())
                    .as("time left for the model to load")
                    .isPositive();
            LockSupport.parkNanos(Duration.ofMillis(50).toNanos());
        }
    }

    @Test
    void routerIsLiveButNotReady() {
        when().get("/q/health/live").then().statusCode(200).body("status", equalTo("UP"));
        when().get("/q/health/ready").then().statusCode(503).body("checks.name", hasItem("cluster"));
        when().get("/health").then().statusCode(503).body("state", equalTo("starting"));
    }

    @ParameterizedTest(name = "streamed: {0}")
    @ValueSource(booleans = {true, false})
    void requestGets503AndIsCounted(boolean streamed) {
        admin().contentType("application/json")
                .body("{\"prompt\": \"Hello\", \"stream\": " + streamed + "}")
                .post("/v1/completions")
                .then()
                .statusCode(503)
                .header("retry-after", notNullValue())
                .header("x-request-id", notNullValue())
                .body("error.code", equalTo("no_worker"));

        when().get("/metrics")
                .then()
                .statusCode(200)
                .body(containsString("headgate_requests_total{cause=\"no_worker\"}"))
                .body(containsString("headgate_endings_total{cause=\"no_worker\",stage=\"arrival\"}"))
                .body(containsString("headgate_tenant_active_requests{tenant=\"default\"} 0.0"));
    }

    @Test
    void aTenantIsLimitedAndRefundedThroughTheWholeRouter() {
        // The prompt takes all of a day's tokens, so the second request gets in only after a refund.
        for (String code : List.of("no_worker", "no_worker", "tenant_request_rate")) {
            given().header("authorization", "Bearer search-key")
                    .body("{\"prompt\": [5, 6, 7]}")
                    .post("/v1/completions")
                    .then()
                    .body("error.code", equalTo(code));
        }

        when().get("/metrics")
                .then()
                .body(containsString(
                        "headgate_tenant_requests_total{cause=\"tenant_request_rate\",tenant=\"search\"} 1.0"))
                .body(containsString("headgate_tenant_active_requests{tenant=\"search\"} 0.0"));
    }

    @ParameterizedTest
    @CsvSource({
        "/q/health/live, 200",
        "/q/health/ready, 503",
        "/health, 503",
        "/metrics, 200",
        "/q/openapi, 200",
        "/v1/models, 401",
        "/v1/models/tiny, 401",
        "/v1/other, 401",
        "/status, 401",
        "/workers, 401",
        "/workers/, 401"
    })
    void onlyProbesMetricsAndTheDocumentAreOpen(String path, int status) {
        when().get(path).then().statusCode(status);
    }

    @Test
    void aWorkerIsAddedAndRemoved() throws IOException {
        try (var worker = new ServerSocket(0, 0, InetAddress.ofLiteral("127.0.0.1"))) {
            String url = "http://127.0.0.1:" + worker.getLocalPort();

            admin().contentType("application/json")
                    .body(Map.of("url", url, "role", "decode"))
                    .post("/workers")
                    .then()
                    .statusCode(201);
            admin().queryParam("url", url)
                    .delete("/workers")
                    .then()
                    .statusCode(200)
                    .body("url", equalTo(url));
        }
    }

    @Test
    void flagsBecomeThePolicy() {
        String[] flags = {
            "--admission=observe", "--ttft-deadline=2s", "--max-queued-requests=3", "--max-running-requests=4"
        };

        assertThat(ClusterService.policy(Settings.parse(Role.ROUTER, flags, Map.of())))
                .isEqualTo(new Policy(Policy.Mode.OBSERVE, Duration.ofSeconds(2), 3, 4, false));
    }

    @Test
    void modelIsListedWithItsOwnContext() {
        admin().get("/v1/models").then().body("data.id", contains("tiny")).body("data.max_model_len", contains(16_384));
    }

    @Test
    void statusListsWorkersThatHaveNotAnswered() {
        admin().get("/status")
                .then()
                .statusCode(200)
                .body("queued_requests", equalTo(0))
                .body("running_requests", equalTo(0))
                .body("backlog_seconds", equalTo(0f))
                .body("workers.breaker", contains("closed", "closed"))
                .body("workers.role", contains("prefill", "decode"))
                .body("workers.state", contains("starting", "starting"))
                .body("workers.pid", contains(nullValue(), nullValue()))
                .body("workers.running_requests", contains(0, 0))
                .body("workers.kv_pages_in_use", contains(0, 0))
                .body("workers[1].kv_bytes_read", equalTo(0))
                .body("workers[1].locally_prefilled_tokens", equalTo(0));
    }

    /** The fuzzing of {@code scripts/clients-check} leaves out {@code addWorker} by that name. */
    @Test
    void openApiDocumentDescribesEveryRoute() throws IOException {
        var routes = new ArrayList<String>();
        for (var path : document().get("paths").properties()) {
            for (var method : path.getValue().properties()) {
                JsonNode operation = method.getValue();
                assertThat(operation.path("summary").asText()).as(path.getKey()).isNotBlank();
                assertThat(operation.get("responses").fieldNames()).toIterable().contains("200", "default");
                routes.add((method.getKey() + " " + path.getKey() + " "
                                + operation.get("operationId").asText() + " " + operation.path("security"))
                        .replace("[{},{\"adminKey\":[]}]", "admin")
                        .replace("[]", "open")
                        .strip());
            }
        }

        assertThat(routes)
                .containsExactlyInAnyOrder(
                        "post /v1/chat/completions createChatCompletion",
                        "post /v1/completions createCompletion",
                        "post /v1/responses createResponse",
                        "get /v1/responses/{id} getResponse",
                        "delete /v1/responses/{id} deleteResponse",
                        "post /v1/messages createMessage",
                        "post /v1/messages/count_tokens countMessageTokens",
                        "post /generate generate",
                        "post /v1/embeddings createEmbedding",
                        "post /v1/rerank rerank",
                        "post /abort_request abortRequest",
                        "post /tokenize tokenize",
                        "post /detokenize detokenize",
                        "get /v1/models listModels",
                        "get /v1/models/{id} retrieveModel",
                        "get /model_info modelInfo",
                        "get /get_model_info getModelInfo",
                        "get /server_info serverInfo",
                        "get /get_server_info getServerInfo",
                        "get /health health open",
                        "get /health_generate healthGenerate open",
                        "get /liveness liveness open",
                        "get /readiness readiness open",
                        "get /status status admin",
                        "get /workers listWorkers admin",
                        "post /workers addWorker admin",
                        "delete /workers removeWorker admin",
                        "post /workers/drain drainWorker admin",
                        "get /prometheus/targets scrapeTargets admin",
                        "post /flush_cache flushCache admin",
                        "get /explain explainCluster admin",
                        "get /explain/{id} explainRequest admin",
                        "get /history history admin");
    }

    @Test
    void openApiDocumentGivesABodyOnlyToRoutesThatReadOne() throws IOException {
        JsonNode document = document();
        String body = "/post/requestBody/content/application~1json/schema/$ref";

        assertThat(document.at("/paths/~1workers" + body).asText()).endsWith("/NewWorker");
        assertThat(document.at("/paths/~1workers~1drain" + body).asText()).endsWith("/KnownWorker");
        assertThat(document.findValues("requestBody")).hasSize(13);
    }

    @Test
    void statusHasTheFieldsThatOpenApiDescribes() {
        JsonPath status = admin().get("/status").jsonPath();
        JsonPath document = openApi();

        assertThat(status.getMap("$").keySet())
                .containsExactlyInAnyOrderElementsOf(document.getMap("components.schemas.Status.get('properties')")
                        .keySet());
        assertThat(status.getMap("workers[1]").keySet())
                .containsExactlyInAnyOrderElementsOf(document.getMap("components.schemas.WorkerView.get('properties')")
                        .keySet());
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "/status",
                "/workers",
                "/prometheus/targets",
                "/explain",
                "/explain/{id}",
                "/history",
                "/health",
                "/liveness",
                "/readiness",
                "/model_info",
                "/server_info",
                "/v1/models",
                "/v1/models/{id}"
            })
    void anAnswerFitsItsGeneratedSchema(String path) throws IOException {
        String request =
                admin().body("{\"prompt\": [5]}").post("/v1/completions").header("x-request-id");
        var answer = admin().get(path.replace("{id}", path.startsWith("/v1") ? "tiny" : request));
        JsonNode document = document();
        JsonNode schema = document.get("paths")
                .get(path)
                .at("/get/responses/" + answer.statusCode() + "/content/application~1json/schema");

        assertFits(new JsonMapper().readTree(answer.asString()), schema, document, path);
    }

    private static void assertFits(JsonNode value, JsonNode schema, JsonNode document, String place) {
        if (schema.has("$ref")) {
            assertFits(value, document.at(schema.get("$ref").asText().substring(1)), document, place);
        } else if (schema.has("anyOf")) {
            assertFits(value, schema.get("anyOf").get(value.isNull() ? 1 : 0), document, place);
        } else {
            String type = value.getNodeType().name().toLowerCase(Locale.ROOT);
            assertThat(schema.path("type").toString().replace("integer", "number"))
                    .as(place)
                    .contains(type);
            if (schema.has("enum")) {
                assertThat(schema.get("enum")).as(place).contains(value);
            }
            schema.path("required")
                    .forEach(name -> assertThat(value.has(name.asText()))
                            .as("%s has %s", place, name)
                            .isTrue());
            value.forEachEntry((name, field) -> assertFits(
                    field,
                    schema.has("properties")
                            ? schema.get("properties").path(name)
                            : schema.path("additionalProperties"),
                    document,
                    place + "." + name));
            if (value.isArray()) {
                value.forEach(item -> assertFits(item, schema.path("items"), document, place + "[]"));
            }
        }
    }

    private static JsonNode document() throws IOException {
        return new JsonMapper().readTree(when().get("/q/openapi?format=json").asString());
    }

    private static RequestSpecification admin() {
        return given().header("authorization", "Bearer admin-key");
    }

    private static JsonPath openApi() {
        return given().accept("application/json")
                .get("/q/openapi")
                .then()
                .statusCode(200)
                .extract()
                .jsonPath();
    }
}
