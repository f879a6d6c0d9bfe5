package dev.headgate.router.api;

import static dev.headgate.router.api.ApiServer.json;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.models.ServedModel;
import dev.headgate.router.request.EndReason;
import java.net.http.HttpRequest.BodyPublishers;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ResponsesTest {
    private static final String PATH = "/v1/responses";
    private static final ServedModel QWEN = ApiServer.withTemplate("qwen3", false);
    private static final String TOOLS =
            "'tools': [{'type': 'function', 'name': 'add', 'parameters': {'properties': {'a': {}}}}]";
    private static final String CALL = "<tool_call>\n{\"name\": \"add\", \"arguments\": {\"a\": 1}}\n</tool_call>";

    @RegisterExtension
    final ApiServer api = new ApiServer();

    @BeforeEach
    void serveQwen() throws Exception {
        api.serve(QWEN);
        api.generator.answerWith(ApiServer.encode("<think>\nHm.\n</think>\n\nSure.\n" + CALL + "<|im_end|>"));
    }

    private ApiServer.Answer respond(String fields) throws Exception {
        return api.post(PATH, "{" + fields + "}");
    }

    private static JsonNode withoutIds(JsonNode output) {
        return ApiServer.parse(output.toString().replaceAll("[0-9a-f]{24,32}", ""));
    }

    @Test
    void aStreamOpensFillsAndClosesEachItemOfTheWholeReply() throws Exception {
        JsonNode whole = respond("'input': 'Hi', " + TOOLS).json();
        List<JsonNode> events =
                respond("'input': 'Hi', 'stream': true, " + TOOLS).namedEvents();

        assertThat(withoutIds(whole.get("output")))
                .isEqualTo(json("""
        [{'type': 'reasoning', 'id': 'rs__0', 'status': 'completed', 'summary': [],
          'content': [{'type': 'reasoning_text', 'text': 'Hm.'}]},
         {'type': 'message', 'id': 'msg__1', 'status': 'completed', 'role': 'assistant',
          'content': [{'type': 'output_text', 'text': 'Sure.', 'annotations': [], 'logprobs': []}]},
         {'type': 'function_call', 'id': 'fc__2', 'status': 'completed', 'call_id': 'call__2', 'name': 'add',
          'arguments': '{\\'a\\':1}'}]"""))
                .isEqualTo(withoutIds(events.getLast().at("/response/output")));
        assertThat(whole.at("/usage/output_tokens_details/reasoning_tokens").asInt())
                .isBetween(3, whole.at("/usage/output_tokens").asInt() / 2);
        assertThat(events.stream()
                        .map(event -> event.get("type").asText().substring("response.".length()))
                        .collect(Collectors.joining(" ")))
                .matches("""
        created in_progress \
        output_item.added content_part.added (reasoning_text.delta )+reasoning_text.done content_part.done output_item.done \
        output_item.added content_part.added (output_text.delta )+output_text.done content_part.done output_item.done \
        output_item.added (function_call_arguments.delta ){2,}function_call_arguments.done output_item.done \
        completed""");
        assertThat(events)
                .map(event -> event.get("sequence_number").asInt())
                .isEqualTo(IntStream.range(0, events.size()).boxed().toList());
        assertThat(events.getFirst().at("/response/output")).isEmpty();
    }

    @Test
    void historyIsTheSameFromTheStoreByReferenceOrReplayed() throws Exception {
        JsonNode first =
                respond("'input': 'Add.', 'instructions': 'Old.', " + TOOLS).json();
        api.generator.nextRun();
        String rest =
                "{'type': 'function_call_output', 'call_id': 'c', 'output': '2'}], 'instructions': 'New.', " + TOOLS;
        String start = "'input': [{'role': 'user', 'content': [{'type': 'input_text', 'text': 'Add.'}]}, ";

        String stored = api.promptOf(respond("'previous_response_id': " + first.get("id") + ", 'input': [" + rest));
        String referred = api.promptOf(respond(start
                + first.get("output")
                        .valueStream()
                        .map(item -> "{'type': 'item_reference', 'id': " + item.get("id") + "},")
                        .collect(Collectors.joining())
                + rest));
        String replayed = api.promptOf(respond(start
                + first.get("output").valueStream().map(item -> item + ",").collect(Collectors.joining())
                + rest));

        assertThat(stored)
                .isEqualTo(referred)
                .isEqualTo(replayed)
                .doesNotContain("Old.")
                .containsSubsequence(
                        "system\nNew.",
                        "user\nAdd.",
                        "<think>\nHm.\n</think>\n\nSure.\n" + CALL,
                        "<tool_response>\n2\n");
    }

    private ApiServer.Answer as(String key, String method, String path, String body) throws Exception {
        return api.send(api.request(PATH + path)
                .header("authorization", "Bearer " + key)
                .method(method, BodyPublishers.ofString(body.replace('\'', '"'))));
    }

    @Test
    void onlyItsTenantCanReadContinueOrDeleteAResponse() throws Exception {
        api.restartWithKeys("other", "[{name: owner, key: owner}]");
        JsonNode response = as("owner", "POST", "", "{'input': 'Hi'}").json();
        String path = "/" + response.get("id").asText();
        String next = "{'input': 'More', 'previous_response_id': " + response.get("id") + "}";
        String reference = "{'input': [{'id': " + response.at("/output/0/id") + "}]}";

        assertThat(List.of(
                        as("other", "GET", path, ""),
                        as("other", "DELETE", path, ""),
                        as("other", "POST", "", next),
                        as("other", "POST", "", reference)))
                .allMatch(answer -> answer.status() == 404);
        assertThat(as("wrong", "GET", path, "").status()).isEqualTo(401);
        assertThat(as("owner", "PUT", path, "").header("allow")).isEqualTo("DELETE, GET");
        assertThat(as("owner", "GET", path, "").json()).isEqualTo(response);
        assertThat(as("owner", "DELETE", path, "").json().get("deleted").asBoolean())
                .isTrue();
        as("owner", "GET", path, "").assertError(404, "response_not_found", null);
    }

    @Test
    void aResponseIsNotKeptAgainstItsClientsWishOrPastItsTime() throws Exception {
        String kept = respond("'input': 'Hi', 'stream': true")
                .namedEvents()
                .getLast()
                .at("/response/id")
                .asText();
        String unkept =
                respond("'input': 'Hi', 'store': false").json().get("id").asText();

        assertThat(api.get(PATH + "/" + unkept).status()).isEqualTo(404);
        assertThat(api.get(PATH + "/" + kept).json().get("status").asText()).isEqualTo("completed");
        api.tokenClockNanos.addAndGet(Duration.ofHours(1).toNanos());
        assertThat(api.get(PATH + "/" + kept).status()).isEqualTo(404);
    }

    @Test
    void aReplyThatIsCutOffOrFailsSaysSo() throws Exception {
        JsonNode cut = respond("'input': 'Hi', 'max_output_tokens': 9").json();
        api.generator.script = run -> {
            run.emit(72);
            run.fail(EndReason.NO_WORKER);
        };
        List<JsonNode> events = respond("'input': 'Hi', 'stream': true").namedEvents();

        assertThat(cut.findValuesAsText("status")).containsExactly("incomplete", "incomplete");
        assertThat(cut.at("/incomplete_details/reason").asText()).isEqualTo("max_output_tokens");
        assertThat(events)
                .map(event -> event.get("type").asText())
                .endsWith("response.output_text.delta", "error", "response.failed");
        assertThat(events.get(events.size() - 2).get("code").asText()).isEqualTo("no_worker");
    }

    @Test
    void aFormatAndAChoiceOfToolConstrainTheOutputAsInChat() throws Exception {
        respond("'input': 'Hi', 'text': {'format': {'type': 'json_schema', 'name': 'n', 'schema': {'enum': [1]}}}")
                .json();
        api.chat("'response_format': {'type': 'json_schema', 'schema': {'enum': [1]}}")
                .json();
        respond("'input': 'Hi', 'tool_choice': {'type': 'function', 'name': 'add'}, " + TOOLS)
                .json();
        api.chat(
                        "'tool_choice': {'function': {'name': 'add'}}, 'tools': [{'function': {'name': 'add', 'parameters': {'properties': {'a': {}}}}}]")
                .json();

        List<String> grammars = api.generator.started.stream()
                .map(run -> run.generation.sampling().steering().grammar().digest())
                .toList();
        assertThat(grammars).containsExactly(grammars.get(1), grammars.get(1), grammars.get(3), grammars.get(3));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
        'model': 'qwen'                                                  | input                   | a string or a list
        'input': []                                                      | input                   | must not be empty
        'input': 'Hi', 'tools': [{'type': 'web_search'}]                 | tools[0].type           | web_search
        'input': 'Hi', 'tool_choice': {'type': 'file_search'}            | tool_choice.type        | file_search
        'input': 'Hi', 'tool_choice': 'required'                         | tool_choice             | is not in
        'input': 'Hi', 'tools': [{'type': 'function', 'name': 'a b'}]    | tools[0].name           | letters
        'input': [{'type': 'mcp_call'}]                                  | input[0].type           | mcp_call
        'input': [{'role': 'user', 'content': [{'type': 'input_file'}]}] | input[0].content[0].type | input_file
        'input': 'Hi', 'max_output_tokens': 0                            | max_output_tokens       | from 1
        'input': 'Hi', 'background': true                                | background              | does not support
        'input': 'Hi', 'conversation': 'c'                               | conversation            | does not support
        'input': 'Hi', 'grammar': 'root'                                 | grammar                 | does not support
        'input': 'Hi', 'n': 2                                            | n                       | does not support
        'input': 'Hi', 'text': {'format': {'type': 'json_schema', 'strict': true, 'schema': {'if': {}}}} | text.format.schema | cannot enforce
        """)
    void aRefusalNamesTheFieldAsTheClientWroteIt(String fields, String param, String words) throws Exception {
        ApiServer.Answer answer = respond(fields);
        JsonNode error = ApiServer.parse(answer.response().body()).get("error");

        assertThat(answer.status()).isEqualTo(400);
        assertThat(error.get("param").asText()).isEqualTo(param);
        assertThat(error.get("message").asText()).contains("'" + param + "'", words);
    }
}
