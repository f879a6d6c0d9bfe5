package dev.headgate.router.api.openai;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.router.api.TestRouter;
import dev.headgate.router.api.TestRouter.Answer;
import io.quarkus.test.junit.QuarkusTest;
import io.quarkus.test.junit.TestProfile;
import jakarta.enterprise.inject.Instance;
import jakarta.inject.Inject;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

@QuarkusTest
@TestProfile(TestRouter.WithoutKeys.class)
class ModelsResourceTest {
    @Inject
    TestRouter router;

    @Inject
    Instance<TestRouter.SilentNetwork> network;

    @BeforeEach
    void awaitTheModel() throws Exception {
        long deadlineNanos = System.nanoTime() + Duration.ofMinutes(1).toNanos();
        while (router.get("/v1/models").status() != 200) {
            assertThat(deadlineNanos - System.nanoTime())
                    .as("time left for the model to load")
                    .isPositive();
            LockSupport.parkNanos(Duration.ofMillis(50).toNanos());
        }
    }

    @AfterEach
    void removeWorkers() throws Exception {
        router.removeWorkers();
    }

    @Test
    void theModelIsListedWithTheSmallerOfItsContextAndTheWorkers() throws Exception {
        Answer list = router.get("/v1/models");
        JsonNode model = list.json().at("/data/0");

        assertThat(list.header("x-request-id")).isNotBlank();
        assertThat(model.fieldNames())
                .toIterable()
                .containsExactly("id", "object", "created", "owned_by", "max_model_len");
        assertThat(model.get("id").textValue()).isEqualTo("fixtures/llama");
        assertThat(model.get("max_model_len").intValue()).isEqualTo(16384);
        assertThat(router.get("/v1/models/").json()).isEqualTo(list.json());
        assertThat(router.get("/v1/models/fixtures/llama").json()).isEqualTo(model);
        assertThat(router.get("/v1/models/fixtures%2Fllama").json()).isEqualTo(model);

        addWorkerThatHolds(100);
        assertThat(router.get("/v1/models").json().at("/data/0/max_model_len").intValue())
                .isEqualTo(100);
    }

    @Test
    void aSecondServedNameIsAnAlias() throws Exception {
        assertThat(router.get("/v1/models").json().findValuesAsText("id")).containsExactly("fixtures/llama", "second");
        assertThat(router.get("/v1/models/second").json().get("max_model_len").intValue())
                .isEqualTo(16384);
        String body = "{'model': 'NAME', 'prompt': 'Hi'}";

        // It gets as far as the model's own name does, on a router without workers.
        for (String name : new String[] {"fixtures/llama", "second"}) {
            router.call("POST", "/v1/completions", body.replace("NAME", name)).assertError(503, "no_worker", null);
        }
        router.call("POST", "/v1/completions", body.replace("NAME", "third"))
                .assertError(404, "model_not_found", "model");
    }

    @Test
    void anotherModelIsNotFound() throws Exception {
        router.get("/v1/models/other").assertError(404, "model_not_found", "model");
        assertThat(router.get("/v1/models/a+b%25").assertError(404, "model_not_found", "model"))
                .contains("'a+b%'");
    }

    private void addWorkerThatHolds(int tokens) throws Exception {
        String config = Fingerprint.ofConfig(
                ModelFolder.local(TestRouter.FIXTURE).config().canonicalJson());
        String report = """
                {'identity': {'role': 'DECODE', 'epoch': '0', 'pid': 7, 'version': 'any'}, 'state': 'READY', 'tiers': [],
                 'load': {'runningRequests': 0, 'waitingRequests': 0, 'pagesInUse': 0},
                 'cost': {'prefill': {'perToken': 1}, 'decode': {'perToken': 1}, 'chunkTokens': 8},
                 'capacity': {'fingerprint': {'protocolVersion': %d, 'config': '%s'}, 'tpSize': 1, 'pagesTotal': 8,
                   'pageTokens': 32, 'maxSequenceTokens': %d, 'maxRunningRequests': 8, 'chunkTokens': 8}}""".formatted(Protocol.VERSION, config, tokens);
        var streams = network.get().streams;
        router.onLoop(directory -> {
            streams.clear();
            directory.add(TestRouter.LISTED);
            streams.getFirst().onFrame(report.replace('\'', '"').getBytes(UTF_8));
            return null;
        });
    }
}
