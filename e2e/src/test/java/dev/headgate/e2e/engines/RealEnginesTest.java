package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.RealEngine.MODEL;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The real engines alone, so that a failure here is not the router's. */
@Tag("engines")
class RealEnginesTest {
    private static final String CHAT = "/v1/chat/completions";

    @ParameterizedTest
    @ValueSource(strings = {"llama-server", "ollama"})
    void answersAndFreesItsSlotOnAHangUp(String kind) {
        try (RealEngine engine = kind.equals("ollama") ? Ollama.start() : LlamaServer.start()) {
            assertThat(engine.endpoint()
                            .get("/v1/models")
                            .json()
                            .at("/data/0/id")
                            .asText())
                    .isEqualTo(MODEL);
            String question =
                    "{model:%s, messages:[{role:'user', content:'What is the capital of France?'}], temperature:0}";
            assertThat(Answer.of(Answer.post(engine.endpoint(), CHAT, question, MODEL))
                            .text())
                    .contains("Paris");

            try (Call call = engine.endpoint().post(CHAT, RealEngine.LONG_CHAT)) {
                eventually(() -> assertThat(call.events()).hasSizeGreaterThan(2));
                assertThat(engine.isIdle()).isFalse();
            }
            engine.awaitIdle();

            engine.kill();
            assertThat(engine.command().isAlive()).isFalse();
        }
    }
}
