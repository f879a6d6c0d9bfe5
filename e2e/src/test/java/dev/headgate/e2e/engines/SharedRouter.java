package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Wire.json;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Response;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** One router with keys and tenants for a class of tests. Each test adds its own engines, which leave after it. */
final class SharedRouter implements BeforeAllCallback, AfterEachCallback, AfterAllCallback {
    static final String WORKER_KEY = "workers-own";

    private final List<FakeEngine<?>> engines = new ArrayList<>();
    private final AtomicInteger models = new AtomicInteger(1);
    private Command command;
    Endpoint keyless;
    Endpoint client;
    Endpoint admin;

    @Override
    public void beforeAll(ExtensionContext context) throws IOException {
        Path config = Files.writeString(Files.createTempFile("router-", ".yaml"), """
                admin-key: admin
                worker-api-key: workers-own
                worker-urls: []
                watchdog-timeout: 3s
                model-alias: [gpt-4o=aliased]
                tenants:
                  - {name: first, keys: [first]}
                  - {name: second, keys: [second]}
                  - {name: single, keys: [single], max-concurrent-requests: 1}
                  - {name: thrifty, keys: [thrifty], token-rate: 100/h}
                """);
        keyless = Endpoint.free();
        client = keyless.withKey("first");
        admin = keyless.withKey("admin");
        command = Command.start(
                "router",
                List.of(keyless.portFlag(), "--config=" + config, "--cluster-ca=" + FakeEngine.certificate()));
        RealEngine.awaitReady(command, keyless, "/liveness");
        Files.delete(config);
    }

    @Override
    public void afterEach(ExtensionContext context) {
        List<FakeEngine<?>> used = List.copyOf(engines);
        engines.clear();
        models.incrementAndGet();
        try {
            used.forEach(engine -> admin.delete("/workers?url=" + engine.url()));
            assertThat(used.stream().flatMap(engine -> engine.violations().stream()))
                    .isEmpty();
            assertThat(command.output()).doesNotContain("ERROR", WORKER_KEY);
        } finally {
            used.forEach(FakeEngine::close);
        }
    }

    @Override
    public void afterAll(ExtensionContext context) {
        command.close();
    }

    /** A name of this test's own, since a router remembers what it has learnt of a model. */
    String model() {
        return "model-" + models.get();
    }

    <E extends FakeEngine<?>> E add(E engine) {
        return add(engine, "regular", model());
    }

    <E extends FakeEngine<?>> E add(E engine, String type, String model) {
        engine.model(model);
        engine.apiKey(WORKER_KEY);
        list(engine, type);
        eventually(() -> assertThat(worker(engine).path("state").asText())
                .as(command::output)
                .isEqualTo("ready"));
        return engine;
    }

    /** Starts it and tells the router, without waiting. */
    void list(FakeEngine<?> engine, String type) {
        engine.start();
        engines.add(engine);
        Response added = admin.post(
                        "/workers",
                        json("{url:%s, worker_type:%s}", engine.url(), type).toString())
                .response();
        assertThat(added.status()).as(added::body).isEqualTo(201);
    }

    JsonNode worker(FakeEngine<?> engine) {
        return admin.get("/workers")
                .json()
                .path("workers")
                .valueStream()
                .filter(worker ->
                        worker.path("url").asText().equals(engine.url().toString()))
                .findFirst()
                .orElseThrow();
    }

    /** For this test's model, unless the template names one. */
    Call post(String path, String template, Object... values) {
        return post(client, path, template, values);
    }

    Call post(Endpoint from, String path, String template, Object... values) {
        ObjectNode body = json(template, values);
        return from.post(
                path, body.put("model", body.path("model").asText(model())).toString());
    }
}
