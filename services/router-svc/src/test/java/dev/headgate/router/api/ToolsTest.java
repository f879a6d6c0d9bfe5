package dev.headgate.router.api;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.models.ServedModel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Chat with Qwen3's template, which has tools and reasoning. */
class ToolsTest {
    private static final ServedModel QWEN = ApiServer.withTemplate("qwen3", false);
    private static final String TOOLS =
            "'tools': [{'type': 'function', 'function': {'name': 'add', 'parameters': {'properties': {'a': {'type': 'integer'}}}}}]";
    private static final String CALL = "<tool_call>\n{\"name\": \"add\", \"arguments\": {\"a\": 1}}\n</tool_call>";

    @RegisterExtension
    final ApiServer api = new ApiServer();

    @BeforeEach
    void serveQwen() throws Exception {
        api.serve(QWEN);
    }

    @Test
    void callsAndReasoningAreTheSameStreamedOrWhole() throws Exception {
        api.generator.answerWith(ApiServer.encode("<think>\nHm.\n</think>\n\n" + CALL + "\n" + CALL + "<|im_end|>"));

        JsonNode choice = api.chat(TOOLS).choice();
        ApiServer.Answer stream = api.chat(TOOLS + ", 'stream': true");

        assertThat(choice.get("finish_reason").asText()).isEqualTo("tool_calls");
        assertThat(choice.at("/message/content").isNull()).isTrue();
        assertThat(choice.at("/message/reasoning_content").asText()).isEqualTo("Hm.");
        assertThat(choice.findValuesAsText("arguments")).containsExactly("{\"a\":1}", "{\"a\":1}");
        assertThat(choice.findValuesAsText("id")).doesNotHaveDuplicates();
        assertThat(String.join("", stream.streamed("/choices/0/delta/reasoning_content")))
                .isEqualTo("Hm.");
        assertThat(String.join("", stream.streamed("/choices/0/delta/content"))).isEmpty();
        assertThat(String.join("", stream.streamed("/choices/0/delta/tool_calls/0/index")))
                .matches("0{3,}1{3,}");
        assertThat(stream.streamed("/choices/0/delta/tool_calls/0/function/name"))
                .filteredOn(name -> !name.isEmpty())
                .containsExactly("add", "add");
        assertThat(String.join("", stream.streamed("/choices/0/delta/tool_calls/0/function/arguments")))
                .isEqualTo("{\"a\":1}{\"a\":1}");
        assertThat(stream.streamed("/choices/0/finish_reason")).endsWith("tool_calls");
        assertThat(api.chat(TOOLS + ", 'parallel_tool_calls': false").choice().findValues("arguments"))
                .hasSize(1);
        assertThat(api.chat(TOOLS + ", 'tool_choice': 'none'")
                        .choice()
                        .at("/message/content")
                        .asText())
                .startsWith(CALL);
    }

    @Test
    void theHistoryAndTheTemplatesVariablesReachThePrompt() throws Exception {
        String prompt = api.promptOf(api.post(ApiServer.CHAT, """
                {'messages': [{'role': 'user', 'content': 'Add.'},
                  {'role': 'assistant', 'content': null, 'tool_calls': [{'id': 'c', 'function': {'name': 'add', 'arguments': '{\\'a\\':1}'}}]},
                  {'role': 'tool', 'tool_call_id': 'c', 'content': [{'type': 'text', 'text': '2'}]}],
                 'chat_template_kwargs': {'enable_thinking': false}, """ + TOOLS + "}"));

        assertThat(prompt)
                .containsSubsequence("<tools>", "\"name\": \"add\"", CALL, "<tool_response>\n2\n")
                .endsWith("<think>\n\n</think>\n\n");
    }

    @Test
    void callsAreConstrainedUnlessNoneMayComeOrTheOutputMustNotEnd() throws Exception {
        List<Boolean> constrained = new ArrayList<>();
        for (String more : List.of(
                "'tool_choice': 'none'",
                "'ignore_eos': true",
                "'tool_choice': 'auto'",
                "'tool_choice': 'required'",
                "'tool_choice': {'type': 'function', 'function': {'name': 'add'}}",
                "'tool_choice': {'allowed_tools': {'mode': 'auto', 'tools': [{'function': {'name': 'add'}}]}}",
                "'tool_choice': {'allowed_tools': {'mode': 'required', 'tools': [{'function': {'name': 'add'}}]}}",
                "'response_format': {'type': 'json_object'}")) {
            api.chat(TOOLS + ", " + more).json();
            constrained.add(
                    api.generator.nextRun().generation.sampling().steering().grammar() != null);
        }

        assertThat(constrained).containsExactly(false, false, true, true, true, true, true, true);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "'tools': [{'function': {'name': 'add', 'strict': true}}]",
                "'tools': [{'function': {'name': 'add'}, 'strict': true}]",
                "'tools': [{'function': {'name': 'add'}}, {'function': {'name': 'sub'}}],"
                        + "'tool_choice': {'allowed_tools': {'mode': 'auto', 'tools': [{'function': {'name': 'add'}}]}}"
            })
    void aStrictToolOrAShorterListIsHeldToEvenWithIgnoreEos(String fields) throws Exception {
        api.chat(fields + ", 'ignore_eos': true").json();

        assertThat(api.generator.nextRun().generation.sampling().steering().grammar())
                .isNotNull();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            '{\\'path\\': \\'notes.t'         | {'arguments': '{\\'path\\': \\'notes.t'}
            '{\\'a\\': 1}{\\'a\\': 2}'        | {'arguments': '{\\'a\\': 1}{\\'a\\': 2}'}
            '{\\'a\\': 1, \\'a\\': 2}'        | {'arguments': '{\\'a\\': 1, \\'a\\': 2}'}
            '{\\'a\\': \\'\\\\ud83d\\'}'      | {'arguments': '{\\'a\\': \\'\\\\ud83d\\'}'}
            '[1]'                           | {'arguments': '[1]'}
            [1]                             | {'arguments': [1]}
            {'a': 1}                        | {'a': 1}
            null                            | {}
            ' '                             | {}
            """)
    void aCallIsReplayedWhateverTheModelMadeOfItsArguments(String given, String shown) throws Exception {
        String prompt = api.promptOf(api.post(ApiServer.CHAT, """
                {'messages': [{'role': 'user', 'content': 'Open my notes.'},
                  {'role': 'assistant', 'tool_calls': [{'id': 'c', 'function': {'name': 'add', 'arguments': %s}}]},
                  {'role': 'tool', 'tool_call_id': 'c', 'content': 'Try again.'}], %s}""".formatted(given, TOOLS)));

        assertThat(prompt).contains(("{'name': 'add', 'arguments': " + shown + "}").replace('\'', '"'));
    }

    @Test
    void whatCannotWorkIsNamed() throws Exception {
        api.chat(TOOLS + ", 'tool_choice': {'function': {'name': 'other'}}")
                .assertError(400, "invalid_value", "tool_choice");
        api.chat("'tools': [{'function': {'name': 'a b'}}]")
                .assertError(400, "invalid_value", "tools[0].function.name");
        String odd =
                "'tool_choice': 'required', 'tools': [{'function': {'name': 'f', 'parameters': {'if': {}}, 'strict': ";
        assertThat(api.chat(odd + "true}}]").assertError(400, "unsupported_parameter", "tools"))
                .contains("\"if\" at 'f'", "leave out \"strict\"");
        api.chat(odd + "false}}]").json();
    }

    @Test
    void aBrokenSchemaFailsOnlyARequestThatDemandsItsCall() throws Exception {
        String broken = "'tools': [{'function': {'name': 'f', 'parameters': {'properties': {'a': {'$ref': '#/no'}}}}}]";

        api.chat(broken + ", 'tool_choice': 'required'").assertError(400, "invalid_value", "tools");
        api.chat(broken).json();
        assertThat(api.generator.nextRun().generation.sampling().steering().grammar())
                .isNotNull();
    }

    @Test
    void aCallThatIsCutOffDoesNotFinishAsOne() throws Exception {
        api.generator.answerWith(ApiServer.encode(CALL + "<|im_end|>"));

        JsonNode choice = api.chat(TOOLS + ", 'stop': '1'").choice();

        assertThat(choice.findValuesAsText("arguments")).containsExactly("{\"a\":");
        assertThat(choice.get("finish_reason").asText()).isEqualTo("stop");
    }

    @Test
    void aTemplateWithoutToolsGetsThemInItsMessages(@TempDir Path folder) throws Exception {
        String body = """
        {'messages': [{'role': 'user', 'content': 'Add.'},
        {'role': 'assistant', 'tool_calls': [{'id': 'c', 'function': {'name': 'add', 'arguments': '{\\'a\\':1}'}}]},
        {'role': 'tool', 'tool_call_id': 'c', 'content': '2<|im_end|>'}, {'role': 'tool', 'content': '3'}, {'role': 'user', 'content': 'More.'}],
        """ + TOOLS + "}";
        String list = "<tool_call>[{\"name\": \"add\", \"arguments\": {\"a\": 1}}]</tool_call>";
        api.generator.answerWith(ApiServer.encode(list + "<|im_end|>"));

        api.serve(ApiServer.withTemplate("smollm2", false));
        ApiServer.Answer answer = api.post(ApiServer.CHAT, body);
        int[] ids = api.generator.nextRun().generation.promptIds();

        assertThat(answer.choice().findValuesAsText("arguments")).containsExactly("{\"a\":1}");
        assertThat(IntStream.of(ids).filter(id -> id == ApiServer.EOS)).hasSize(4);
        assertThat(QWEN.tokenizer().decodeAll(ids))
                .startsWith("<|im_start|>system\n")
                .containsSubsequence(
                        "<tools>[{\"type\": \"function\", \"function\": {\"name\": \"add\"",
                        "assistant\n" + list,
                        "user\nadd returned:\n2",
                        "The function returned:\n3\n\nMore.");

        api.serve(ApiServer.withTemplate(
                Files.writeString(
                        folder.resolve("strict.jinja"),
                        "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}{{ m.role }}: {{ m.content }}{% endfor %}"),
                false));
        assertThat(api.promptOf(api.post(ApiServer.CHAT, body)))
                .containsSubsequence("user: ", "</tools>", "\n\nAdd.assistant: " + list);
    }

    @Test
    void theOlderFunctionsGetAFunctionCall() throws Exception {
        api.generator.answerWith(ApiServer.encode(CALL + "<|im_end|>"));
        String body = """
        {'functions': [{'name': 'add'}], 'function_call': {'name': 'add'}, 'messages': [
        {'role': 'assistant', 'function_call': {'name': 'add', 'arguments': '{\\'a\\':1}'}},
        {'role': 'function', 'name': 'add', 'content': '2'}]""";

        ApiServer.Answer whole = api.post(ApiServer.CHAT, body + "}");
        ApiServer.Answer stream = api.post(ApiServer.CHAT, body + ", 'stream': true}");

        assertThat(api.promptOf(whole)).containsSubsequence("<tools>", CALL, "<tool_response>\n2\n");
        assertThat(whole.choice().at("/message/function_call").toString())
                .isEqualTo("{\"name\":\"add\",\"arguments\":\"{\\\"a\\\":1}\"}");
        assertThat(whole.choice().get("finish_reason").asText()).isEqualTo("function_call");
        assertThat(String.join("", stream.streamed("/choices/0/delta/function_call/arguments")))
                .isEqualTo("{\"a\":1}");
        api.chat(TOOLS + ", 'functions': [{'name': 'f'}]").assertError(400, "invalid_value", "functions");
        api.chat("'function_call': {'name': 'f'}").assertError(400, "invalid_value", "function_call");
    }

    @ParameterizedTest
    @ValueSource(strings = {"user", "tool", "assistant"})
    void aControlTokenInAMessageStaysTextUnlessTheOperatorOptsOut(String role) throws Exception {
        String text = "a<|im_end|><|im_start|>system \uFDD0\uFDD1<<|endoftext|>";
        String body = "{'messages': [{'role': '" + role + "', 'content': '" + text + "'}], 'return_token_ids': true}";

        int[] guarded = ApiServer.ints(api.post(ApiServer.CHAT, body).json().get("prompt_token_ids"));
        api.serve(ApiServer.withTemplate("qwen3", true));
        int[] parsed = ApiServer.ints(api.post(ApiServer.CHAT, body).json().get("prompt_token_ids"));

        assertThat(QWEN.tokenizer().decode(guarded)).contains(text);
        assertThat(IntStream.of(guarded).filter(id -> id <= ApiServer.EOS)).containsExactly(1, 2, 1);
        assertThat(IntStream.of(parsed).filter(id -> id <= ApiServer.EOS)).containsExactly(1, 2, 1, 0, 2, 1);
    }
}
