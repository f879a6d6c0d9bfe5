package dev.headgate.router.api;

import static dev.headgate.router.api.ApiServer.json;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.models.ServedModel;
import dev.headgate.router.request.EndReason;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MessagesTest {
    private static final String PATH = "/v1/messages";
    private static final ServedModel QWEN = ApiServer.withTemplate("qwen3", false);
    private static final String HI = "'max_tokens': 200, 'messages': [{'role': 'user', 'content': 'Hi'}]";
    private static final String TOOLS = "'tools': [{'name': 'add', 'input_schema': {'type': 'object'}}]";
    private static final String THINKING = "'thinking': {'type': 'enabled', 'budget_tokens': 1024}";
    private static final String CALL = "<tool_call>\n{\"name\": \"add\", \"arguments\": {\"a\": 1}}\n</tool_call>";

    @RegisterExtension
    final ApiServer api = new ApiServer();

    @BeforeEach
    void serveQwen() throws Exception {
        api.serve(QWEN);
    }

    private ApiServer.Answer create(String... fields) throws Exception {
        return api.post(PATH, "{" + String.join(", ", fields) + "}");
    }

    @Test
    void aStreamOpensFillsAndClosesEachBlockOfTheWholeReply() throws Exception {
        int[] ids = ApiServer.encode("<think>\nHm.\n</think>\n\nSure.\n" + CALL + "<|im_end|>");
        api.generator.answerWith(ids);

        ApiServer.Answer whole = create(HI, TOOLS, THINKING);
        int prompt = api.generator.nextRun().generation.promptIds().length;
        List<JsonNode> events = create(HI, TOOLS, THINKING, "'stream': true").namedEvents();

        assertThat(whole.json()).isEqualTo(json("""
        {'type': 'message', 'id': 'msg_%1$s', 'role': 'assistant', 'model': 'qwen', 'stop_reason': 'tool_use', 'stop_sequence': null,
         'content': [{'type': 'thinking', 'thinking': 'Hm.', 'signature': '%1$s'}, {'type': 'text', 'text': 'Sure.'},
                     {'type': 'tool_use', 'id': 'toolu_%1$.24s_2', 'name': 'add', 'input': {'a': 1}}],
         'usage': {'input_tokens': %2$d, 'cache_read_input_tokens': 1, 'cache_creation_input_tokens': 0, 'output_tokens': %3$d}}""".formatted(whole.header("request-id"), prompt - 1, ids.length)));
        assertThat(events.stream()
                        .map(event ->
                                event.at("/delta/type").asText(event.get("type").asText()))
                        .collect(Collectors.joining(" ")))
                .matches("""
        message_start content_block_start (thinking_delta )+signature_delta content_block_stop \
        content_block_start (text_delta )+content_block_stop \
        content_block_start (input_json_delta ){2,}content_block_stop message_delta message_stop""");
        assertThat(events.stream()
                        .map(event -> event.at("/delta/partial_json").asText())
                        .collect(Collectors.joining()))
                .isEqualTo("{\"a\":1}");
        assertThat(events.get(events.size() - 2).get("usage"))
                .isEqualTo(whole.json().get("usage"));
        assertThat(api.post(PATH + "/count_tokens", "{" + String.join(",", HI, TOOLS, THINKING) + "}")
                        .json())
                .isEqualTo(json("{'input_tokens': " + prompt + "}"));
    }

    @Test
    void blocksReachThePromptAsAChatsMessagesWould() throws Exception {
        String prompt = api.promptOf(create(TOOLS, """
        'system': [{'type': 'text', 'text': 'x-anthropic-billing-header: cch=1'}, {'type': 'text', 'text': 'One.'},
                   {'type': 'text', 'text': 'Two.', 'cache_control': {'type': 'ephemeral'}}],
        'messages': [
          {'role': 'user', 'content': [{'type': 'document', 'source': {'type': 'text', 'data': 'Notes.'}}]},
          {'role': 'user', 'content': 'Add.'},
          {'role': 'assistant', 'content': [{'type': 'thinking', 'thinking': 'Hm.', 'signature': 's'},
                                            {'type': 'tool_use', 'id': 't', 'name': 'add', 'input': {'a': 1}}]},
          {'role': 'user', 'content': [{'type': 'tool_result', 'tool_use_id': 't', 'is_error': true,
                                        'content': [{'type': 'text', 'text': 'Busy.'}]}]}]"""));

        assertThat(prompt)
                .startsWith("<|im_start|>system\nOne.\n\nTwo.")
                .containsSubsequence(
                        "user\nNotes.\nAdd.<",
                        "<think>\nHm.\n</think>\n\n" + CALL,
                        "<tool_response>\nThe tool failed.\nBusy.\n")
                .as("thinking is off unless asked for")
                .endsWith("assistant\n<think>\n\n</think>\n\n");
    }

    @Test
    void aLastTurnOfTheAssistantsIsContinuedUpToAStopSequence() throws Exception {
        api.generator.answerWith(ApiServer.encode(" b END c"));

        ApiServer.Answer answer = create(
                "'stop_sequences': ['x', 'END'], 'messages': [{'role': 'user', 'content': 'Hi'}, {'role': 'assistant', 'content': 'a'}]");

        assertThat(api.promptOf(answer)).endsWith("\na");
        assertThat(Stream.of("/content/0/text", "/stop_reason", "/stop_sequence")
                        .map(answer.json()::at)
                        .map(JsonNode::asText))
                .containsExactly(" b ", "stop_sequence", "END");
    }

    @Test
    void aCallThatIsCutOffHasNoInput() throws Exception {
        api.generator.answerWith(ApiServer.encode(CALL.substring(0, CALL.indexOf('1'))));

        JsonNode message = create(HI, TOOLS).json();

        assertThat(message.at("/content/0/input")).isEqualTo(json("{}"));
        assertThat(message.get("stop_reason").asText()).isEqualTo("max_tokens");
    }

    @Test
    void aRefusalSaysWhenToRetryAndAFailureEndsTheStream() throws Exception {
        api.generator.script =
                run -> run.fail(new EndReason.Failed(EndReason.Cause.OVERLOADED, "Busy.", Duration.ofMillis(1500)));
        ApiServer.Answer refusal = create(HI, "'stream': true");
        api.generator.script = run -> {
            run.emit(72);
            run.fail(EndReason.NO_WORKER);
        };

        assertThat(refusal.status() + " " + refusal.header("retry-after-ms")).isEqualTo("429 1500");
        assertThat(ApiServer.parse(refusal.response().body()))
                .isEqualTo(
                        json(
                                "{'type': 'error', 'error': {'type': 'rate_limit_error', 'message': 'Busy.', 'details': {'error_code': 'overloaded'}}}"));
        assertThat(create(HI, "'stream': true")
                        .namedEvents()
                        .getLast()
                        .at("/error/type")
                        .asText())
                .isEqualTo("overloaded_error");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
        'tools': [{'type': 'web_search_20250305', 'name': 'web_search'}] | 'tools[0].type' | web_search_20250305
        'stop_sequences': ['']                                           | 'stop_sequences[0]' | from 1
        'tool_choice': {'type': 'all'}                                   | 'tool_choice.type' | any
        'mcp_servers': [{}]                                              | 'mcp_servers' | does not support
        'system': 5                                                      | 'system' | a string or a list
        'output_config': {'format': {'type': 'json_schema', 'schema': {'if': {}}}} | 'output_config.format.schema' | cannot enforce
        """)
    void aRefusalNamesTheFieldAsTheClientWroteIt(String fields, String field, String words) throws Exception {
        ApiServer.Answer answer = create(HI, fields);
        JsonNode error = ApiServer.parse(answer.response().body()).get("error");

        assertThat(answer.status() + " " + error.get("type").asText()).isEqualTo("400 invalid_request_error");
        assertThat(error.get("message").asText()).contains(field, words);
    }
}
