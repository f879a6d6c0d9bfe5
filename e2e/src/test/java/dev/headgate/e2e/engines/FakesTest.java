package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.FakeEngine.MODEL;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Response;
import java.io.IOException;
import java.io.InputStream;
import java.net.Proxy;
import java.nio.file.Files;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A fake that let a router's mistake pass would make every test on it worthless, so this makes those mistakes. */
class FakesTest {
    private static final String COMPLETIONS = "/v1/completions";
    private static final String CHAT = "/v1/chat/completions";
    private static final String HI = "messages:[{role:'user', content:'Hi'}]";
    private static final String HALF =
            "{prompt:'Hi', bootstrap_host:'127.0.0.1', bootstrap_port:%s, bootstrap_room:%s}";

    private final List<FakeEngine<?>> started = new ArrayList<>();

    @AfterEach
    void stop() {
        started.forEach(FakeEngine::close);
    }

    private <E extends FakeEngine<E>> E start(E engine) {
        started.add(engine);
        return engine.start();
    }

    private FakeEngine<?> start(String kind) {
        return switch (kind) {
            case "sglang" -> start(new FakeSglang());
            case "prefill" -> start(new FakeSglang().prefill());
            case "decode" -> start(new FakeSglang().decode());
            case "vllm" -> start(new FakeVllm().nixl());
            default -> start(new FakeOpenAi());
        };
    }

    private static Call post(FakeEngine<?> engine, String path, String template, Object... values) {
        return Answer.post(engine.endpoint(), path, template, values);
    }

    private static Answer ask(FakeEngine<?> engine, String path, String template, Object... values) {
        return Answer.of(post(engine, path, template, values));
    }

    @ParameterizedTest
    @CsvSource({"sglang,false", "sglang,true", "vllm,false", "vllm,true"})
    void everyRouteGivesTheSameWords(String kind, boolean stream) {
        FakeEngine<?> engine = start(kind).answerTokens(5);
        String answer = Words.chat("Hi", 5);

        for (String path : List.of(CHAT, "/v1/messages", "/v1/responses")) {
            assertThat(ask(engine, path, "{model:%s, " + HI + ", input:'Hi', max_tokens:9, stream:%s}", MODEL, stream)
                            .text())
                    .isEqualTo(answer);
        }
        Answer call = ask(engine, CHAT, "{" + HI + ", tools:[{function:{name:'say'}}], stream:%s}", stream);
        assertThat(call.arguments()).isEqualTo("{\"text\":\"" + answer + "\"}");
        assertThat(call.finishReason()).isEqualTo("tool_calls");
        Answer four = ask(engine, COMPLETIONS, "{prompt:['a', 'b'], n:2, max_tokens:3, stream:%s}", stream);
        assertThat(four.text(2)).isEqualTo(Words.completion("b", 3)).isNotEqualTo(four.text(3));
        assertThat(engine.violations()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"sglang", "vllm"})
    void aContinuedAnswerEqualsAnUnbrokenOne(String kind) {
        FakeEngine<?> engine = start(kind).answerTokens(6);
        JsonNode begun = ask(engine, CHAT, "{" + HI + ", max_tokens:2, return_token_ids:true}")
                .last();
        String text = begun.requiredAt("/choices/0/message/content").textValue();
        List<JsonNode> ids = new ArrayList<>();
        begun.findPath("prompt_token_ids").forEach(ids::add);
        begun.findPath("token_ids").forEach(ids::add);

        Answer byIds = ask(engine, COMPLETIONS, "{prompt:%s}", ids);
        Answer byText = ask(engine, CHAT, """
                {messages:[{role:'user', content:'Hi'}, {role:'assistant', content:%s}],
                 continue_final_message:true, add_generation_prompt:false}""", text);

        assertThat(text + byIds.text()).isEqualTo(text + byText.text()).isEqualTo(Words.chat("Hi", 6));
    }

    @ParameterizedTest(name = "{0} {4}")
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            vllm    | /v1/completions      | {prompt:'a', model:'other'}                             | 404 | does not exist
            vllm    | /v1/completions      | {prompt:'a', stream_options:{include_usage:true}}       | 400 | Stream options
            vllm    | /v1/completions      | {prompt:'a', max_tokens:1, min_tokens:2}                | 400 | min_tokens
            vllm    | /v1/completions      | {prompt:'a', max_tokens:32768}                          | 400 | context length
            vllm    | /v1/completions      | {prompt:'a', kv_transfer_params:{do_remote_prefill:true}} | 500 | unknown
            vllm    | /v1/chat/completions | {messages:[{role:'user'}], continue_final_message:true} | 400 | Cannot set both
            vllm    | /abort_request       | {rid:'a'}                                               | 404 | Not Found
            vllm    | /v1/embeddings       | {input:'a'}                                             | 404 | Not Found
            sglang  | /v1/completions      | {prompt:'a', model:'other'}                             | 200 | does not serve
            sglang  | /v1/completions      | {prompt:'a', routed_dp_rank:1}                          | 400 | out of range
            sglang  | /v1/chat/completions | {messages:[{role:'user'}], stream:true, return_token_ids:true} | 400 | streaming
            sglang  | /generate            | {text:'a', sampling_params:{max_tokens:1}}              | 400 | unknown field
            sglang  | /generate            | {text:'a', sampling_params:{max_new_tokens:32768}, stream:true} | 200 | context
            prefill | /v1/completions      | {prompt:'a'}                                            | 400 | without bootstrap room
            prefill | /v1/completions      | {prompt:'a', bootstrap_room:1, n:2}                     | 400 | n > 1
            prefill | /v1/completions      | {prompt:['a', 'b'], bootstrap_room:[1]}                 | 400 | each prompt
            decode  | /v1/completions      | {prompt:'a', bootstrap_room:1, bootstrap_host:'127.0.0.1'} | 500 | no bootstrap server
            other   | /v1/completions      | {prompt:'a', model:'fake-model', rid:'a'}               | 400 | Unknown field
            """)
    void aMistakeIsAViolation(String kind, String path, String body, int status, String violation) {
        FakeEngine<?> engine = start(kind);

        assertThat(post(engine, path, body).response().status()).isEqualTo(status);
        assertThat(engine.violations()).singleElement().asString().contains(violation);
    }

    @Test
    void halvesWaitForEachOtherAndNeverShareARoomAgain() {
        FakeSglang prefill = start(new FakeSglang().prefill());
        FakeSglang decode = start(new FakeSglang().decode());
        String body =
                "{text:'a b', return_logprob:true, bootstrap_host:'localhost', bootstrap_port:%s, bootstrap_room:7}";

        Call first = post(prefill, "/generate", body, prefill.bootstrapPort());
        eventually(() -> assertThat(prefill.waiting()).isOne());
        Answer second = ask(decode, "/generate", body, prefill.bootstrapPort());

        assertThat(second.text()).isEqualTo(Words.completion("a b", 24));
        assertThat(second.last().findPath("input_token_logprobs")).isEmpty();
        assertThat(Answer.of(first).last().findPath("input_token_logprobs")).hasSize(2);
        assertThat(decode.prefilledTokens()).isZero();
        assertThat(post(decode, "/generate", body, prefill.bootstrapPort())
                        .response()
                        .body())
                .contains("used before");
    }

    @Test
    void aHalfThatIsLeftAloneIsAViolation() {
        FakeSglang prefill = start(new FakeSglang().prefill().roomTimeout(Duration.ofMillis(10)));

        assertThat(post(prefill, COMPLETIONS, HALF, null, 1).response().status())
                .isEqualTo(500);
        assertThat(prefill.violations()).singleElement().asString().contains("did not come");
    }

    @Test
    void closingPrefillEarlyFailsDecode() {
        FakeSglang prefill = start(new FakeSglang().prefill().hang());
        FakeSglang decode = start(new FakeSglang().decode());
        Call first = post(prefill, COMPLETIONS, HALF, prefill.bootstrapPort(), 1);
        Call second = post(decode, COMPLETIONS, HALF, prefill.bootstrapPort(), 1);
        eventually(() -> assertThat(prefill.running()).isOne());

        first.hangUp();

        assertThat(second.response()).extracting(Response::status).isEqualTo(500);
        assertThat(prefill.disconnects()).isOne();
    }

    @Test
    void aPinnedRankMustFitTheRoom() {
        FakeSglang prefill = start(new FakeSglang().prefill().dpSize(2));

        Call call = post(prefill, COMPLETIONS, "{prompt:'a', bootstrap_room:4, routed_dp_rank:1}");

        assertThat(call.response().body()).contains("follow_bootstrap_room conflict");
    }

    @Test
    void anAbortNeedsAnExactIdAndThenMatchesByPrefix() {
        FakeSglang engine = start(new FakeSglang().hang());
        Call one = post(engine, COMPLETIONS, "{prompt:'a', rid:'r1', stream:true}");
        Call ten = post(engine, COMPLETIONS, "{prompt:'a', rid:'r10'}");
        eventually(() -> assertThat(engine.running()).isEqualTo(2));

        assertThat(post(engine, "/abort_request", "{rid:'r'}").response().status())
                .isEqualTo(200);
        assertThat(engine.aborts()).isZero();
        assertThat(post(engine, "/abort_request", "{rid:'r1'}").response().status())
                .isEqualTo(200);

        assertThat(Answer.of(one).finishReason()).isEqualTo("abort");
        assertThat(Answer.of(ten).finishReason()).isEqualTo("abort");
        assertThat(engine.violations()).singleElement().asString().contains("also ended r10");
        assertThat(ask(engine, COMPLETIONS, "{prompt:'a', rid:'r'}").finishReason())
                .isEqualTo("abort");
    }

    @Test
    void nixlBlocksHaveOneReaderAndALease() {
        FakeVllm prefill = start(new FakeVllm().nixl());
        FakeVllm decode = start(new FakeVllm().nixl());
        String first = "{prompt:'a', max_tokens:1, kv_transfer_params:{do_remote_decode:true}}";
        String second = "{prompt:'a', kv_transfer_params:%s}";

        JsonNode params = ask(prefill, COMPLETIONS, first).last().get("kv_transfer_params");
        assertThat(prefill.leases()).isOne();
        assertThat(ask(decode, COMPLETIONS, second, params).text()).isEqualTo(Words.completion("a", 16));
        assertThat(decode.prefilledTokens()).isZero();
        assertThat(post(decode, COMPLETIONS, second, params).response().body()).contains("one reader");

        params =
                ask(prefill.leaseTime(Duration.ZERO), COMPLETIONS, first).last().get("kv_transfer_params");
        assertThat(post(decode, COMPLETIONS, second, params).response().body()).contains("expired");
    }

    @Test
    void loadReportsCountTheQueueAndOutsideWork() {
        FakeSglang sglang =
                start(new FakeSglang().slots(1).outsideLoad(2, 3, 100).hang());
        FakeVllm vllm = start(new FakeVllm().slots(1).outsideLoad(2, 3, 100).hang());
        List<Call> calls = List.<FakeEngine<?>>of(sglang, sglang, vllm, vllm).stream()
                .map(engine -> post(engine, COMPLETIONS, "{prompt:'a b', stream:true}"))
                .toList();

        eventually(() -> {
            JsonNode load = sglang.endpoint().get("/v1/loads").json().requiredAt("/loads/0");
            assertThat(load.get("num_running_reqs").asInt()).isEqualTo(3);
            assertThat(load.get("num_waiting_uncached_tokens").asInt()).isEqualTo(102);
            assertThat(vllm.endpoint().metric("vllm:num_requests_waiting{engine=\"0\",model_name=\"fake-model\"}"))
                    .isEqualTo(4);
        });
        assertThat(vllm.endpoint().isHealthy()).isTrue();
        sglang.resume();
        vllm.resume();
        calls.forEach(call -> assertThat(Answer.of(call).finishReason()).isEqualTo("length"));
        assertThat(sglang.mostRunning()).isOne();
    }

    @Test
    void faultsComeWhereTheTestPutsThem() {
        FakeVllm engine = start(new FakeVllm().failNext(1, 503).failNextInStream(1, 500, 2));
        String body = "{prompt:'a', stream:true}";

        assertThat(post(engine, COMPLETIONS, body).response().status()).isEqualTo(503);
        Answer failed = ask(engine, COMPLETIONS, body);
        assertThat(failed.text()).isEqualTo(Words.completion("a", 2));
        assertThat(failed.last().at("/error/code").asInt()).isEqualTo(500);
        assertThatThrownBy(post(engine.dieAfterTokens(3), COMPLETIONS, body)::response)
                .hasCauseInstanceOf(IOException.class);
        assertThat(engine.endpoint().isHealthy()).isFalse();
        assertThat(engine.start().endpoint().isHealthy()).isTrue();
        assertThat(engine.violations()).isEmpty();
    }

    @Test
    void aSharedPrefixIsCachedUntilAFlush() {
        FakeSglang engine = start(new FakeSglang().reportCachedTokens());
        String body = "{prompt:'" + "word ".repeat(40) + "'}";

        ask(engine, COMPLETIONS, body);
        assertThat(ask(engine, COMPLETIONS, body)
                        .last()
                        .findPath("cached_tokens")
                        .asInt())
                .isEqualTo(32);
        assertThat(engine.endpoint().get("/flush_cache").status()).isEqualTo(200);
        ask(engine, COMPLETIONS, body);

        assertThat(engine.prefilledTokens()).isEqualTo(40 + 8 + 40);
    }

    @ParameterizedTest
    @ValueSource(strings = {"sglang", "vllm"})
    void anEmbeddingModelEmbedsAndRanks(String kind) {
        FakeEngine<?> engine = start(kind).embeddingModel();

        assertThat(ask(engine, "/v1/embeddings", "{input:['a', 'b']}").last().findValues("embedding"))
                .hasSize(2)
                .doesNotHaveDuplicates();
        assertThat(ask(engine, "/v1/rerank", "{query:'a', documents:['b', 'c']}")
                        .last()
                        .findValues("index"))
                .hasSize(2);
    }

    @Test
    @Tag("slow")
    void tlsAndAKeyGuardTheModel() throws GeneralSecurityException, IOException {
        FakeVllm engine = start(new FakeVllm().tls().apiKey("secret"));
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(null, null);
        try (InputStream pem = Files.newInputStream(FakeEngine.certificate())) {
            store.setCertificateEntry(
                    "engine", CertificateFactory.getInstance("X.509").generateCertificate(pem));
        }
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);

        for (String key : List.of("secret", "wrong")) {
            var connection = (HttpsURLConnection)
                    engine.url().resolve("/v1/models").toURL().openConnection(Proxy.NO_PROXY);
            connection.setSSLSocketFactory(context.getSocketFactory());
            connection.setRequestProperty("authorization", "Bearer " + key);
            assertThat(connection.getResponseCode()).isEqualTo(key.equals("secret") ? 200 : 401);
        }
        assertThat(engine.violations()).containsExactly("/v1/models: Unauthorized");
    }
}
