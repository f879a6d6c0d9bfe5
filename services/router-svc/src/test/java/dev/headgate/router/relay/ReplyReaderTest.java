package dev.headgate.router.relay;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ReplyReaderTest {
    private static final String TOKEN = "data: {'choices':[{'delta':{'content':'é'}}]}\n\n";
    private static final String ROLE = "data: {'choices':[{'delta':{'role':'assistant','content':''}}]}\n\n";
    private static final String STOP = "data: {'choices':[{'delta':{},'finish_reason':'stop'}]}\n\n";
    private static final String DONE = "data: [DONE]\n\n";

    private final ByteArrayOutputStream sent = new ByteArrayOutputStream();
    private final EventSplitter splitter = new EventSplitter();
    private Relay relay;
    private ReplyReader reader;

    private static byte[] bytes(String text) {
        return text.replace('\'', '"').getBytes(UTF_8);
    }

    private void start(EngineRoute route, String fields) {
        JsonNode body = Trees.parse(bytes("{'stream':true" + fields + "}"));
        relay = new Relay(
                EngineRequest.of(route, Map.of(), body), body, null, new PromptEstimator(), 100, sent::writeBytes);
        reader = relay.attempt(Continuation.NONE, true);
    }

    private int push(String text) {
        return reader.onEvents(splitter.push(bytes(text)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"\n", "\r\n"})
    void aStreamIsTheSameHoweverItIsCutOrSpelt(String newline) {
        start(EngineRoute.CHAT, "");
        String stream = ": ping\n\n" + ROLE + TOKEN.replace("data: ", "id: 1\ndata:") + ":\n\n"
                + TOKEN.replace("[{", "[\ndata: {") + STOP + DONE;
        int tokens = 0;
        for (byte next : bytes(stream.replace("\n", newline))) {
            tokens += reader.onEvents(splitter.push(new byte[] {next}));
        }

        assertThat(tokens).isEqualTo(2);
        assertThat(reader.onStreamEnd()).isTrue();
        assertThat(sent.toByteArray()).isEqualTo(bytes(ROLE + TOKEN + TOKEN));
        assertThat(relay.answer().body()).isEqualTo(bytes(STOP + DONE));
    }

    @Test
    void aFinishReasonBeforeAnErrorIsNotSent() {
        start(EngineRoute.CHAT, "");

        push(ROLE + TOKEN + STOP + "data: {'error':{'message':'out of memory','code':500}}\n\n");

        assertThat(sent.toByteArray()).isEqualTo(bytes(ROLE + TOKEN));
    }

    @Test
    void aRoleIsNotAToken() {
        start(EngineRoute.CHAT, "");

        assertThat(push(ROLE + ROLE)).isZero();
        assertThat(reader.onStreamEnd()).isFalse();
        assertThat(sent.size()).isZero();
        assertThat(relay.canMove()).isTrue();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                DONE,
                ROLE + DONE,
                "data: {'choices':[{'delta':{},'finish_reason':'abort'}]}\n\n" + DONE,
                "data: {'error':{'message':'out of memory','code':500}}\n\n" + STOP + DONE,
                "data: {'choices':[{'index':1,'delta':{},'finish_reason':'stop'}]}\n\n" + DONE
            })
    void onlyANormalFinishReasonForEveryChoiceIsASuccess(String ending) {
        start(EngineRoute.CHAT, ",'n':2");
        push(TOKEN);
        push(ending);

        assertThat(reader.onStreamEnd()).isFalse();
        assertThat(sent.toString(UTF_8)).doesNotContain("abort", "DONE", "error");
        assertThat(relay.canMove()).isFalse();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            CHAT      | {'error':{'message':'full','code':503}}                                                  | 503
            CHAT      | {'error':'full'}                                                                         | 500
            GENERATE  | {'text':'','meta_info':{'finish_reason':{'type':'abort','status_code':400,'message':'full'}}} | 400
            MESSAGES  | {'type':'error','error':{'type':'invalid_request_error','message':'full'}}               | 400
            RESPONSES | {'type':'response.failed','response':{'error':{'message':'full'}}}                       | 500
            """)
    void anErrorInsideAStreamHasItsStatusAndItsMessage(EngineRoute route, String event, int status) {
        start(route, "");
        push("data: " + event + "\n\n");

        assertThat(reader.error().status()).isEqualTo(status);
        assertThat(reader.error().message()).contains("full");
        assertThat(sent.size()).isZero();
    }
}
