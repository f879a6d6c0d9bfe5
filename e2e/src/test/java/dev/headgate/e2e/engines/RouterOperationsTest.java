package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Wire.json;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Response;
import dev.headgate.e2e.harness.Signal;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Reloads and floods of sockets, on a router in front of another engine. */
@Tag("slow")
class RouterOperationsTest {
    private final List<Socket> sockets = new ArrayList<>();

    @AutoClose
    private final FakeVllm engine = new FakeVllm().start();

    @TempDir
    Path folder;

    @AfterEach
    void closeSockets() throws IOException {
        for (Socket socket : sockets) {
            socket.close();
        }
    }

    private static Call complete(Endpoint from, boolean stream) {
        return from.post(
                "/v1/completions",
                json("{model:%s, prompt:'a b c', max_tokens:7, ignore_eos:true, stream:%s}", FakeEngine.MODEL, stream)
                        .toString());
    }

    private void flood(Endpoint router, int count) throws IOException {
        for (int i = 0; i < count; i++) {
            sockets.add(new Socket(
                    InetAddress.ofLiteral(router.url().getHost()), router.url().getPort()));
        }
    }

    @Test
    void tenantsThatComeByAReloadAreSaltedLimitedAndCounted() throws IOException {
        Path config = Files.writeString(folder.resolve("a.yaml"), "log-level: info");
        try (Router router = Router.headgate(List.of("--config=" + config, "--worker-urls=" + engine.url()))) {
            Endpoint keyless = router.endpoint();
            Answer.of(complete(keyless, false));
            assertThat(engine.inferences().getLast().json().has("cache_salt")).isFalse();

            Files.writeString(config, """
                    admin-key: admin
                    private-metrics: true
                    tenants: [{name: a, key: a, request-rate: 5/d, token-rate: 100/d}]""");
            eventually(() ->
                    assertThat(router.command().output()).contains("Reloaded admin-key, tenants, private-metrics"));

            Endpoint tenant = keyless.withKey("a");
            Response whole = complete(tenant, false).response();
            Response stream = complete(tenant, true).response();
            JsonNode usage = whole.json().required("usage");
            assertThat(engine.inferences().getLast().json().has("cache_salt")).isTrue();
            assertThat(whole.headers().firstValueAsLong("x-ratelimit-remaining-tokens"))
                    .hasValue(100L - usage.required("total_tokens").intValue());
            assertThat(stream.headers().firstValue("x-ratelimit-remaining-requests"))
                    .hasValue("3");
            Endpoint admin = keyless.withKey("admin");
            assertThat(admin.metric("headgate_tenant_output_tokens_total{tenant=\"a\"}"))
                    .isEqualTo(14);
            assertThat(admin.metric("headgate_tenant_prompt_tokens_total{tenant=\"a\"}"))
                    .isEqualTo(2L * usage.required("prompt_tokens").intValue());
            for (String path : List.of("/metrics", "/metrics/", "/metrics/x", "/q/../%6detrics")) {
                assertThat(keyless.get(path).status()).as(path).isEqualTo(401);
                assertThat(tenant.get(path).status()).as(path).isEqualTo(403);
            }
            assertThat(keyless.get("/q/metrics").status()).isEqualTo(404);

            Signal.HUP.send(router.command().process());
            eventually(() -> assertThat(router.command().output()).contains("its keys and tenants are unchanged"));
            assertThat(router.command().output()).doesNotContain("ERROR");
        }
    }

    @Test
    void moreSilentSocketsThanDescriptorsStopNeitherProbesNorRequests() throws IOException {
        Endpoint router = Endpoint.free();
        try (Command command = Command.program(
                "sh",
                "-c",
                "ulimit -n 512 && exec \"$@\"",
                "sh",
                Checkout.ROOT.resolve("headgate").toString(),
                "router",
                router.portFlag(),
                "--worker-urls=" + engine.url())) {
            RealEngine.awaitReady(command, router, "/health");

            flood(router, 700);

            assertThat(router.isHealthy()).isTrue();
            Answer.of(complete(router, true));
            assertThat(router.metric("headgate_connections_limit")).isEqualTo(64);
            assertThat(router.metric("headgate_connections")).isBetween(1L, 129L);
            assertThat(command.output()).doesNotContain("ERROR", "Too many open files");
        }
    }

    /** A worker thread ends each of these responses, while the event loop already reads the next request. */
    @Test
    void scrapesBackToBackOnKeptConnectionsAreAllAnswered() {
        try (Router router = Router.headgate(List.of("--worker-urls=" + engine.url()))) {
            assertThat(IntStream.range(0, 600)
                            .parallel()
                            .map(_ -> router.endpoint().get("/metrics").status()))
                    .containsOnly(200);
        }
    }

    @Test
    void socketsThatBeginNoTlsHandshakeCountToo() throws Exception {
        Endpoint router = Endpoint.free();
        Path key = Listener.Certificate.writeKey(folder.resolve("key.pem"));
        List<String> flags = List.of(
                router.portFlag(),
                "--worker-urls=" + engine.url(),
                "--max-connections=2",
                "--ssl-certfile=" + FakeEngine.certificate(),
                "--ssl-keyfile=" + key);
        try (Command command = Command.start("router", flags)) {
            eventually(() -> assertThat(engine.requests()).as(command::output).hasSizeGreaterThan(8));

            flood(router, 200);

            // Sooner than the time for a handshake, so only the cap can have closed it.
            Socket early = sockets.get(100);
            early.setSoTimeout(8_000);
            assertThat(early.getInputStream().read()).isEqualTo(-1);
            assertThat(command.output()).doesNotContain("ERROR");
        }
    }
}
