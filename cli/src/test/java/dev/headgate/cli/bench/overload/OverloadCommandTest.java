package dev.headgate.cli.bench.overload;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.cli.bench.Endpoint;
import dev.headgate.cli.bench.MockServer;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OverloadCommandTest {
    /** At the cost and time scale of {@link #bench}, prompts have 24 to 91 tokens. */
    private static final int MIDDLE_TOKENS = 58;

    @AutoClose
    final MockServer server = new MockServer();

    @TempDir
    Path folder;

    private final StringWriter out = new StringWriter();
    private final StringWriter err = new StringWriter();

    /** The requests since a counted run began, probes and rehearsal aside. */
    private final List<MockServer.Request> played = new CopyOnWriteArrayList<>();

    OverloadCommandTest() throws IOException {}

    private int run(String flags) {
        String line = "--url " + server.url() + " --time-scale 0.01 --patience 30s --seeds 1 " + flags;
        return OverloadCommand.run(line.strip().split(" "), new PrintWriter(out), new PrintWriter(err));
    }

    private int bench(String flags) throws IOException {
        Path cost = Files.writeString(
                folder.resolve("cost.json"), "{\"prefill_cost\": {\"seconds_at_1000_tokens\": 1, \"exponent\": 1}}");
        return run("--cost-from " + cost + " " + flags);
    }

    private void onceRunning(MockServer.Gate gate) {
        server.gate = (request, reply) -> {
            if (!err.toString().contains("playing")) {
                return 200;
            }
            played.add(request);
            return gate.admit(request, reply);
        };
    }

    private JsonNode figure(String pointer) {
        return Endpoint.parse(out.toString()).requiredAt("/loads/0" + pointer);
    }

    private String failure() {
        assertThat(err.toString()).doesNotContain("Exception");
        return err.toString().lines().toList().getLast();
    }

    private void beHeadgate(int bytesPerRequest, int pagesInUse) {
        server.status = requests -> """
                {"queued_requests": 0, "workers": [{"role": "prefill", "kv_pages_in_use": %d},
                  {"role": "decode", "kv_transport": "shm", "kv_bytes_read": %d}]}
                """.formatted(pagesInUse, requests * bytesPerRequest);
    }

    @Test
    void measuresTheCostThenPlaysDistinctPrompts() {
        server.gate = (request, _) -> {
            Thread.sleep(request.promptTokens());
            return 200;
        };

        assertThat(run("--json --time-scale 0.02 --seeds 2")).as(err::toString).isZero();

        assertThat(Endpoint.parse(out.toString()).at("/prefill_cost/samples")).hasSize(4);
        assertThat(figure("/main/served").asInt()).isEqualTo(40);
        assertThat(figure("/goodput_by_seed")).hasSize(2);
        assertThat(server.requests)
                .map(request -> request.body().path("prompt"))
                .doesNotHaveDuplicates();
        assertThat(server.requests).allSatisfy(request -> {
            assertThat(request.body().path("max_tokens").asInt()).isEqualTo(4);
            assertThat(request.body().path("stream").asBoolean()).isTrue();
            assertThat(request.headers().keySet()).noneMatch(name -> name.startsWith("X-"));
        });
    }

    @Test
    void recalibratingPricesARunByTheIdlePromptsAroundIt() throws IOException {
        server.gate = (request, _) -> {
            Thread.sleep(3L * request.promptTokens());
            return 200;
        };

        assertThat(bench("--json --recalibrate 1")).as(err::toString).isZero();

        long promptTokens = 20L * MIDDLE_TOKENS;
        assertThat(figure("/goodput").asDouble() * figure("/seconds").asDouble())
                .isGreaterThan(2.5 * promptTokens / 1000);
        assertThat(figure("/main/served").asInt()).isEqualTo(20);
    }

    @Test
    void aServerThatRefusesLongPromptsShowsInTheQuarters() throws IOException {
        onceRunning((request, _) -> request.promptTokens() > MIDDLE_TOKENS ? 429 : 200);

        assertThat(bench("--send-deadline")).isZero();

        long refused = played.stream()
                .filter(request -> request.promptTokens() > MIDDLE_TOKENS)
                .count();
        assertThat(played)
                .hasSize(20)
                .map(request -> request.headers().getFirst("x-ttft-deadline-ms"))
                .containsOnly("30000");
        assertThat(out.toString().replaceAll(" +", " "))
                .contains(" served " + (20 - refused) + "\n refused " + refused + "\n timed out 0\n errors 0\n")
                .contains(
                        "shortest quarter 100.0%", "longest quarter 0.0%", "Refusals, incident: 429 (" + refused + ")")
                .contains("KV transfer: not checked");
    }

    @Test
    void clientsOfASilentServerTimeOutOrAbort() throws IOException {
        onceRunning((_, _) -> {
            new CountDownLatch(1).await();
            return 200;
        });

        assertThat(bench("--json --patience 300ms --abort-share 0.25")).isZero();

        assertThat(figure("/main/timed_out").asInt()).isEqualTo(15);
        assertThat(figure("/aborting/hung_up").asInt()).isEqualTo(5);
        assertThat(figure("/goodput").asDouble()).isZero();
        assertThat(figure("/wasted_prefill_seconds").asDouble()).isPositive();
    }

    @ParameterizedTest
    @CsvSource({"429, true, 60, refused", "429, false, 20, refused", "500, true, 60, errors"})
    void retriesAreBoundedAndHeedTheServer(int status, String should, int attempts, String outcome) throws IOException {
        onceRunning((_, reply) -> {
            reply.add("retry-after-ms", "1");
            reply.add("x-should-retry", should);
            return status;
        });

        assertThat(bench("--json --retry")).isZero();

        assertThat(played).hasSize(attempts);
        assertThat(figure("/main/attempts").asInt()).isEqualTo(attempts);
        assertThat(figure("/main/" + outcome).asInt()).isEqualTo(20);
    }

    @Test
    void aSecondKeyIsReportedApartAndPlotted() throws IOException {
        onceRunning((request, _) -> request.authorization().equals("Bearer flood") ? 429 : 200);
        Path earlier = Files.writeString(
                folder.resolve("off.json"), "{\"label\": \"off\", \"loads\": [{\"multiple\": 3, \"goodput\": 0.2}]}");
        Path saved = folder.resolve("on.json");
        Path plot = folder.resolve("plot.svg");

        assertThat(bench("--json --load 10 --duration 230ms --api-key flood --second-key polite --second-load 1"
                        + " --label on --save " + saved + " --svg " + plot + " --series " + earlier))
                .isZero();

        assertThat(figure("/main/refused").asInt()).isEqualTo(40);
        assertThat(figure("/second_key/served").asInt()).isEqualTo(4);
        assertThat(Files.readString(saved)).isEqualTo(out.toString()).doesNotContain("flood", "polite");
        assertThat(Files.readString(plot)).contains(">on<", ">off<", ">11×<");
    }

    @Test
    void headgateIsCountedOverTheRunAlone() throws IOException {
        beHeadgate(100, 0);
        server.metrics = requests -> "# HELP\nheadgate_wasted_prefill_tokens_total " + requests * 3.0 + "\n";

        assertThat(bench("--json --require-handover shm")).isZero();

        assertThat(Endpoint.parse(out.toString()).at("/handover/kv_bytes_read").asInt())
                .isEqualTo(2000);
        assertThat(figure("/router_wasted_tokens").asInt()).isEqualTo(60);
    }

    @Test
    void headgateFailsIfNoPageMovedUnlessItsStatusIsClosed() throws IOException {
        beHeadgate(0, 0);
        assertThat(bench("")).isEqualTo(1);
        assertThat(failure()).endsWith("no KV bytes were transferred");

        server.adminKey = "admin";
        assertThat(bench("")).isZero();
    }

    @Test
    void aServerThatKeepsPagesFailsTheCommandButKeepsTheFigures() throws IOException {
        beHeadgate(100, 0);
        onceRunning((_, _) -> {
            beHeadgate(100, 7);
            return 200;
        });

        assertThat(bench("--seeds 2 --patience 1s --timeout 2s")).isEqualTo(1);
        assertThat(failure()).endsWith("still shows 0 requests and 7 KV pages in use");
        assertThat(out.toString()).contains("Cut short, incident: only 1 of the seeds");
    }

    @Test
    void withoutAStatusTheNextRunWaitsForAProbeToBeServed() throws IOException {
        onceRunning((_, _) -> played.size() == 21 || played.size() == 22 ? 429 : 200);

        assertThat(bench("--json --seeds 2")).isZero();

        assertThat(played).hasSizeGreaterThanOrEqualTo(43);
        assertThat(figure("/main/served").asInt()).isEqualTo(40);
    }

    @Test
    void aWrongSecondKeyFailsBeforeAnyMeasuring() throws IOException {
        server.gate = (_, _) -> 401;

        assertThat(bench("--load 1 --second-key wrong")).isEqualTo(1);
        assertThat(failure()).contains("--second-key", "answered 401");
        assertThat(server.requests).hasSize(1);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --load 1,much                   | --load
            --load 0                        | --load
            --load 1000 --duration 1h       | more than 20000 clients
            --time-scale NaN                | --time-scale
            --abort-share 2                 | --abort-share
            --seeds 0                       | --seeds
            --second-load 1 --load 1        | needs --second-key
            --second-key k                  | needs a sustained load
            --timeout 1s                    | --timeout
            --svg a.svg                     | needs a sustained load
            --save no/such/folder/a.json    | --save
            --cost-from absent.json         | absent.json: no such file
            """)
    void aBadFlagIsNamedBeforeAnyRequest(String flags, String message) {
        assertThat(run(flags)).isEqualTo(2);
        assertThat(failure()).startsWith("headgate bench overload: ").contains(message);
        assertThat(server.requests).isEmpty();
    }
}
