package dev.headgate.router.api;

import static dev.headgate.router.api.ApiServer.CHAT;
import static dev.headgate.router.api.ApiServer.COMPLETIONS;
import static org.assertj.core.api.Assertions.assertThat;

import java.net.http.HttpRequest.BodyPublishers;
import java.util.OptionalInt;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BadInputTest {
    @RegisterExtension
    final ApiServer api = new ApiServer();

    @AfterEach
    void nothingWasStartedAndTheServerGoesOn() throws Exception {
        assertThat(api.generator.started).isEmpty();
        assertThat(api.post(COMPLETIONS, "{'prompt': [5]}").status()).isEqualTo(200);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            ``                               |
            null                             |
            [1]                              |
            {                                |
            {'prompt': 'a'} x                |
            {'prompt': 'a'}{}                |
            {'prompt': 'a                    | prompt
            {'prompt': 'a', 'prompt': 'b'}   | prompt
            {'a': {'b': 1, 'b': 2}}          | a
            {'temperature': NaN}             | temperature
            """)
    void brokenJsonIsRefused(String body, String param) throws Exception {
        api.post(COMPLETIONS, body).assertError(400, "invalid_json", param);
    }

    @Test
    void jsonBeyondTheParsersLimitsIsRefused() throws Exception {
        api.complete("'deep': " + "[".repeat(100_000)).assertError(400, "invalid_json", "deep");
        api.complete("'wide': [" + "0,".repeat(1_300_000) + "0]").assertError(400, "invalid_json", "wide");
        api.complete("'seed': " + "9".repeat(100_000)).assertError(400, "invalid_json", "seed");
    }

    @Test
    void bytesThatAreNotTextAreRefused() throws Exception {
        byte[] brokenUtf8 = {'{', '"', 'a', '"', ':', '"', (byte) 0xff, '"', '}'};
        byte[] noEncoding = {0, 0, '{', 0, 1, 2, 3, 4};

        assertThat(api.send(api.request(CHAT).POST(BodyPublishers.ofByteArray(brokenUtf8)))
                        .assertError(400, "invalid_json", "a"))
                .contains("UTF-8");
        api.send(api.request(CHAT).POST(BodyPublishers.ofByteArray(noEncoding))).assertError(400, "invalid_json", null);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            model                | 1                      | invalid_type
            stream               | 'true'                 | invalid_type
            stream               | 1                      | invalid_type
            stream_options       | true                   | invalid_type
            max_tokens           | '5'                    | invalid_type
            max_tokens           | 1.5                    | invalid_type
            max_tokens           | 0                      | invalid_value
            max_completion_tokens| -1                     | invalid_value
            temperature          | '1'                    | invalid_type
            temperature          | -1e-60                 | invalid_value
            temperature          | 1e39                   | invalid_value
            temperature          | 1e999                  | invalid_value
            top_p                | 1.00000001             | invalid_value
            top_k                | -2                     | invalid_value
            top_k                | 4294967297             | invalid_value
            min_p                | 2                      | invalid_value
            presence_penalty     | -2.1                   | invalid_value
            frequency_penalty    | 3                      | invalid_value
            repetition_penalty   | 1e-60                  | invalid_value
            seed                 | 9223372036854775808    | invalid_value
            seed                 | 9007199254740993.0     | invalid_type
            stop                 | 5                      | invalid_type
            stop                 | ''                     | invalid_value
            cache_salt           | 7                      | invalid_type
            stop_token_ids       | [512]                  | invalid_value
            n                    | 257                    | invalid_value
            n                    | '1'                    | invalid_type
            best_of              | 2                      | unsupported_parameter
            suffix               | 'x'                    | unsupported_parameter
            logit_bias           | {'512': 1}             | invalid_value
            prompt_logprobs      | 21                     | invalid_value
            truncate_prompt_tokens | 0                    | invalid_value
            response_format      | 'json'                 | invalid_type
            modalities           | ['text', 'audio']      | unsupported_parameter
            audio                | {}                     | unsupported_parameter
            min_tokens           | -1                     | invalid_value
            guided_json          | {'if': {}}             | unsupported_parameter
            regex                | '(?<a)'                 | unsupported_parameter
            skip_special_tokens  | 'no'                   | invalid_type
            """)
    void aBadParameterIsNamedOnBothRoutes(String key, String value, String code) throws Exception {
        String field = "'" + key + "': " + value;

        assertThat(api.chat(field).assertError(400, code, key)).contains(key);
        api.complete(field).assertError(400, code, key);
    }

    @Test
    void eachRouteHasItsOwnWayToAskForLogprobs() throws Exception {
        api.chat("'logprobs': 5").assertError(400, "invalid_type", "logprobs");
        api.chat("'top_logprobs': 5").assertError(400, "invalid_value", "top_logprobs");
        api.chat("'logprobs': true, 'top_logprobs': 21").assertError(400, "invalid_value", "top_logprobs");
        api.complete("'logprobs': true").assertError(400, "invalid_type", "logprobs");
        api.complete("'logprobs': 21").assertError(400, "invalid_value", "logprobs");
        api.complete("'top_logprobs': 5").assertError(400, "unsupported_parameter", "top_logprobs");
    }

    @Test
    void aFieldOfTheOtherRouteIsRefused() throws Exception {
        api.complete("'functions': [{}]").assertError(400, "unsupported_parameter", "functions");
        api.chat("'echo': true").assertError(400, "unsupported_parameter", "echo");
        api.complete("'tools': [{}]").assertError(400, "unsupported_parameter", "tools");
    }

    @Test
    void stopStringsAreBounded() throws Exception {
        api.complete("'stop': [" + "'a',".repeat(32) + "'a']").assertError(400, "invalid_value", "stop");
        api.complete("'stop': ['a', '" + "b".repeat(257) + "']").assertError(400, "invalid_value", "stop[1]");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            null          | missing_required_parameter
            5             | invalid_type
            ''            | invalid_value
            []            | invalid_value
            [[]]          | invalid_value
            ['']          | invalid_value
            [-1]          | invalid_value
            [5, 512]      | invalid_value
            [4294967301]  | invalid_value
            [5.5]         | invalid_value
            [5, 'a']      | invalid_value
            [null]        | invalid_value
            '\\ud83c'     | invalid_value
            ['a', '']     | invalid_value
            [[5], 6]      | invalid_type
            """)
    void aBadPromptIsRefused(String prompt, String code) throws Exception {
        api.post(COMPLETIONS, "{'prompt': " + prompt + "}").assertError(400, code, "prompt");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            null                                              | missing_required_parameter | messages
            'Hi'                                              | invalid_type               | messages
            []                                                | invalid_value              | messages
            ['Hi']                                            | invalid_type               | messages[0]
            [null]                                            | missing_required_parameter | messages[0]
            [{'content': 'Hi'}]                               | missing_required_parameter | messages[0].role
            [{'role': 'robot', 'content': 'Hi'}]              | invalid_value              | messages[0].role
            [{'role': 'assistant', 'function_call': 'f'}]     | invalid_type               | messages[0].function_call
            [{'role': 'user', 'content': null}]               | missing_required_parameter | messages[0].content
            [{'role': 'user', 'content': 5}]                  | invalid_type               | messages[0].content
            [{'role':'user','content':[{'type':'text'}]}]     | missing_required_parameter | messages[0].content[0].text
            [{'role':'user','content':[{'type':'image_url'}]}]| unsupported_parameter      | messages[0].content[0].type
            [{'role': 'assistant', 'tool_calls': [{}]}]       | missing_required_parameter | messages[0].tool_calls[0].function
            """)
    void aBadMessageIsNamedByItsPath(String messages, String code, String param) throws Exception {
        api.post(CHAT, "{'messages': " + messages + "}").assertError(400, code, param);
    }

    @Test
    void aPromptThatFillsWhatTheWorkersHoldIsRefusedWithTheNumbers() throws Exception {
        api.generator.maxSequenceTokens = OptionalInt.of(3);

        assertThat(api.complete("").assertError(400, "context_length_exceeded", "prompt"))
                .contains("is 3 tokens", "has 3 tokens");
        api.chat("").assertError(400, "context_length_exceeded", "messages");
    }

    @Test
    void aHugeTextIsRefusedWithoutCountingAllOfIt() throws Exception {
        String message = api.post(COMPLETIONS, "{'prompt': '" + "the gate ".repeat(1_500_000) + "'}")
                .assertError(400, "context_length_exceeded", "prompt");

        assertThat(message).contains("is 16384 tokens").containsPattern("has at least \\d{5} tokens");
    }
}
