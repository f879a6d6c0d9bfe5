package dev.headgate.router.api;

import static dev.headgate.router.api.ApiServer.encode;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.Generation;
import java.util.List;
import java.util.OptionalInt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** vLLM's and SGLang's fields for where a prompt and a reply begin and end. */
class TokenOptionsTest {
    @RegisterExtension
    final ApiServer api = new ApiServer();

    private String text(String fields) throws Exception {
        return api.complete(fields).choice().get("text").asText();
    }

    @Test
    void aStopStringIsKeptOnRequestAndWaitsForMinTokens() throws Exception {
        api.generator.answerWith(encode("a! b! c"));

        assertThat(text("'stop': '!'")).isEqualTo("a");
        assertThat(text("'stop': '! b', 'include_stop_str_in_output': true")).isEqualTo("a! b");
        assertThat(text("'stop': '!', 'no_stop_trim': true")).isEqualTo("a!");
        api.generator.started.clear();
        assertThat(text("'stop': '!', 'min_tokens': 2")).isEqualTo("a! b");
        assertThat(api.generator.nextRun().generation.sampling().steering().minTokens())
                .isEqualTo(2);
        api.complete("'min_tokens': 5, 'max_tokens': 4").assertError(400, "invalid_value", "min_tokens");
    }

    @Test
    void specialTokensAreShownOnRequestAndTheLastOnlyWithItsStop() throws Exception {
        api.generator.answerWith(encode("a<|im_start|>b<|im_end|>"));

        assertThat(text("'include_stop_str_in_output': true")).isEqualTo("ab");
        assertThat(text("'skip_special_tokens': false")).isEqualTo("a<|im_start|>b");
        assertThat(text("'skip_special_tokens': false, 'include_stop_str_in_output': true"))
                .isEqualTo("a<|im_start|>b<|im_end|>");
    }

    @Test
    void aPromptLosesItsStartOnRequest() throws Exception {
        api.generator.maxSequenceTokens = OptionalInt.of(5);
        String prompt = "{'prompt': [3, 4, 5, 6, 7, 8, 9], ";

        for (String fields : List.of("'truncate_prompt_tokens': 2", "'truncate_prompt_tokens': -1, 'max_tokens': 3")) {
            api.post(ApiServer.COMPLETIONS, prompt + fields + "}").json();
            Generation generation = api.generator.nextRun().generation;
            assertThat(generation.promptIds()).containsExactly(8, 9);
            assertThat(generation.maxTokens()).isEqualTo(3);
        }
        api.post(ApiServer.COMPLETIONS, prompt + "'truncate_prompt_tokens': 5}")
                .assertError(400, "context_length_exceeded", "prompt");
    }

    @Test
    void aChatsPromptEndsWhereItsClientSays() throws Exception {
        api.serve(ApiServer.withTemplate("qwen3", false));
        String chat = "{'messages': [{'role': 'user', 'content': 'Hi'}, {'role': 'assistant', 'content': 'Once '}], ";
        api.generator.answerWith(encode(" upon"));

        ApiServer.Answer continued = api.post(ApiServer.CHAT, chat + "'continue_final_message': true}");

        assertThat(api.promptOf(continued)).endsWith("</think>\n\nOnce ");
        assertThat(continued.choice().at("/message/content").asText()).isEqualTo(" upon");
        assertThat(api.promptOf(api.post(ApiServer.CHAT, chat + "'add_generation_prompt': false}")))
                .endsWith("Once <|im_end|>\n");
        api.post(ApiServer.CHAT, chat + "'continue_final_message': true, 'add_generation_prompt': true}")
                .assertError(400, "invalid_value", "continue_final_message");
    }
}
