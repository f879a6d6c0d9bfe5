package dev.headgate.e2e.monitoring;

import static dev.headgate.e2e.harness.Poll.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Response;
import java.io.IOException;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A real Prometheus, with the files under deploy/ and only the router's address changed. */
final class Prometheus implements AutoCloseable {
    static final Path DEPLOY = Checkout.ROOT.resolve("deploy");

    private final Endpoint api = Endpoint.free();
    private final Command server;

    Prometheus(Endpoint router, Path folder) throws IOException {
        Files.copy(DEPLOY.resolve("prometheus/alerts.yml"), folder.resolve("alerts.yml"));
        Path config = Files.writeString(
                folder.resolve("prometheus.yml"),
                Files.readString(DEPLOY.resolve("prometheus/prometheus.yml"))
                        .replace("127.0.0.1:30000", router.url().getAuthority()));
        server = Command.program(
                "prometheus",
                "--config.file=" + config,
                "--storage.tsdb.path=" + folder.resolve("data"),
                "--web.listen-address=" + api.url().getAuthority());
    }

    void awaitTargets(int count) {
        eventually(() -> assertThat(server.output()).contains("ready to receive"));
        eventually(() -> assertThat(query("up")).hasSize(count).containsOnly(1.0));
    }

    /** The value of each series, now. */
    List<Double> query(String expression) {
        Response response = api.get("/api/v1/query?query=" + URLEncoder.encode(expression, UTF_8));
        assertThat(response.status()).as(response::body).isEqualTo(200);
        return response.json()
                .at("/data/result")
                .valueStream()
                .map(series -> series.at("/value/1").asDouble(Double.NaN))
                .toList();
    }

    List<JsonNode> rules() {
        return api.get("/api/v1/rules")
                .json()
                .at("/data/groups/0/rules")
                .valueStream()
                .toList();
    }

    List<String> firing() {
        return rules().stream()
                .filter(rule -> rule.path("state").asText().equals("firing"))
                .map(rule -> rule.path("name").asText())
                .toList();
    }

    @Override
    public void close() {
        server.close();
    }
}
