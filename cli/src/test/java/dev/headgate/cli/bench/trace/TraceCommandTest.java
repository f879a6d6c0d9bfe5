package dev.headgate.cli.bench.trace;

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
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TraceCommandTest {
    private static final String TRACE = """
            {"timestamp": 1000, "input_length": 1400, "output_length": 64, "hash_ids": [0, 1, 2]}
            {"timestamp": 1000, "input_length": 600, "output_length": 0, "hash_ids": [0, 3]}
            {"timestamp": 4000, "input_length": 2048, "output_length": 33, "hash_ids": [0, 1, 2, 4]}
            {"timestamp": 5000, "input_length": 2048, "output_length": 1, "hash_ids": [0, 1, 2, 4]}
            """;

    @AutoClose
    final MockServer server = new MockServer();

    @TempDir
    Path folder;

    private final StringWriter out = new StringWriter();
    private final StringWriter err = new StringWriter();

    TraceCommandTest() throws IOException {}

    private int replay(String trace, String flags) throws IOException {
        Path file = Files.writeString(folder.resolve("trace.jsonl"), trace);
        String line = file + " --url " + server.url() + " --length-divisor 32 --speed 1000 --json " + flags;
        return TraceCommand.run(line.strip().split(" "), new PrintWriter(out), new PrintWriter(err));
    }

    private JsonNode report() {
        return Endpoint.parse(out.toString());
    }

    @Test
    void equalIdsGiveEqualTokensAndEveryLengthIsDivided() throws IOException {
        assertThat(replay(TRACE, "--max-concurrency 1")).isZero();

        List<List<JsonNode>> prompts = server.requests.stream()
                .map(request -> request.body().path("prompt").valueStream().toList())
                .toList();
        assertThat(prompts).map(List::size).containsExactly(44, 19, 64, 64);
        assertThat(server.requests)
                .map(request -> request.body().path("max_tokens").asInt())
                .containsExactly(2, 1, 2, 1);
        assertThat(prompts.get(2))
                .isEqualTo(prompts.get(3))
                .startsWith(prompts.get(0).toArray(JsonNode[]::new));
        assertThat(prompts.get(1).subList(0, 16)).isEqualTo(prompts.get(0).subList(0, 16));
        assertThat(prompts.get(1)).isNotEqualTo(prompts.get(0).subList(0, 19));
    }

    @ParameterizedTest
    @CsvSource({"1, 123, 67", "8, 112, 64", "32, 64, 64"})
    void theIdealCountsWholePagesBeforeTheLastToken(int pageTokens, int cachedTokens, int workingSet)
            throws IOException {
        assertThat(replay(TRACE, "--dry-run --page-tokens " + pageTokens)).isZero();

        assertThat(report().path("ideal_hit_ratio").asDouble()).isEqualTo(cachedTokens / 191.0);
        assertThat(report().path("working_set_tokens").asInt()).isEqualTo(workingSet);
        assertThat(server.requests).isEmpty();
    }

    @Test
    void theHitRatioIsTheServersOwnOverWhatItServed() throws IOException {
        server.gate = (request, _) -> request.promptTokens() == 19 ? 429 : 200;
        server.edit = stream -> stream.replace(
                "\"prompt_tokens\":64", "\"prompt_tokens\":64,\"prompt_tokens_details\":{\"cached_tokens\":43}");

        assertThat(replay(TRACE, "")).isZero();

        assertThat(report().path("refused").asInt()).isOne();
        assertThat(report().path("hit_ratio").asDouble()).isEqualTo(0.5);
    }

    @Test
    void aRequestThatFailsFailsTheRunAfterTheReport() throws IOException {
        server.gate = (request, _) -> request.promptTokens() == 19 ? 400 : 200;

        assertThat(replay(TRACE, "")).isOne();

        assertThat(report().path("served").asInt()).isEqualTo(3);
        assertThat(err.toString()).contains("1 of 4 requests failed", "answered 400");
    }

    @Test
    void aFileAsEditorsSaveItReadsLikeACleanOne() throws IOException {
        replay(TRACE, "--dry-run");
        String clean = out.toString();
        out.getBuffer().setLength(0);

        assertThat(replay("\uFEFF" + TRACE.replace("\n", " \r\n\r\n").replace("600", "600.0"), "--dry-run"))
                .isZero();

        assertThat(out.toString()).isEqualTo(clean);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "600|6000|line 2: an input_length of 6000 needs 12 hash_ids",
                "600|-1|line 2: input_length must be a whole number",
                "4000|null|line 3: timestamp must be a number",
                "[0, 3]|[0, 3.5]|line 2: hash_ids must be a list",
                "33,|33|line 3: this is not JSON",
                "3]}|3]|line 2: this is not JSON"
            })
    void aBadLineIsNamedBeforeAnythingIsSent(String good, String bad, String message) throws IOException {
        assertThat(replay(TRACE.replace(good, bad), "")).isEqualTo(2);

        assertThat(err.toString()).contains(message);
        assertThat(server.requests).isEmpty();
    }
}
