package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.SharedStack.MODEL;
import static dev.headgate.e2e.harness.SharedStack.POOL_TOKENS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import com.openai.client.OpenAIClient;
import com.openai.client.okhttp.OpenAIOkHttpClient;
import com.openai.core.JsonValue;
import com.openai.core.http.StreamResponse;
import com.openai.errors.BadRequestException;
import com.openai.helpers.ChatCompletionAccumulator;
import com.openai.models.chat.completions.ChatCompletion;
import com.openai.models.chat.completions.ChatCompletionChunk;
import com.openai.models.chat.completions.ChatCompletionCreateParams;
import com.openai.models.chat.completions.ChatCompletionStreamOptions;
import com.openai.models.models.Model;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Response;
import dev.headgate.e2e.harness.SharedStack;
import dev.headgate.e2e.harness.Stack;
import java.net.Proxy;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What clients and operators see of a healthy stack, whose KV pool is smaller than its model's context. */
@ExtendWith(SharedStack.class)
class PublicApiTest {
    private static final Fixture.Case CHAT = Fixture.LLAMA.cases().stream()
            .filter(recorded -> recorded.messages() != null)
            .findFirst()
            .orElseThrow();

    private static Stack stack;

    @AutoClose
    private static OpenAIClient openAi;

    @BeforeAll
    static void connect(Stack shared) {
        stack = shared;
        openAi = OpenAIOkHttpClient.builder()
                .baseUrl(stack.router().url() + "/v1")
                .proxy(Proxy.NO_PROXY)
                .apiKey("unused")
                .maxRetries(0)
                .responseValidation(true)
                .build();
    }

    @ParameterizedTest(name = "streamed: {0}")
    @ValueSource(booleans = {true, false})
    void answersAreTransformersThroughAHandOver(boolean streamed) {
        Fixture.LLAMA.cases().forEach(expected -> expected.check(stack.router(), streamed));

        assertThat(stack.decode().metric("headgate_kv_read_bytes_total")).isPositive();
    }

    @Test
    void openAiClientChats() {
        assertIsTheRecordedChat(openAi.chat().completions().create(chat().build()));
    }

    @Test
    void openAiClientStreamsAChat() {
        var parameters = chat().streamOptions(
                        ChatCompletionStreamOptions.builder().includeUsage(true).build());
        var accumulator = ChatCompletionAccumulator.create();

        try (StreamResponse<ChatCompletionChunk> chunks =
                openAi.chat().completions().createStreaming(parameters.build())) {
            chunks.stream().forEach(accumulator::accumulate);
        }

        assertIsTheRecordedChat(accumulator.chatCompletion());
    }

    @Test
    void openAiClientReadsARefusal() {
        assertThatExceptionOfType(BadRequestException.class)
                .isThrownBy(() ->
                        openAi.chat().completions().create(chat().topP(1.5).build()))
                .satisfies(refusal -> assertThat(refusal.param()).contains("top_p"));
    }

    @Test
    void modelListGivesThePoolAsTheLongestSequence() {
        List<Model> models = openAi.models().list().data();

        assertThat(models).extracting(Model::id).containsExactly(MODEL);
        assertThat(models.getFirst()
                        ._additionalProperties()
                        .get("max_model_len")
                        .convert(Integer.class))
                .isEqualTo(POOL_TOKENS);
    }

    @Test
    void outputEndsWhereThePoolDoes() {
        Reply reply = stack.router()
                .complete(Request.completion(randomPrompt(1, POOL_TOKENS - 5)).exactly(1000));

        assertThat(reply.completionTokens()).isEqualTo(5);
        assertThat(reply.output().finishReason()).isEqualTo("length");
    }

    @ParameterizedTest(name = "streamed: {0}")
    @ValueSource(booleans = {true, false})
    void promptThatFillsThePoolIsRefused(boolean streamed) {
        Request request = Request.completion(randomPrompt(2, POOL_TOKENS)).streamed(streamed);

        assertRefusedAndStillServing(stack.router().send(request).response(), "context_length_exceeded", "prompt");
    }

    @Test
    void promptOf512KTokensIsRefusedForItsTokensNotItsBytes() {
        // With this vocabulary ids are short, so the padding stands in for the digits of a large one.
        String ids = String.join(",    ", Collections.nCopies(512 * 1024, "511"));

        Response response = stack.router()
                .post("/v1/completions", "{\"prompt\": [" + ids + "]}")
                .response();

        assertRefusedAndStillServing(response, "context_length_exceeded", "prompt");
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', textBlock = """
            {"prompt": [1, 2                  | invalid_json          | prompt
            {"prompt": [1, 512]}              | invalid_value         | prompt
            {"prompt": "a", "temperature": 3} | invalid_value         | temperature
            {"prompt": "a", "best_of": 2}     | unsupported_parameter | best_of
            """)
    void badInputIsRefusedByName(String body, String code, String field) {
        assertRefusedAndStillServing(
                stack.router().post("/v1/completions", body).response(), code, field);
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource({
        "router, headgate_queued_requests",
        "prefill, headgate_kv_pages_capacity",
        "decode, headgate_kv_read_bytes_total"
    })
    void everyServiceHasProbesMetricsAndOpenApi(String role, String series) {
        Endpoint service = role.equals("router")
                ? stack.router()
                : stack.status().worker(role).endpoint();

        assertThat(service.get("/health").status()).isEqualTo(200);
        assertThat(List.of(service.get("/q/health/live"), service.get("/q/health/ready")))
                .allSatisfy(probe -> {
                    assertThat(probe.status()).isEqualTo(200);
                    assertThat(probe.json().path("status").asText()).isEqualTo("UP");
                });
        assertThat(service.metric(series)).isNotNegative();
        assertThat(service.get("/q/openapi?format=json").json().path("openapi").asText())
                .startsWith("3.");
    }

    @Test
    void benchMeasuresAHandOver() {
        try (Command bench = Command.start(
                "bench",
                List.of(
                        "--url=" + stack.router().url(),
                        "--require-handover=shm",
                        "--rounds=1",
                        "--prompt-tokens=256",
                        "--output-tokens=16"))) {
            assertThat(bench.awaitExit()).as(bench::output).isZero();
            assertThat(bench.output()).contains("tokens/s", "KV bytes read over shm, 0 tokens prefilled locally");
        }
    }

    private static ChatCompletionCreateParams.Builder chat() {
        var parameters = ChatCompletionCreateParams.builder()
                .model(MODEL)
                .temperature(0)
                .maxCompletionTokens(CHAT.outputIds().size())
                .putAdditionalBodyProperty("ignore_eos", JsonValue.from(true));
        for (Map<String, String> message : CHAT.messages()) {
            switch (message.get("role")) {
                case "system" -> parameters.addSystemMessage(message.get("content"));
                case "assistant" -> parameters.addAssistantMessage(message.get("content"));
                default -> parameters.addUserMessage(message.get("content"));
            }
        }
        return parameters;
    }

    private static void assertIsTheRecordedChat(ChatCompletion completion) {
        assertThat(completion.model()).isEqualTo(MODEL);
        assertThat(completion.choices()).singleElement().satisfies(choice -> {
            assertThat(choice.message().content()).contains(CHAT.outputText());
            assertThat(choice.finishReason()).isEqualTo(ChatCompletion.Choice.FinishReason.LENGTH);
        });
        assertThat(completion.usage()).hasValueSatisfying(usage -> {
            assertThat(usage.promptTokens()).isEqualTo(CHAT.promptIds().size());
            assertThat(usage.completionTokens()).isEqualTo(CHAT.outputIds().size());
        });
    }

    private static void assertRefusedAndStillServing(Response response, String code, String field) {
        assertThat(response.status()).as(response::body).isEqualTo(400);
        assertThat(response.error("code")).isEqualTo(code);
        assertThat(response.error("param")).isEqualTo(field);

        Reply next =
                stack.router().complete(CHAT.request().exactly(CHAT.outputIds().size()));
        assertThat(next.output().ids()).isEqualTo(CHAT.outputIds());
    }
}
