package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Wire.json;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Response;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What reaches the engines, and what reaches the clients. */
class PassthroughTest {
    private static final String CHAT = "/v1/chat/completions";
    private static final String COMPLETIONS = "/v1/completions";
    private static final String HI = "messages:[{role:'user', content:'Hi'}]";

    @RegisterExtension
    static final SharedRouter ROUTER = new SharedRouter();

    static Stream<FakeEngine<?>> engines() {
        return Stream.of(new FakeSglang(), new FakeVllm(), new FakeOpenAi());
    }

    private static String code(Call call, int status) {
        Response response = call.response();
        assertThat(response.status()).as(response::body).isEqualTo(status);
        return response.json().at("/error/code").asText();
    }

    @Test
    void theRouterFindsOutEachEngineWithItsModelsContextAndSlots() {
        FakeSglang sglang = ROUTER.add(new FakeSglang().slots(7).dpSize(2).contextLength(4000), "regular", "aliased");
        FakeVllm vllm = ROUTER.add(new FakeVllm().contextLength(9000).tls(), "regular", "tuned");
        FakeOpenAi other = ROUTER.add(new FakeOpenAi(), "regular", "plain");

        assertThat(Stream.of(sglang, vllm, other)
                        .map(ROUTER::worker)
                        .map(worker -> worker.path("engine").asText() + " "
                                + worker.path("model").asText()))
                .containsExactly("SGLang aliased", "vLLM tuned", "OpenAI-compatible plain");
        assertThat(ROUTER.worker(sglang).path("max_running_requests").asInt()).isEqualTo(14);
        assertThat(ROUTER.client
                        .get("/v1/models")
                        .json()
                        .path("data")
                        .valueStream()
                        .map(model -> model.path("id").asText() + " " + model.path("max_model_len")))
                .containsExactly("aliased 4000", "tuned 9000", "plain null", FakeVllm.LORA + " 9000", "gpt-4o 4000");

        for (String name : List.of("gpt-4o", FakeVllm.LORA, "plain")) {
            assertThat(Answer.of(ROUTER.post(CHAT, "{model:%s, max_tokens:3, " + HI + "}", name))
                            .text())
                    .isEqualTo(Words.chat("Hi", 3));
        }
        assertThat(Stream.of(sglang, vllm, other)
                        .map(engine -> engine.inferences()
                                .getLast()
                                .json()
                                .path("model")
                                .asText()))
                .containsExactly("aliased", FakeVllm.LORA, "plain");
        assertThat(code(ROUTER.post(CHAT, "{model:'nope', " + HI + "}"), 404)).isEqualTo("model_not_found");
        assertThat(code(ROUTER.client.post(CHAT, json("{" + HI + "}").toString()), 400))
                .isEqualTo("missing_required_parameter");
        assertThat(ROUTER.admin.metric("headgate_model_requests_total{cause=\"length\",model=\"tuned\"}"))
                .isOne();
        assertThat(ROUTER.admin.get("/status").json().path("models").findValuesAsText("name"))
                .containsExactly("aliased", "tuned", "plain");
    }

    @ParameterizedTest
    @MethodSource("engines")
    void unknownFieldsPassAndThoseThatSteerWorkersDoNot(FakeEngine<?> engine) {
        ROUTER.add(engine);
        String content = "[{type:'text', text:'Hi'}, {type:'image_url', image_url:{url:'data:image/png;base64,AAAA'}}]";
        Endpoint steering = ROUTER.client
                .withHeader("x-conversation-id", "c")
                .withHeader("x-data-parallel-rank", "9")
                .withHeader("cookie", "c");
        Answer.of(ROUTER.post(steering, CHAT, "{messages:[{role:'user', content:" + content + "}], " + """
                made_up:{big:123456789012345678901234567890, point:1.0}, rid:'mine', bootstrap_room:1,
                bootstrap_host:'elsewhere', kv_transfer_params:{do_remote_prefill:true}, routed_dp_rank:9, priority:-5}"""));

        Received sent = engine.inferences().getLast();
        assertThat(sent.body())
                .contains("{\"big\":123456789012345678901234567890,\"point\":1.0}", "base64,AAAA")
                .doesNotContain("mine", "bootstrap", "kv_transfer", "dp_rank", "priority", "stream");
        assertThat(sent.headers())
                .containsEntry("authorization", "Bearer " + SharedRouter.WORKER_KEY)
                .doesNotContainKeys("x-conversation-id", "x-data-parallel-rank", "cookie");
    }

    @ParameterizedTest
    @MethodSource("engines")
    void aStreamHasUsageOnlyIfItsClientAskedAndNeverTheRoutersIds(FakeEngine<?> engine) {
        ROUTER.add(engine);
        Call plain = ROUTER.post(COMPLETIONS, "{prompt:'a b c', max_tokens:5, stream:true}");
        assertThat(Answer.of(plain).text()).isEqualTo(Words.completion("a b c", 5));
        assertThat(plain.events()).last().isEqualTo("[DONE]");
        assertThat(String.join("", plain.events())).doesNotContain("usage", "token_ids");
        assertThat(ROUTER.admin.get("/explain/" + plain.response().requestId()).body())
                .contains("for model " + ROUTER.model(), "with 3 prompt tokens");

        Answer counted = Answer.of(
                ROUTER.post(CHAT, "{max_tokens:5, stream:true, stream_options:{include_usage:true}, " + HI + "}"));
        assertThat(counted.last().at("/usage/completion_tokens").asInt()).isEqualTo(5);
    }

    @Test
    void everyRouteIsUnderKeysAndTenantsLimitsAcrossModels() {
        FakeSglang chat = ROUTER.add(new FakeSglang().outputTokenTime(Duration.ofMillis(20)));
        ROUTER.add(new FakeVllm().embeddingModel(), "regular", "embedder");
        Map<String, String> bodies = Map.of(
                "/generate", "{text:'a', sampling_params:{max_new_tokens:2}}",
                "/v1/responses", "{input:'Hi', max_output_tokens:2}",
                "/v1/messages", "{max_tokens:2, " + HI + "}",
                "/v1/embeddings", "{model:'embedder', input:['a b', 'c']}",
                "/v1/rerank", "{model:'embedder', query:'a', documents:['a b', 'c']}");
        Endpoint single = ROUTER.keyless.withHeader("x-api-key", "single");
        bodies.forEach((path, body) -> {
            assertThat(ROUTER.post(ROUTER.keyless, path, body).response().status())
                    .as(path)
                    .isEqualTo(401);
            Answer.of(ROUTER.post(single, path, body));
        });

        try (Call _ = ROUTER.post(single, COMPLETIONS, "{prompt:'a', max_tokens:3000, ignore_eos:true}")) {
            eventually(() -> assertThat(chat.running()).isOne());
            bodies.forEach((path, body) -> assertThat(
                            ROUTER.post(single, path, body).response().status())
                    .as(path)
                    .isEqualTo(429));
            JsonNode anthropic = ROUTER.post(single, "/v1/messages", bodies.get("/v1/messages"))
                    .response()
                    .json();
            assertThat(anthropic.path("type").asText() + " "
                            + anthropic.at("/error/type").asText())
                    .isEqualTo("error rate_limit_error");
        }
        eventually(() -> assertThat(chat.isIdle()).isTrue());
    }

    @Test
    void aWholeReplyIsChargedByItsUsage() {
        ROUTER.add(new FakeOpenAi());
        Endpoint thrifty = ROUTER.keyless.withKey("thrifty");
        Answer.of(ROUTER.post(thrifty, COMPLETIONS, "{prompt:'a', max_tokens:150, ignore_eos:true}"));

        assertThat(code(ROUTER.post(thrifty, COMPLETIONS, "{prompt:'a', max_tokens:1}"), 429))
                .isEqualTo("tenant_token_rate");
    }

    @Test
    void tenantsGetSaltsOfTheirOwn() {
        FakeVllm engine = ROUTER.add(new FakeVllm());
        Stream.of("first", "first", "second")
                .forEach(key -> Answer.of(ROUTER.post(ROUTER.keyless.withKey(key), CHAT, "{" + HI + "}")));

        List<String> salts = engine.inferences().stream()
                .map(sent -> sent.json().required("cache_salt").asText())
                .toList();
        assertThat(salts.getFirst()).isEqualTo(salts.get(1)).isNotEqualTo(salts.getLast());
    }

    @ParameterizedTest
    @MethodSource("engines")
    void anEnginesRejectionIsPassedOnAndNotTriedAgain(FakeEngine<?> engine) {
        ROUTER.add(engine);
        engine.failNext(1, 400);
        Response whole = ROUTER.post(CHAT, "{" + HI + "}").response();
        engine.failNextInStream(1, 400, 0);
        Response streamed = ROUTER.post(CHAT, "{stream:true, " + HI + "}").response();

        assertThat(List.of(whole, streamed)).allSatisfy(response -> {
            assertThat(response.status()).isEqualTo(400);
            assertThat(response.json().findPath("message").asText()).isEqualTo("The test asked for this error.");
        });
        assertThat(engine.inferences()).hasSize(2);
    }

    @Test
    void aRouteThatTheEngineLacksIsA404() {
        FakeOpenAi engine = ROUTER.add(new FakeOpenAi());
        engine.failNext(1, 404);

        assertThat(ROUTER.post(CHAT, "{" + HI + "}").response().status()).isEqualTo(404);
        assertThat(ROUTER.worker(engine).path("state").asText()).isEqualTo("ready");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void sglangsHalvesGetOneRequestForEachChoice(boolean stream) {
        FakeSglang prefill = ROUTER.add(new FakeSglang().prefill().dpSize(2), "prefill", ROUTER.model());
        FakeSglang decode = ROUTER.add(new FakeSglang().decode(), "decode", ROUTER.model());
        String options = stream ? ", stream:true, stream_options:{include_usage:true}}" : "}";
        Answer answer = Answer.of(ROUTER.post(COMPLETIONS, "{prompt:['a', 'b c'], n:3, max_tokens:4" + options));

        assertThat(IntStream.range(0, 6).mapToObj(answer::text))
                .containsExactlyElementsOf(Stream.of("a", "b c")
                        .flatMap(prompt -> Collections.nCopies(3, Words.completion(prompt, 4)).stream())
                        .toList());
        assertThat(answer.last().path("usage").path("completion_tokens").asInt())
                .isEqualTo(24);
        assertThat(answer.last().path("usage").path("prompt_tokens").asInt()).isEqualTo(3);
        assertThat(answer.parts().stream().map(part -> part.path("id")).distinct())
                .hasSize(1);
        assertThat(prefill.inferences()).hasSize(3);
        assertThat(decode.transfers()).isEqualTo(6);

        Answer scored = Answer.of(ROUTER.post("/generate", "{text:'a b', return_logprob:true, stream:%s}", stream));
        assertThat(scored.last().findPath("input_token_logprobs")).hasSize(2);
    }

    @Test
    void anEngineThatCannotServeSaysWhy() {
        FakeSglang half = new FakeSglang().decode().apiKey(SharedRouter.WORKER_KEY);
        FakeOpenAi whole = new FakeOpenAi().apiKey(SharedRouter.WORKER_KEY);
        ROUTER.list(half, "regular");
        ROUTER.list(whole, "prefill");

        eventually(() ->
                assertThat(ROUTER.worker(half).path("problem").asText()).contains("--pd-disaggregation --decode"));
        eventually(
                () -> assertThat(ROUTER.worker(whole).path("problem").asText()).contains("--worker-urls"));
    }

    @Test
    void aDrainedEngineFinishesItsRequestsAndGetsNoMore() {
        FakeVllm old = ROUTER.add(new FakeVllm().outputTokenTime(Duration.ofMillis(10)));
        Call running = ROUTER.post(CHAT, "{stream:true, " + HI + "}");
        eventually(() -> assertThat(old.inferences()).hasSize(1));
        FakeVllm fresh = ROUTER.add(new FakeVllm());
        assertThat(ROUTER.admin
                        .post("/workers/drain", json("{url:%s}", old.url()).toString())
                        .response()
                        .json()
                        .path("state")
                        .asText())
                .isEqualTo("draining");
        IntStream.range(0, 4).forEach(_ -> Answer.of(ROUTER.post(CHAT, "{" + HI + "}")));

        assertThat(Answer.of(running).finishReason()).isEqualTo("stop");
        assertThat(fresh.inferences()).hasSize(4);
    }
}
