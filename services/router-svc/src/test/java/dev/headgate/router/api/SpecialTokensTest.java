package dev.headgate.router.api;

import static dev.headgate.router.api.ApiServer.encode;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The fixture's {@code <|im_end|>} ends a reply, and its {@code <|im_start|>} does not. */
class SpecialTokensTest {
    @RegisterExtension
    final ApiServer api = new ApiServer();

    @ParameterizedTest
    @CsvSource(textBlock = """
            <|im_start|>,      <|im_start|>user,            '',                  stop
            <|im_start|>user,  a<|im_start|>user b,         a,                   stop
            .<|im_start|>,     a.<|im_start|>b,             a,                   stop
            <|im_,             a<|im_start|>b,              a,                   stop
            <|im_start|>user,  a<|im_start|>b,              a<|im_start|>b,      length
            .<|im_end|>,       a.<|im_end|>,                a,                   stop
            .<|im_end|>!,      a.<|im_end|>,                a.,                  stop
            <|im_end|>,        a<|im_start|>b<|im_end|>,    ab,                  stop
            start,             a<|im_start|>b,              ab,                  length
            <,                 a<|im_start|>b,              ab,                  length
            ab,                xa<|im_start|>b,             x,                   stop
            """)
    void aStopStringSeesTheSpecialTokensThatItSpells(String stop, String output, String text, String finish)
            throws Exception {
        api.generator.answerWith(encode(output));
        String fields = "'stop': ['" + stop + "']";

        JsonNode choice = api.complete(fields).choice();

        assertThat(choice.get("text").asText()).isEqualTo(text);
        assertThat(choice.get("finish_reason").asText()).isEqualTo(finish);
        assertThat(String.join("", api.chat(fields + ", 'stream': true").streamed("/choices/0/delta/content")))
                .isEqualTo(text);
        assertThat(api.post("/generate", "{'text': 'a', 'sampling_params': {" + fields + "}}")
                        .json()
                        .get("text")
                        .asText())
                .isEqualTo(text);
    }

    @Test
    void anEchoHasThePromptsSpecialTokensAndItsOffsetsCountThem() throws Exception {
        api.generator.answerWith(encode("f"));

        JsonNode choice = api.post(
                        ApiServer.COMPLETIONS, "{'prompt': '<|im_start|>f<|im_end|>', 'echo': true, 'logprobs': 0}")
                .choice();

        assertThat(choice.get("text").asText()).isEqualTo("<|im_start|>f<|im_end|>f");
        assertThat(choice.at("/logprobs/text_offset")).isEqualTo(ApiServer.json("[0, 12, 13, 23]"));
    }
}
