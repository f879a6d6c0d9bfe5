package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Wire.json;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Response;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Engines that refuse, fail, die or hang, and clients that leave. */
class EngineFailoverTest {
    private static final String CHAT = "/v1/chat/completions";
    private static final String COMPLETIONS = "/v1/completions";
    private static final String HI = "messages:[{role:'user', content:'Hi'}]";
    private static final Duration SLOW_TOKEN = Duration.ofMillis(20);

    @RegisterExtension
    static final SharedRouter ROUTER = new SharedRouter();

    private static FakeEngine<?> engine(String name) {
        return switch (name) {
            case "sglang" -> new FakeSglang();
            case "vllm" -> new FakeVllm();
            default -> new FakeOpenAi();
        };
    }

    private static void drain(FakeEngine<?> engine, boolean drained) {
        String body = json("{url:%s, role:'regular'}", engine.url()).toString();
        assertThat(ROUTER.admin
                        .post(drained ? "/workers/drain" : "/workers", body)
                        .response()
                        .status())
                .isEqualTo(200);
    }

    /** The request begins on the first engine, which dies in mid-reply once the second can take over. */
    private static Call breakOff(FakeEngine<?> first, FakeEngine<?> second, String path, String body) {
        first.outputTokenTime(SLOW_TOKEN);
        ROUTER.add(first);
        drain(ROUTER.add(second), true);
        Call call = ROUTER.post(path, body);
        eventually(() -> assertThat(call.events()).hasSizeGreaterThan(4));
        drain(second, false);
        first.kill();
        return call;
    }

    @ParameterizedTest
    @CsvSource({"sglang, 503", "vllm, 429", "other, 500"})
    void anErrorInsideA200IsTriedAgainWhileNoTokenHasBeenSent(String name, int status) {
        FakeEngine<?> engine = ROUTER.add(engine(name));
        engine.failNextInStream(1, status, 0);
        Answer answer = Answer.of(ROUTER.post(CHAT, "{stream:true, max_tokens:4, " + HI + "}"));

        assertThat(answer.text()).isEqualTo(Words.chat("Hi", 4));
        assertThat(answer.parts().stream()
                        .flatMap(part -> part.findValuesAsText("role").stream())
                        .filter("assistant"::equals))
                .hasSize(1);
        assertThat(engine.inferences()).hasSize(2);
    }

    @Test
    void aRequestThatKeepsFailingGetsARealStatusAfterTwoAttempts() {
        FakeVllm engine = ROUTER.add(new FakeVllm());
        engine.failNextInStream(5, 500, 0);
        Response response = ROUTER.post(CHAT, "{stream:true, " + HI + "}").response();

        assertThat(response.status()).isEqualTo(500);
        assertThat(response.json().at("/error/type").asText()).isEqualTo("InternalServerError");
        assertThat(engine.inferences()).hasSize(2);
    }

    @ParameterizedTest
    @CsvSource({"sglang, true", "sglang, false", "vllm, true", "vllm, false"})
    void aStreamOfPlainTextGoesOnElsewhere(String name, boolean chat) {
        FakeEngine<?> second = engine(name);
        String body = "{stream:true, stream_options:{include_usage:true}, max_tokens:200, ignore_eos:true, "
                + (chat ? HI : "prompt:'a b'") + "}";
        Answer answer = Answer.of(breakOff(engine(name), second, chat ? CHAT : COMPLETIONS, body));

        assertThat(answer.text()).isEqualTo(chat ? Words.chat("Hi", 200) : Words.completion("a b", 200));
        assertThat(answer.finishReason()).isEqualTo("length");
        assertThat(answer.parts().stream()
                        .map(part -> part.path("id") + " " + part.path("object"))
                        .distinct())
                .hasSize(1);
        assertThat(answer.last().at("/usage/completion_tokens").asInt()).isEqualTo(200);
        assertThat(answer.last().at("/usage/prompt_tokens").asInt()).isEqualTo(chat ? 3 : 2);
        assertThat(second.inferences().getLast().json().path("max_tokens").asInt())
                .isLessThan(198);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            other  | temperature:0
            vllm   | stop:['never']
            vllm   | frequency_penalty:0.5
            sglang | n:2
            sglang | made_up:true
            sglang | tools:[{type:'function', function:{name:'say', parameters:{type:'object'}}}]
            """)
    void anyOtherStreamEndsWithAnErrorAndNoFinishReason(String name, String field) {
        FakeEngine<?> second = engine(name);
        Call call = breakOff(
                engine(name),
                second,
                CHAT,
                "{stream:true, max_tokens:200, ignore_eos:true, " + field + ", " + HI + "}");

        assertThat(call.errorEvent()).isEqualTo("stream_broken");
        assertThat(call.events()).doesNotContain("[DONE]");
        assertThat(second.inferences()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"/v1/messages", "/v1/responses"})
    void theOtherApisEndWithTheirOwnErrorEvent(String path) {
        String body = "{stream:true, max_tokens:200, input:'Hi', " + HI + "}";
        Call call = breakOff(new FakeVllm().answerTokens(200), new FakeVllm(), path, body);

        assertThat(call.response().body()).containsPattern("event: error\ndata: \\{\"type\":\"error\".*\n\n$");
    }

    @Test
    void anEngineThatHangsBehindAGreenHealthRouteIsFound() {
        FakeVllm stuck = ROUTER.add(new FakeVllm());
        FakeVllm sound = ROUTER.add(new FakeVllm());
        drain(sound, true);
        Answer.of(ROUTER.post(CHAT, "{stream:true, " + HI + "}"));
        stuck.hang();
        Call call = ROUTER.post(CHAT, "{max_tokens:4, " + HI + "}");
        eventually(() -> assertThat(stuck.inferences()).hasSizeGreaterThan(1));
        drain(sound, false);

        assertThat(Answer.of(call).text()).isEqualTo(Words.chat("Hi", 4));
        assertThat(ROUTER.worker(stuck).path("problem").asText()).contains("it hangs");
        stuck.resume();
        eventually(() -> assertThat(ROUTER.worker(stuck).path("state").asText()).isEqualTo("ready"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"'a b c'", "['a b c', 'd']"})
    void aHangUpAbortsBothOfSglangsHalvesByName(String prompt) {
        Duration never = Duration.ofMinutes(5);
        FakeSglang prefill = ROUTER.add(
                new FakeSglang().prefill().promptTokenTime(never).noticeDisconnectsAfter(never),
                "prefill",
                ROUTER.model());
        FakeSglang decode =
                ROUTER.add(new FakeSglang().decode().noticeDisconnectsAfter(never), "decode", ROUTER.model());
        try (Call _ = ROUTER.post(COMPLETIONS, "{stream:true, prompt:" + prompt + "}")) {
            eventually(() -> assertThat(List.of(prefill, decode)).noneMatch(FakeEngine::isIdle));
        }

        // The half whose abort comes first may end the other through their room.
        eventually(() -> assertThat(List.of(prefill, decode)).allSatisfy(half -> {
            String rid = half.inferences().getFirst().json().path("rid").asText();
            assertThat(half.isIdle()).isTrue();
            assertThat(half.requests())
                    .filteredOn(sent -> sent.path().equals("/abort_request"))
                    .map(sent -> sent.json().path("rid").asText())
                    .containsExactlyInAnyOrderElementsOf(
                            prompt.startsWith("[") ? List.of(rid + "_0", rid + "_1") : List.of(rid));
        }));
        assertThat(prefill.aborts() + decode.aborts()).isPositive();
    }

    @ParameterizedTest
    @ValueSource(strings = {"prefill", "decode"})
    void whenOneOfSglangsHalvesFailsTheOtherIsAbortedAndBothAreRedone(String failing) {
        FakeSglang prefill = ROUTER.add(new FakeSglang().prefill(), "prefill", ROUTER.model());
        FakeSglang decode = ROUTER.add(new FakeSglang().decode(), "decode", ROUTER.model());
        (failing.equals("prefill") ? prefill : decode).failNext(1, 503);

        assertThat(Answer.of(ROUTER.post(CHAT, "{stream:true, max_tokens:4, " + HI + "}"))
                        .text())
                .isEqualTo(Words.chat("Hi", 4));
        eventually(
                Duration.ofSeconds(5),
                () -> assertThat(List.of(prefill, decode)).allMatch(FakeEngine::isIdle));
        assertThat((failing.equals("prefill") ? prefill : decode)
                        .inferences().stream().map(sent -> sent.json().path("bootstrap_room")))
                .hasSize(2)
                .doesNotHaveDuplicates();
    }

    @Test
    void vllmsDecodeDoesWithoutAPrefillWorkerAndSglangsDoesNot() {
        FakeVllm prefill = ROUTER.add(new FakeVllm().nixl(), "prefill", ROUTER.model());
        FakeVllm decode = ROUTER.add(new FakeVllm().nixl(), "decode", ROUTER.model());
        Answer.of(ROUTER.post(CHAT, "{" + HI + "}"));
        assertThat(decode.transfers()).isOne();
        prefill.kill();
        assertThat(Answer.of(ROUTER.post(CHAT, "{max_tokens:4, " + HI + "}")).text())
                .isEqualTo(Words.chat("Hi", 4));

        FakeSglang alone = ROUTER.add(new FakeSglang().decode(), "decode", "alone");
        assertThat(ROUTER.post(CHAT, "{model:'alone', " + HI + "}").response().status())
                .isEqualTo(503);
        assertThat(alone.inferences()).isEmpty();
    }
}
