package dev.headgate.e2e.engines;

import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Json;
import java.time.Duration;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.assertj.core.data.Percentage;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Headgate's router in front of the real llama-server and the real Ollama. */
@Tag("engines")
class RouterOnRealEnginesTest {
    private static final String CHAT = "/v1/chat/completions";
    private static final String MODEL = RealEngine.MODEL;
    private static final String FRANCE =
            "temperature:0, messages:[{role:'user', content:'What is the capital of France?'}]";

    private static RealEngine start(String name) {
        return name.equals("Ollama") ? Ollama.start() : LlamaServer.start();
    }

    private static Router before(RealEngine... engines) {
        return Router.headgate(Stream.concat(
                        Stream.of("--worker-urls"),
                        Stream.of(engines).map(engine -> engine.url().toString()))
                .toList());
    }

    private static Call ask(Endpoint endpoint, String path, String fields) {
        return Answer.post(endpoint, path, "{model:%s, " + fields + "}", MODEL);
    }

    @ParameterizedTest
    @CsvSource({"llama.cpp, 4", "Ollama, 1"})
    void repliesPassThroughAndAHangUpFreesTheSlot(String name, int slots) {
        try (RealEngine engine = start(name);
                Router router = before(engine)) {
            Endpoint front = router.endpoint();
            JsonNode worker = front.get("/workers").json().at("/workers/0");
            assertThat(worker.path("engine").asText()).isEqualTo(name);
            assertThat(worker.path("max_running_requests").asInt()).isEqualTo(slots);
            assertThat(front.get("/v1/models")
                            .json()
                            .at("/data/0/max_model_len")
                            .asInt())
                    .isEqualTo(4096);

            for (String stream : List.of(", stream:false", ", stream:true")) {
                assertThat(Answer.of(ask(front, CHAT, FRANCE + ", max_completion_tokens:9" + stream))
                                .text())
                        .contains("Paris");
                assertThat(Answer.of(ask(front, "/v1/messages", FRANCE + ", max_tokens:9" + stream))
                                .text())
                        .contains("Paris");
                String input = "temperature:0, input:'What is the capital of France?', max_output_tokens:9";
                assertThat(Answer.of(ask(front, "/v1/responses", input + stream))
                                .text())
                        .contains("Paris");
                assertThat(Answer.of(ask(
                                        front,
                                        "/v1/completions",
                                        "prompt:'Count: 1, 2,', temperature:0, max_tokens:2" + stream))
                                .finishReason())
                        .isEqualTo("length");
            }
            assertThat(Answer.of(ask(front, CHAT, FRANCE + ", max_completion_tokens:2"))
                            .last()
                            .at("/usage/completion_tokens")
                            .asInt())
                    .isEqualTo(2);
            assertThat(ask(front, "/generate", "text:'a'").response().status()).isEqualTo(404);
            assertThat(ask(front, "/v1/completions", "prompt:'" + "word ".repeat(9000) + "'")
                            .response()
                            .status())
                    .isEqualTo(400);

            // With the header, llama-server would ignore the disconnect.
            try (Call call = front.withHeader("x-conversation-id", "c").post(CHAT, RealEngine.LONG_CHAT)) {
                eventually(() -> assertThat(call.events()).isNotEmpty());
                assertThat(engine.isIdle()).isFalse();
            }
            engine.awaitIdle();
            try (Call _ = front.post(CHAT, RealEngine.LONG_CHAT.replace("\"stream\":true", "\"stream\":false"))) {
                eventually(() -> assertThat(engine.isIdle()).isFalse());
            }
            engine.awaitIdle();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"llama.cpp", "Ollama"})
    void killingOneOfTwoLosesNoRequestThatHadNotBegun(String name) {
        try (RealEngine doomed = start(name);
                RealEngine survivor = LlamaServer.start();
                Router router = before(doomed, survivor)) {
            Endpoint front = router.endpoint().withHeader("x-ttft-deadline-ms", "120000");
            List<Call> calls = IntStream.range(0, 12)
                    .mapToObj(index -> ask(
                            front,
                            CHAT,
                            "max_tokens:12, temperature:0, stream:%s, messages:[{role:'user', content:'%d. Write a long story about a fox.'}]"
                                    .formatted(index % 2 == 0, index)))
                    .toList();
            eventually(() -> assertThat(front.get("/workers").json().findValues("running_requests"))
                    .allMatch(count -> count.asInt() > 0));
            doomed.kill();

            for (Call call : calls) {
                assertThat(call.response().status()).as(call.response()::body).isEqualTo(200);
                // Ollama's streams cannot be continued.
                if (name.equals("Ollama") && call.response().body().contains("stream_broken")) {
                    assertThat(call.errorEvent()).isEqualTo("stream_broken");
                    assertThat(Answer.of(call).text()).isNotEmpty();
                } else {
                    assertThat(Answer.of(call).finishReason()).isIn("length", "stop");
                }
            }
            assertThat(front.metric("headgate_failovers_total") + front.endedRequests("stream_broken"))
                    .isPositive();
        }
    }

    @Test
    void llamaServerClosingEachStreamsConnectionIsNoFailure() {
        try (LlamaServer engine = LlamaServer.start("--parallel", "2");
                Router router = before(engine)) {
            List<Call> calls = IntStream.range(0, 40)
                    .mapToObj(_ -> ask(router.endpoint(), CHAT, FRANCE + ", max_tokens:1, stream:true"))
                    .toList();

            assertThat(calls).allMatch(call -> call.response().status() == 200);
            assertThat(router.endpoint().metric("headgate_failovers_total")).isZero();
        }
    }

    @Test
    void aSchemaThatOllamaRejectsCostsOthersNothing() {
        try (Ollama engine = Ollama.start();
                Router router = before(engine)) {
            for (int request = 0; request < 6; request++) {
                assertThat(ask(
                                        router.endpoint(),
                                        CHAT,
                                        FRANCE
                                                + ", response_format:{type:'json_schema', json_schema:{schema:{type:'nope'}}}")
                                .response()
                                .body())
                        .contains("invalid JSON schema");
            }

            assertThat(router.endpoint().endedRequests("rejected_by_engine")).isEqualTo(6);
            assertThat(router.endpoint().get("/workers").json().findValuesAsText("breaker"))
                    .containsExactly("closed");
        }
    }

    @Test
    void aStreamGoesOnFromOneLlamaServerToAnother() {
        try (LlamaServer first = LlamaServer.start();
                LlamaServer second = LlamaServer.start();
                Router router = before(first, second)) {
            String count =
                    "stream:true, temperature:0, max_tokens:120, messages:[{role:'user', content:'Write a long story about a fox.'}]";
            String unbroken = Answer.of(ask(first.endpoint(), CHAT, count)).text();
            Call call = ask(router.endpoint(), CHAT, count);
            eventually(() -> assertThat(call.events()).hasSizeGreaterThan(8));
            String begun = new Answer(call.events().stream().map(Json::parse).toList()).text();
            (first.busySlots() > 0 ? first : second).kill();

            Answer answer = Answer.of(call);
            assertThat(answer.finishReason()).isEqualTo("length");
            assertThat(answer.text()).startsWith(begun).containsOnlyOnce(begun);
            assertThat((double) answer.text().length()).isCloseTo(unbroken.length(), Percentage.withPercentage(30));
            assertThat(router.endpoint().metric("headgate_failovers_total")).isOne();
        }
    }

    @Test
    void explainNamesTheBacklogAfterABurst() {
        try (LlamaServer engine = LlamaServer.start();
                Router router = before(engine)) {
            IntFunction<String> prompt =
                    index -> "stream:true, max_tokens:1, prompt:'" + (index + " tale").repeat(40) + "'";
            Answer.of(ask(router.endpoint(), "/v1/completions", prompt.apply(0)));
            long start = System.nanoTime();
            Answer.of(ask(router.endpoint(), "/v1/completions", prompt.apply(1)));
            long millis = Duration.ofNanos(System.nanoTime() - start).toMillis();
            Endpoint hurried = router.endpoint().withHeader("x-ttft-deadline-ms", Long.toString(8 * millis));
            List<Call> calls = IntStream.range(10, 50)
                    .mapToObj(index -> ask(hurried, "/v1/completions", prompt.apply(index)))
                    .toList();

            assertThat(calls.stream().map(call -> call.response().status())).containsOnly(200, 429);
            JsonNode explanation = router.endpoint().get("/explain").json();
            assertThat(explanation.path("cause").asText())
                    .as(explanation::toString)
                    .isEqualTo("prefill_backlog");
            assertThat(explanation.path("model").asText()).isEqualTo(MODEL);
        }
    }
}
