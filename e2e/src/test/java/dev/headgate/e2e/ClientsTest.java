package dev.headgate.e2e;

import static dev.headgate.e2e.harness.SharedStack.ORIGIN;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.networknt.schema.InputFormat;
import com.networknt.schema.JsonSchemaFactory;
import com.networknt.schema.SchemaValidatorsConfig;
import com.networknt.schema.SpecVersion;
import com.openai.client.OpenAIClient;
import com.openai.client.okhttp.OpenAIOkHttpClient;
import com.openai.core.JsonValue;
import com.openai.core.http.StreamResponse;
import com.openai.helpers.ChatCompletionAccumulator;
import com.openai.models.FunctionDefinition;
import com.openai.models.FunctionParameters;
import com.openai.models.chat.completions.ChatCompletion;
import com.openai.models.chat.completions.ChatCompletionChunk;
import com.openai.models.chat.completions.ChatCompletionCreateParams;
import com.openai.models.chat.completions.ChatCompletionFunctionTool;
import com.openai.models.chat.completions.ChatCompletionMessage;
import com.openai.models.chat.completions.ChatCompletionToolChoiceOption;
import com.openai.models.chat.completions.ChatCompletionToolMessageParam;
import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Json;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Response;
import dev.headgate.e2e.harness.SharedStack;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.net.Proxy;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.assertj.core.data.Offset;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Tools, schemas and the rest of the surface, on the real processes with random weights and Qwen2.5's template. */
@ExtendWith(SharedStack.class)
class ClientsTest {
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

    private static Request shaped(JsonNode schema) {
        return Request.completion(Fixture.randomPrompt(1, 40))
                .with("temperature", 2)
                .with("seed", 1)
                .schema(schema);
    }

    private static JsonNode answer(Request request) {
        Response response = stack.router().send(request).response();
        assertThat(response.status()).as(response::body).isEqualTo(200);
        return response.json();
    }

    @Test
    @Tag("slow")
    void twoHundredSampledOutputsAllSatisfyTheirSchemas() throws IOException {
        List<String> stopped = new ArrayList<>();
        for (JsonNode schema : Json.parse(Files.readString(Checkout.ROOT.resolve("fixtures/schemas.json")))) {
            var validator = JsonSchemaFactory.getInstance(SpecVersion.VersionFlag.V202012)
                    .getSchema(
                            schema,
                            SchemaValidatorsConfig.builder()
                                    .formatAssertionsEnabled(true)
                                    .build());
            for (JsonNode choice : answer(
                            shaped(schema).with("n", 48).with("max_tokens", 150).with("logit_bias", closers()))
                    .get("choices")) {
                if (choice.get("finish_reason").asText().equals("stop")) {
                    stopped.add(choice.get("text").asText());
                    assertThat(validator.validate(stopped.getLast(), InputFormat.JSON))
                            .as(stopped.getLast())
                            .isEmpty();
                }
            }
        }
        assertThat(Set.copyOf(stopped)).hasSizeGreaterThanOrEqualTo(200);
    }

    /** Random weights would seldom end a string. */
    private static Map<String, Integer> closers() {
        JsonNode quote = stack.router()
                .post("/tokenize", "{\"prompt\": \"\\\"\"}")
                .response()
                .json();
        return Map.of(quote.at("/tokens/0").asText(), 6);
    }

    @Test
    void aSchemaThatNoTokenCanMeetIsTheClientsMistake() {
        int one = stack.router()
                .post("/tokenize", "{\"prompt\": \"1\"}")
                .response()
                .json()
                .at("/tokens/0")
                .asInt();

        Response refusal = stack.router()
                .send(shaped(Json.parse("{\"const\": 1}")).with("stop_token_ids", List.of(one)))
                .response();

        assertThat(refusal.status() + " " + refusal.error("code")).isEqualTo("400 unenforceable_schema");
    }

    @Test
    void openAiClientGetsADemandedCallAndSendsItsResult() {
        var parameters = FunctionParameters.builder()
                .putAdditionalProperty("properties", JsonValue.from(Map.of("unit", Map.of("enum", List.of("C", "F")))))
                .putAdditionalProperty("required", JsonValue.from(List.of("unit")))
                .build();
        ChatCompletionCreateParams.Builder chat = ChatCompletionCreateParams.builder()
                .model(SharedStack.MODEL)
                .seed(1)
                .maxCompletionTokens(200)
                .addUserMessage("How warm is it?")
                .parallelToolCalls(false)
                .addTool(ChatCompletionFunctionTool.builder()
                        .function(FunctionDefinition.builder()
                                .name("weather")
                                .parameters(parameters)
                                .build())
                        .build())
                .toolChoice(ChatCompletionToolChoiceOption.Auto.REQUIRED);
        var accumulator = ChatCompletionAccumulator.create();
        try (StreamResponse<ChatCompletionChunk> chunks =
                openAi.chat().completions().createStreaming(chat.build())) {
            chunks.stream().forEach(accumulator::accumulate);
        }
        ChatCompletion.Choice whole =
                openAi.chat().completions().create(chat.build()).choices().getFirst();
        var call = whole.message().toolCalls().orElseThrow().getFirst().asFunction();
        ChatCompletionMessage streamed =
                accumulator.chatCompletion().choices().getFirst().message();

        assertThat(whole.finishReason()).isEqualTo(ChatCompletion.Choice.FinishReason.TOOL_CALLS);
        assertThat(call.function().arguments()).matches("\\{\"unit\":\"[CF]\"}");
        assertThat(streamed.toolCalls().orElseThrow().getFirst().asFunction().function())
                .isEqualTo(call.function());
        chat.addMessage(whole.message())
                .addMessage(ChatCompletionToolMessageParam.builder()
                        .toolCallId(call.id())
                        .content("21")
                        .build())
                .toolChoice(ChatCompletionToolChoiceOption.Auto.AUTO)
                .maxCompletionTokens(2);
        assertThat(openAi.chat().completions().create(chat.build()).choices()).hasSize(1);
    }

    @Test
    void severalOutputsTakeOnePrefill() {
        long before = stack.prefill().metric("headgate_prefilled_tokens_total");

        JsonNode reply = answer(Request.completion(Fixture.randomPrompt(2, 641))
                .exactly(4)
                .with("temperature", 2)
                .with("n", 5));

        assertThat(reply.findValues("token_ids")).hasSize(5).doesNotHaveDuplicates();
        assertThat(stack.prefill().metric("headgate_prefilled_tokens_total") - before)
                .isEqualTo(641 + 4);
    }

    @Test
    void echoGivesTransformersLogprobsForACachedPromptToo() {
        Fixture.Case recorded = Collections.max(
                Fixture.LLAMA.cases(),
                Comparator.comparingInt(one -> one.promptIds().size()));
        List<Integer> whole = Stream.concat(recorded.promptIds().stream(), recorded.outputIds().stream())
                .toList();
        answer(Request.completion(whole).exactly(1));

        JsonNode logprobs = answer(Request.completion(whole)
                        .with("echo", true)
                        .with("max_tokens", 0)
                        .logprobs(1))
                .at("/choices/0/logprobs/token_logprobs");

        assertThat(logprobs).hasSize(whole.size());
        assertThat(logprobs.get(0).isNull()).isTrue();
        for (int step = 0; step < recorded.outputIds().size(); step++) {
            assertThat(logprobs.get(recorded.promptIds().size() + step).asDouble())
                    .isCloseTo(recorded.topLogprobs().get(step).getFirst(), Offset.offset(1e-3));
        }
    }

    @Test
    void promptLogprobsAreThoseOfAnEcho() {
        Request request = Request.completion(Fixture.randomPrompt(3, 40)).exactly(1);
        JsonNode echoed = answer(request.with("echo", true).logprobs(0)).at("/choices/0/logprobs/token_logprobs");

        JsonNode choice = answer(request.with("prompt_logprobs", 3).logprobs(1)).at("/choices/0");

        JsonNode scores = choice.get("prompt_logprobs");
        assertThat(scores).hasSize(40);
        assertThat(scores.get(0).isNull()).isTrue();
        for (int place = 1; place < 40; place++) {
            String id = choice.get("prompt_token_ids").get(place).asText();
            assertThat(scores.get(place).get(id).get("logprob")).isEqualTo(echoed.get(place));
            assertThat(scores.get(place).findValuesAsText("rank")).endsWith("1", "2", "3");
        }
        assertThat(choice.at("/logprobs/top_logprobs/0")).hasSize(1);
    }

    @Test
    void minTokensHoldsBackAStopTokenUnlessASchemaLeavesNothingElse() {
        Request eager = Request.completion(List.of(5, 6))
                .with("logit_bias", Map.of("77", 100))
                .with("stop_token_ids", List.of(77));

        assertThat(stack.router().complete(eager.with("min_tokens", 4)).output().ids())
                .hasSize(5)
                .containsOnlyOnce(77);
        assertThat(answer(shaped(Json.parse("{\"const\": 1}")).with("min_tokens", 9))
                        .at("/choices/0/text")
                        .asText()
                        .strip())
                .isEqualTo("1");
    }

    @Test
    void aBiasForcesOrBansAToken() {
        Request request = Request.completion(List.of(5, 6)).exactly(3);
        int usual = stack.router().complete(request).output().ids().getFirst();

        assertThat(stack.router()
                        .complete(request.with("logit_bias", Map.of("77", 100)))
                        .output()
                        .ids())
                .containsExactly(77, 77, 77);
        assertThat(stack.router()
                        .complete(request.with("logit_bias", Map.of(usual, -100)))
                        .output()
                        .ids())
                .doesNotContain(usual);
    }

    @Test
    void sglangsRoutesAnswer() {
        Endpoint router = stack.router();

        assertThat(List.of("/health_generate", "/liveness", "/readiness"))
                .allMatch(path -> router.get(path).status() == 200);
        assertThat(router.get("/get_model_info").json())
                .isEqualTo(router.get("/model_info").json());
        assertThat(router.get("/get_server_info")
                        .json()
                        .get("max_total_num_tokens")
                        .asInt())
                .isEqualTo(SharedStack.POOL_TOKENS);
        assertThat(router.post("/generate", "{\"text\": \"Hi\", \"sampling_params\": {\"ignore_eos\": true}}")
                        .response()
                        .json()
                        .get("output_ids"))
                .hasSize(128);
    }

    @Test
    void onlyTheListedOriginsMayCall() {
        assertThat(stack.router()
                        .withHeader("origin", ORIGIN)
                        .get("/v1/models")
                        .headers()
                        .firstValue("access-control-allow-origin"))
                .hasValue(ORIGIN);
        assertThat(stack.router()
                        .withHeader("origin", "https://other.example")
                        .get("/v1/models")
                        .status())
                .isEqualTo(403);
    }
}
