package dev.headgate.e2e.engines;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Response;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The Responses and Messages APIs, in front of engines that have them and of those that have only chat. */
class AgentApisTest {
    private static final String RESPONSES = "/v1/responses";
    private static final String MESSAGES = "/v1/messages";
    private static final String HI = "messages:[{role:'user', content:'Hi'}]";

    @RegisterExtension
    static final SharedRouter ROUTER = new SharedRouter();

    static Stream<FakeEngine<?>> engines() {
        return Stream.of(new FakeVllm(), new FakeOpenAi());
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void anEngineWithOnlyChatServesBoth(boolean stream) {
        FakeOpenAi engine = ROUTER.add(new FakeOpenAi());

        Answer response = Answer.of(ROUTER.post(RESPONSES, "{input:'Hi', max_output_tokens:3, stream:%s}", stream));
        Answer message = Answer.of(ROUTER.post(MESSAGES, "{max_tokens:3, stream:%s, " + HI + "}", stream));

        assertThat(List.of(response.text(), message.text())).containsOnly(Words.chat("Hi", 3));
        assertThat(response.last().findPath("output_tokens").asInt()).isEqualTo(3);
        assertThat(message.parts().toString()).contains("\"stop_reason\":\"max_tokens\"", "\"output_tokens\":3");
        assertThat(engine.inferences())
                .map(Received::path)
                .containsExactly("/v1/chat/completions", "/v1/chat/completions");
        assertThat(Answer.of(ROUTER.post(MESSAGES + "/count_tokens", "{" + HI + "}"))
                        .last()
                        .path("input_tokens")
                        .asInt())
                .isPositive();
    }

    @Test
    void imagesReachSuchAnEngineAndItsRefusalComesInTheClientsShape() {
        FakeOpenAi engine = ROUTER.add(new FakeOpenAi());
        engine.failNext(1, 400);

        Response refusal = ROUTER.post(
                        MESSAGES,
                        "{max_tokens:3, messages:[{role:'user', content:[{type:'image', source:{type:'base64', media_type:'image/png', data:'AAAA'}}]}]}")
                .response();

        assertThat(engine.inferences()
                        .getLast()
                        .json()
                        .at("/messages/0/content/0/image_url/url")
                        .asText())
                .isEqualTo("data:image/png;base64,AAAA");
        assertThat(refusal.status() + " " + refusal.json().path("type").asText())
                .isEqualTo("400 error");
        assertThat(refusal.error("message")).isEqualTo("The test asked for this error.");
    }

    @ParameterizedTest
    @MethodSource("engines")
    void aThreadIsNeverAnsweredWithoutItsHistory(FakeEngine<?> engine) {
        ROUTER.add(engine);

        Answer.of(ROUTER.post(MESSAGES, "{max_tokens:3, thread:{type:'create'}, " + HI + "}"));
        Response refusal = ROUTER.post(
                        MESSAGES, "{max_tokens:3, thread:{type:'continue', previous_message_id:'m'}, " + HI + "}")
                .response();

        assertThat(refusal.json().at("/error/details/error_code").asText()).isEqualTo("thread_not_found");
        assertThat(engine.inferences()).hasSize(1);
    }

    @ParameterizedTest
    @MethodSource("engines")
    void theRoutersStoreServesEveryEngine(FakeEngine<?> engine) {
        ROUTER.add(engine);
        for (boolean stream : List.of(true, false)) {
            Answer first = Answer.of(ROUTER.post(RESPONSES, "{input:'Hi', max_output_tokens:3, stream:%s}", stream));
            String id = (stream ? first.last().path("response") : first.last())
                    .path("id")
                    .asText();
            assertThat((stream ? first.last().path("response") : first.last())
                            .path("store")
                            .asBoolean())
                    .isTrue();
            assertThat(id).as("the router's, which is that of the request").matches("resp_[0-9a-f]{32}");
            String next = "{input:'More', max_output_tokens:3, previous_response_id:%s}";

            Answer.of(ROUTER.post(RESPONSES, next, id));

            Received sent = engine.inferences().getLast();
            assertThat(sent.path().equals(RESPONSES)).isEqualTo(engine instanceof FakeVllm);
            assertThat(sent.body())
                    .containsSubsequence("\"Hi\"", first.text(), "\"More\"")
                    .doesNotContain("previous_response_id");
            assertThat(ROUTER.client.get(RESPONSES + "/" + id).body()).contains(first.text());
            assertThat(ROUTER.post(ROUTER.keyless.withKey("second"), RESPONSES, next, id)
                            .response()
                            .status())
                    .isEqualTo(404);
        }
    }
}
