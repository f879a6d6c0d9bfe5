package dev.headgate.router.api.admin;

import static dev.headgate.router.api.TestRouter.WORKER;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.api.TestRouter;
import dev.headgate.router.api.TestRouter.Answer;
import dev.headgate.router.cluster.Directory;
import dev.headgate.router.workers.Fleet;
import io.quarkus.test.junit.QuarkusTest;
import io.quarkus.test.junit.TestProfile;
import io.restassured.RestAssured;
import jakarta.inject.Inject;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.Socket;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@QuarkusTest
@TestProfile(TestRouter.WithoutKeys.class)
class AdminRoutesTest {
    private static final String[] JSON = {"content-type", "application/json; charset=utf-8"};

    @Inject
    TestRouter router;

    @Inject
    Directory directory;

    @AfterEach
    void removeWorkers() throws Exception {
        router.removeWorkers();
    }

    private Answer call(String method, String path, String body, String... headers) throws Exception {
        return router.call(method, path, body, headers);
    }

    /** A worker that has never answered shows no other state. Asking puts it back in service. */
    private boolean wasDrained() throws Exception {
        return router.onLoop(_ -> directory.add(TestRouter.LISTED));
    }

    @Test
    void aWorkerIsAddedDrainedPutBackAndRemoved() throws Exception {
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
            POST   | /flush_cache?tier=        | ""                                            | 400 invalid_value              | tier
            DELETE | /workers?url=a:1&url=b:1  | ""                                            | 400 missing_required_parameter | url
            GET    | /explain?since=soon       | ""                                            | 400 invalid_value              | since
            GET    | /history?since=           | ""                                            | 400 invalid_value              | since
            GET    | /explain/other            | ""                                            | 404 request_not_found          |
            GET    | /flush_cache              | ""                                            | 405 method_not_allowed         |
            PUT    | /workers                  | {}                                            | 405 method_not_allowed         |
            """)
    void aMistakeIsNamedAndChangesNothing(String method, String path, String body, String summary, String param)
            throws Exception {
        Answer answer = call(method, path, body, JSON);

        assertThat(answer.summary()).isEqualTo(summary);
        assertThat(answer.body().at("/error/param").textValue()).isEqualTo(param);
        assertThat(directory.snapshot()).isEmpty();
    }

    @Test
    void theBodyAndTheFleetAreBounded() throws Exception {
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
        assertThat(call("POST", "/workers", WORKER).status()).isEqualTo(415);
        assertThat(call("POST", "/workers", WORKER, "content-type", "text/plain; application/json")
                        .status())
                .isEqualTo(415);
        assertThat(call("POST", "/workers", WORKER, JSON[0], JSON[1], "origin", "http://page.test")
                        .status())
                .isEqualTo(403);
        assertThat(directory.snapshot()).isEmpty();
    }

    @Test
    void aBodyOfUnknownLengthIsBoundedToo() throws Exception {
        try (var socket = new Socket(InetAddress.ofLiteral("127.0.0.1"), RestAssured.port)) {
            socket.setSoTimeout(30_000);
            String unfinished = "POST /workers HTTP/1.1\r\nHost: test\r\nContent-Type: application/json\r\n"
                    + "Transfer-Encoding: chunked\r\n\r\n2000\r\n" + " ".repeat(0x2000) + "\r\n";
            socket.getOutputStream().write(unfinished.getBytes(UTF_8));

            assertThat(new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8)).readLine())
                    .startsWith("HTTP/1.1 413");
        }
    }

    @Test
    void onlyDecodeWorkersHaveTransfersAndOnlyListsHaveAProblem() throws Exception {
        JsonNode decode = call("POST", "/workers", WORKER, JSON).body();
        JsonNode prefill = call("POST", "/workers", "{'url': 'https://prefill.test:2', 'role': 'prefill'}", JSON)
                .body();

        assertThat(decode).hasToString("""
                {"role":"decode","url":"http://worker.test:1","pid":null,"version":null,"state":"starting",\
                "kernels":null,"breaker":"closed","tp_size":1,"running_requests":0,"waiting_requests":0,\
                "kv_page_tokens":0,"kv_pages_total":0,"kv_pages_in_use":0,"startup":null,"cache":{},\
                "kv_transport":null,"kv_bytes_read":0,"locally_prefilled_tokens":0}""");
        assertThat(prefill.fieldNames()).toIterable().endsWith("startup", "cache");
        assertThat(router.get("/workers").json().findValues("problem")).hasSize(2);
        assertThat(router.get("/prometheus/targets").json().findValuesAsText("__scheme__"))
                .containsExactly("https");
    }
}
