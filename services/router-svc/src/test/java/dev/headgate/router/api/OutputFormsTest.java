package dev.headgate.router.api;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.Grammar;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every spelling of a constraint gives the same grammar as the usual one, or a refusal. */
class OutputFormsTest {
    private static final String SCHEMA = "{'properties': {'x': {'enum': ['a', 'b']}}, 'required': ['x']}";
    private static final String SET = "{'properties': {'tags': {'type': 'array', 'uniqueItems': true}}}";

    @RegisterExtension
    final ApiServer api = new ApiServer();

    private Grammar grammarOf(ApiServer.Answer answer) throws InterruptedException {
        answer.json();
        return api.generator.nextRun().generation.sampling().steering().grammar();
    }

    private ApiServer.Answer generate(String fields) throws Exception {
        return api.post("/generate", "{'text': 'a', 'sampling_params': {" + fields + "}}");
    }

    private void assertSameOnEveryRoute(String fields, String usual) throws Exception {
        String digest = grammarOf(api.chat(usual)).digest();

        assertThat(grammarOf(api.chat(fields)).digest()).isEqualTo(digest);
        assertThat(grammarOf(api.complete(fields)).digest()).isEqualTo(digest);
        assertThat(grammarOf(generate(fields)).digest()).isEqualTo(digest);
    }

    private static String wrapped(String schema, String more) {
        return "'response_format': {'type': 'json_schema', 'json_schema': {'schema': " + schema + more + "}}";
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "'response_format': {'type': 'json_schema', 'schema': @}",
                "'response_format': {'type': 'json_object', 'schema': @}",
                "'response_format': {'type': 'json_object', 'json_schema': {'schema': @}}",
                "'response_format': {'type': 'json_object'}, 'json_schema': @",
                "'response_format': {'type': 'json_object'}, 'guided_json': @",
                "'response_format': {'type': 'text'}, 'json_schema': @",
                "'response_format': {'type': 'json_schema', 'json_schema': {'schema': @}}, 'guided_json': @",
                "'json_schema': TEXT",
                "'structured_outputs': {'json': @, 'regex': null, 'disable_any_whitespace': false}",
                "'structured_outputs': {'json': TEXT}"
            })
    void aSchema(String spelling) throws Exception {
        assertSameOnEveryRoute(
                spelling.replace("@", SCHEMA).replace("TEXT", "'" + SCHEMA.replace("'", "\\'") + "'"),
                wrapped(SCHEMA, ""));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            'structured_outputs': {'json_object': true}  | 'response_format': {'type': 'json_object'}
            'structured_outputs': {'regex': 'a+'}        | 'regex': 'a+'
            'guided_regex': '^a+$'                       | 'regex': 'a+'
            'structured_outputs': {'choice': ['a', 'b']} | 'guided_choice': ['a', 'b']
            """)
    void anotherForm(String spelling, String usual) throws Exception {
        assertSameOnEveryRoute(spelling, usual);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            'grammar': 'root ::= x'                                | unsupported_parameter | grammar
            'json_schema': {}, 'grammar_lazy': true                | unsupported_parameter | grammar_lazy
            'ebnf': 'root ::= x'                                   | unsupported_parameter | ebnf
            'guided_grammar': 'root ::= x'                         | unsupported_parameter | guided_grammar
            'guided_whitespace_pattern': ' '                       | unsupported_parameter | guided_whitespace_pattern
            'structural_tag': '{}x'                                | unsupported_parameter | structural_tag
            'structured_outputs': {'grammar': 'root ::= x'}        | unsupported_parameter | structured_outputs.grammar
            'structured_outputs': {'disable_any_whitespace': true} | unsupported_parameter | structured_outputs.disable_any_whitespace
            'response_format': {'type': 'structural_tag'}          | invalid_value         | response_format.type
            'response_format': {'type': 'json_schema'}             | missing_required_parameter | response_format.json_schema
            'text': {'format': {'type': 'json_object'}}            | unsupported_parameter | text.format
            'format': 'json'                                       | unsupported_parameter | format
            'extra_body': {'guided_choice': ['a']}                 | invalid_value         | extra_body.guided_choice
            'sampling_params': {'regex': 'a'}                      | invalid_value         | sampling_params.regex
            'json_schema': {}, 'guided_json': {'type': 'null'}     | invalid_value         | guided_json
            'regex': 'a', 'response_format': {'type': 'json_object'} | invalid_value       | response_format
            'thinking_token_budget': 10                            | unsupported_parameter | thinking_token_budget
            'n_indent': 4                                          | unsupported_parameter | n_indent
            'mirostat': 2                                          | unsupported_parameter | mirostat
            """)
    void whatIsNotEnforcedIsRefused(String fields, String code, String param) throws Exception {
        api.chat(fields).assertError(400, code, param);
        api.complete(fields).assertError(400, code, param);
    }

    @Test
    void soIsWhatTheRouteHasNoPlaceFor() throws Exception {
        assertThat(api.post("/generate", "{'text': 'a', 'json_schema': " + SCHEMA + "}")
                        .assertError(400, "invalid_value", "json_schema"))
                .contains("sampling_params");
        generate("'ebnf': 'root ::= x'").assertError(400, "unsupported_parameter", "sampling_params.ebnf");
        api.complete("'tool_choice': 'required'").assertError(400, "unsupported_parameter", "tool_choice");
    }

    @Test
    void emptyValuesAskForNothing() throws Exception {
        assertThat(grammarOf(api.chat("""
                'grammar': '', 'grammar_lazy': false, 'grammar_triggers': [], 'regex': '', 'guided_choice': [],
                'structured_outputs': {}, 'extra_body': {'top_k': 1}, 'text': {'format': {'type': 'text'}}, 'mirostat': 0"""))).isNull();
    }

    @Test
    void onlyAStrictSchemaIsRefusedForAKeywordAndTheErrorNamesThePropertyAndTheWayOut() throws Exception {
        assertThat(grammarOf(api.chat(wrapped(SET, "")))).isNotNull();
        assertThat(api.chat(wrapped(SET, ", 'strict': true"))
                        .assertError(400, "unsupported_parameter", "response_format.json_schema.schema"))
                .contains("\"uniqueItems\"", "at 'tags'", "leave out \"strict\"");
        assertThat(api.chat("'guided_json': " + SET).assertError(400, "unsupported_parameter", "guided_json"))
                .contains("at 'tags'", "use 'response_format'");
    }
}
