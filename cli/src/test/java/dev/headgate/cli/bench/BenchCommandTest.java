package dev.headgate.cli.bench;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BenchCommandTest {
    private static final int REQUESTS_PER_ROUND = 1 + 1 + 16;

    @AutoClose
    final MockServer server = new MockServer();

    private final StringWriter out = new StringWriter();
    private final StringWriter err = new StringWriter();

    BenchCommandTest() throws IOException {}

    private int bench(String flags) {
        String line = "--url " + server.url() + "/v1/ --rounds 1 " + flags;
        return BenchCommand.run(line.strip().split(" "), new PrintWriter(out), new PrintWriter(err));
    }

    private String failure() {
        assertThat(err.toString()).doesNotContain("Exception");
        return err.toString().lines().toList().getLast();
    }

    private void reportKvTransfer(String transport, int bytesPerRequest, int localTokensPerRequest) {
        server.status = requests ->
                """
                {"workers": [{"role": "prefill", "url": "p", "pid": 1},
                  {"role": "decode", "url": "d", "pid": 2, "kv_transport": "%s", "kv_bytes_read": %d,
                   "locally_prefilled_tokens": %d}]}
                """.formatted(transport, 5000 + requests * bytesPerRequest, 70 + requests * localTokensPerRequest);
    }

    @Test
    void asksForFixedWorkOnPromptsThatNoCacheHasSeen() {
        assertThat(bench("--api-key secret")).isZero();

        assertThat(server.requests).hasSize(2 * REQUESTS_PER_ROUND).allSatisfy(request -> {
            JsonNode body = request.body();
            assertThat(request.authorization()).isEqualTo("Bearer secret");
            assertThat(body.path("model").asText()).isEqualTo("listed");
            assertThat(body.path("ignore_eos").asBoolean()).isTrue();
            assertThat(body.path("temperature").asInt(-1)).isZero();
            assertThat(body.at("/stream_options/include_usage").asBoolean()).isTrue();
            assertThat(body.path("prompt"))
                    .allMatch(id -> id.asInt() >= Prompts.FIRST_ID && id.asInt() <= Prompts.LAST_ID);
        });
        assertThat(server.requests)
                .map(request -> request.body().at("/prompt/0"))
                .doesNotHaveDuplicates();
        assertThat(server.requests.getFirst().body().path("prompt")).hasSize(2048);
        assertThat(server.requests.getLast().body().path("max_tokens").asInt()).isEqualTo(128);
        assertThat(out.toString())
                .containsSubsequence("prefill, 2,048 tokens", "decode, 1 stream", "decode, 16 streams")
                .doesNotContain("KV transfer", "Ratio");
    }

    @Test
    void textPromptsHaveAWordForEachToken() {
        assertThat(bench("--text-prompts --workloads prefill --prompt-tokens 100"))
                .isZero();

        assertThat(server.requests)
                .map(request -> request.body().path("prompt").asText())
                .isNotEmpty()
                .doesNotHaveDuplicates()
                .allMatch(text -> text.matches("[a-zA-Z]( [a-zA-Z]){99}"));
    }

    @Test
    void otherWorkloadsAreChosenByName() {
        assertThat(bench("--workloads long,interrupted --context-tokens 300 --prompt-tokens 100"))
                .isZero();

        assertThat(server.requests.subList(0, 7))
                .map(request -> request.body().path("prompt").size())
                .containsExactly(300, 8, 8, 8, 8, 100, 100);
        assertThat(out.toString()).containsSubsequence("decode at 300 tokens", "4 streams, interrupted");
    }

    @Test
    void equalWorkloadsAreMeasuredOnce() {
        assertThat(bench("--workloads decode,batch --streams 1")).isZero();

        assertThat(out.toString()).containsOnlyOnce("decode, 1 stream");
    }

    @Test
    void everyRunHasNewPrompts() {
        assertThat(List.of(bench(""), bench(""))).containsOnly(0);

        assertThat(server.requests)
                .map(request -> request.body().path("prompt"))
                .doesNotHaveDuplicates();
    }

    @Test
    void comparedServersTakeTurnsToGoFirst() throws IOException {
        try (MockServer other = new MockServer()) {
            assertThat(bench("--json --rounds 2 --compare " + other.url())).isZero();

            assertThat(List.of(0, REQUESTS_PER_ROUND, 2 * REQUESTS_PER_ROUND))
                    .map(index -> server.requests.get(index).arrivedNanos()
                            < other.requests.get(index).arrivedNanos())
                    .containsExactly(true, false, true);
        }
        JsonNode report = Endpoint.parse(out.toString());
        JsonNode ours = report.at("/servers/0/workloads/2");
        JsonNode theirs = report.at("/servers/1/workloads/2");
        assertThat(ours.path("tokens_per_second_by_round")).hasSize(2);
        assertThat(report.path("ratios").path("decode, 16 streams").asDouble())
                .isEqualTo(ours.path("tokens_per_second").asDouble()
                        / theirs.path("tokens_per_second").asDouble());
    }

    @Test
    void theKvTransferOfThisRunAloneIsReported() {
        reportKvTransfer("shm", 100, 0);

        assertThat(bench("--require-handover shm")).isZero();
        assertThat(out.toString()).contains("KV transfer: 3,600 KV bytes read over shm, 0 tokens prefilled locally");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            http2 | 100 | 0 | --require-handover shm | KV pages moved over http2, not shm
            shm   | 100 | 0 | --require-handover cuda-ipc | KV pages moved over shm, not cuda-ipc
            shm   | 0   | 0 | --require-handover     | no KV bytes were transferred
            shm   | 100 | 1 | --require-handover     | decode prefilled 36 tokens itself
            """)
    void aRequiredKvTransferThatDidNotHappenFailsTheRun(
            String transport, int bytes, int local, String flags, String line) {
        reportKvTransfer(transport, bytes, local);

        assertThat(bench(flags)).isEqualTo(1);
        assertThat(failure()).contains(line);
    }

    @Test
    void theStatusIsReadWithTheAdminKey() {
        reportKvTransfer("shm", 100, 0);
        server.adminKey = "admin";

        assertThat(bench("--api-key client --admin-key admin --require-handover"))
                .isZero();
        assertThat(server.requests).map(MockServer.Request::authorization).containsOnly("Bearer client");
    }

    @Test
    void aKeyThatIsNoHeaderIsRefusedWithoutBeingShown() {
        assertThat(bench("--api-key sec\nret")).isEqualTo(1);
        assertThat(err.toString().strip()).isEqualTo("headgate bench: a key may hold printable ASCII only");
    }

    @Test
    void aRequiredKvTransferThatCannotBeCheckedFailsBeforeAnyWork() {
        assertThat(bench("--require-handover")).isEqualTo(1);
        assertThat(failure()).contains("lists no decode worker at /status");
        assertThat(server.requests).isEmpty();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            "completion_tokens":128 | "completion_tokens":5        | gave 5 of 128 output tokens
            "prompt_tokens":2048    | "prompt_tokens":512          | read 512 of 2048 prompt tokens
            "usage":{               | "other":{                    | without output and a usage report
            "choices":[],           | "error":{"message":"died"},  | failed in mid-stream: died
            "usage":{               | "usage":{"prompt_tokens_details":{"cached_tokens":2032}, | took 2032 tokens
            """)
    void workThatWasNotDoneGivesNoFigures(String honest, String spoilt, String line) {
        server.edit = stream -> stream.replace(honest, spoilt);

        assertThat(bench("")).isEqualTo(1);
        assertThat(failure()).startsWith("headgate bench: " + server.url()).contains(line);
        assertThat(out.toString()).isEmpty();
    }

    @Test
    void aRefusalIsQuoted() {
        server.gate = (_, _) -> 429;
        server.edit = _ -> "{\"error\":{\"message\":\"the queue\\nis full\"}}";

        assertThat(bench("")).isEqualTo(1);
        assertThat(failure()).endsWith("/v1/completions answered 429: the queue is full");
    }

    @Test
    void aMissingKeyPointsAtTheFlag() {
        server.gate = (_, _) -> 401;

        assertThat(bench("")).isEqualTo(1);
        assertThat(failure()).contains("answered 401").endsWith("check --api-key");
    }

    @Test
    void anEndlessStreamIsCutOff() {
        server.edit = _ -> "data: {}\n\n".repeat(10_000);

        assertThat(bench("")).isEqualTo(1);
        assertThat(failure()).contains("far longer than the output");
    }

    @Test
    void aSilentOrAbsentServerIsNamed() throws IOException {
        String url;
        try (ServerSocket silent = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            url = "http://127.0.0.1:" + silent.getLocalPort();
            assertThat(bench("--timeout 100ms --url " + url)).isEqualTo(1);
            assertThat(failure()).endsWith("was silent for longer than --timeout");
        }
        assertThat(bench("--url " + url)).isEqualTo(1);
        assertThat(failure()).isEqualTo("headgate bench: cannot connect to " + url + "; is a server running there?");
    }

    @ParameterizedTest
    @CsvSource({
        "--rounds 0, --rounds",
        "--streams 4096 --output-tokens 4096, --streams times --output-tokens",
        "--url ftp://a, --url",
        "--timeout soon, --timeout",
        "--fast, --fast",
        "'--workloads ,', --workloads"
    })
    void aBadFlagIsNamed(String flags, String flag) {
        assertThat(bench(flags)).isEqualTo(2);
        assertThat(failure()).startsWith("headgate bench: ").contains(flag);
    }
}
