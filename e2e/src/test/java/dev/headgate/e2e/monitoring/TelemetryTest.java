package dev.headgate.e2e.monitoring;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Json;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A stack with every kind of telemetry on, and a test double for NVML. */
class TelemetryTest {
    private static final Duration PATIENCE = Duration.ofSeconds(20);

    @TempDir
    private static Path folder;

    @AutoClose
    private static Collector collector;

    @AutoClose
    private static Stack stack;

    @BeforeAll
    static void start() throws IOException {
        Path source = Checkout.ROOT.resolve("e2e/src/test/resources/nvml-double.cpp");
        succeed(
                "g++",
                "-shared",
                "-fPIC",
                "-o",
                folder.resolve("libnvidia-ml.so.1").toString(),
                source.toString());
        collector = new Collector();
        stack = Stack.serveWith(
                Map.of("LD_LIBRARY_PATH", folder.toString()),
                Fixture.LLAMA.folder(),
                "--threads=1",
                "--max-total-tokens=16384",
                "--admission=off",
                "--log-format=json",
                "--otlp-traces-endpoint=" + collector.url());
    }

    private static void succeed(String... line) {
        try (Command command = Command.program(line)) {
            assertThat(command.awaitExit()).as(command::output).isZero();
        }
    }

    /** The incident at a third of its time scale: a burst, no admission, and clients that wait 20 s. */
    @Test
    void theBacklogAlertFiresBeforeAClientGivesUpAndEveryQueryHasData() throws IOException {
        try (var prometheus = new Prometheus(stack.router(), folder)) {
            prometheus.awaitTargets(3);
            stack.router().complete(Request.completion(randomPrompt(0, 4_000)).exactly(4));
            assertThat(prometheus.firing()).isEmpty();

            long start = System.nanoTime();
            List<Call> clients = IntStream.range(1, 100)
                    .mapToObj(seed -> stack.router()
                            .send(Request.completion(randomPrompt(seed, 4_000)).exactly(4)))
                    .toList();
            eventually(
                    PATIENCE.minusNanos(System.nanoTime() - start),
                    () -> assertThat(prometheus.firing()).contains("HeadgateBacklog"));
            System.out.println("The alert fired after "
                    + Duration.ofNanos(System.nanoTime() - start).toMillis() + " ms");
            assertThat(prometheus.query("sum(headgate_aborts_total)")).containsExactly(0.0);

            List<String> queries = queries(prometheus);
            assertThat(queries).hasSizeGreaterThan(45);
            eventually(() -> assertThat(queries)
                    .allSatisfy(query ->
                            assertThat(prometheus.query(query)).as(query).anyMatch(Double::isFinite)));
            clients.forEach(Call::hangUp);
            eventually(() -> assertThat(prometheus.firing()).doesNotContain("HeadgateBacklog"));
        }
    }

    /** The dashboard's, and each alert's without its threshold. */
    private static List<String> queries(Prometheus prometheus) throws IOException {
        JsonNode dashboard =
                Json.parse(Files.readString(Prometheus.DEPLOY.resolve("grafana/dashboards/headgate.json")));
        String runbooks = Files.readString(Prometheus.DEPLOY.resolve("runbooks.md"));
        assertThat(prometheus.rules()).isNotEmpty().allSatisfy(rule -> {
            assertThat(rule.path("health").asText()).isEqualTo("ok");
            assertThat(runbooks).contains("## " + rule.path("name").asText() + "\n");
        });
        return Stream.concat(
                        dashboard.findValuesAsText("expr").stream()
                                .map(query -> query.replace("$__rate_interval", "20s")),
                        prometheus.rules().stream()
                                .map(rule -> rule.path("query").asText().replaceFirst(" [<>] [\\d.]+$", "")))
                .toList();
    }

    @Test
    void promtoolAcceptsTheConfigurationTheRulesAndEveryServicesMetrics() throws IOException {
        succeed(
                "promtool",
                "check",
                "config",
                Prometheus.DEPLOY.resolve("prometheus/prometheus.yml").toString());
        stack.router().complete(Request.completion(randomPrompt(0, 40)).exactly(4));
        for (Endpoint service : List.of(stack.router(), stack.prefill(), stack.decode())) {
            Path metrics = Files.writeString(
                    folder.resolve("metrics.txt"),
                    service.withHeader("accept", "*/*").get("/metrics").body());
            succeed("sh", "-c", "promtool check metrics <\"$0\"", metrics.toString());
        }
    }

    @Test
    void gpusAreExportedInBaseUnits() {
        Endpoint worker = stack.decode();
        String first = "{gpu=\"0\",uuid=\"GPU-0\"}";
        String second = "{gpu=\"1\",uuid=\"GPU-1\"}";

        assertThat(worker.metric("headgate_gpu_memory_used_bytes" + first)).isEqualTo(60L << 30);
        assertThat(worker.metric("headgate_gpu_memory_capacity_bytes" + first)).isEqualTo(80L << 30);
        assertThat(worker.gauge("headgate_gpu_utilization_ratio" + first)).isEqualTo(0.75);
        assertThat(worker.gauge("headgate_gpu_power_watts" + first)).isEqualTo(350.5);
        assertThat(worker.gauge("headgate_gpu_power_watts" + second)).isNaN();
        assertThat(worker.gauge("headgate_gpu_temperature_celsius" + second)).isEqualTo(91);
        assertThat(worker.get("/metrics").body().lines())
                .filteredOn(line -> line.startsWith("headgate_gpu_throttled") && line.endsWith(" 1.0"))
                .containsExactly("headgate_gpu_throttled{gpu=\"1\",reason=\"thermal\",uuid=\"GPU-1\"} 1.0");
    }

    @Test
    void aRequestsSpansNestAcrossTheServicesUnderItsClientsAndItsLogLineIsJson() {
        String trace = "4bf92f3577b34da6a3ce929d0e0e4736";
        String client = "00f067aa0ba902b7";
        String id = stack.router()
                .withHeader("traceparent", "00-" + trace + "-" + client + "-01")
                .send(Request.completion(randomPrompt(-1, 100)).exactly(4))
                .response()
                .requestId();

        eventually(() -> {
            Map<String, Collector.Span> spans = collector.spans.stream()
                    .filter(span -> span.traceId().equals(trace))
                    .collect(Collectors.toMap(Collector.Span::name, span -> span));
            assertThat(spans)
                    .containsKeys("headgate-router queued", "headgate-router prefill", "headgate-router decode");
            String parent = client;
            for (String name : List.of("headgate-router request", "headgate-decode attempt", "headgate-prefill room")) {
                assertThat(spans).containsKey(name);
                assertThat(spans.get(name).parentId()).isEqualTo(parent);
                assertThat(spans.get(name).attributes()).containsEntry("headgate.request.id", id);
                parent = spans.get(name).id();
            }
        });
        String log = stack.command().output();
        List<JsonNode> lines =
                log.substring(0, log.lastIndexOf('\n')).lines().map(Json::parse).toList();
        assertThat(lines).allMatch(line -> line.hasNonNull("service") && line.hasNonNull("timestamp"));
        assertThat(lines)
                .filteredOn(line -> line.at("/mdc/request_id").asText().equals(id))
                .singleElement()
                .matches(line -> line.at("/mdc/cause").asText().equals("length"));
    }
}
