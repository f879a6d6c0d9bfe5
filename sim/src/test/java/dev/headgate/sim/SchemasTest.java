package dev.headgate.sim;

import static dev.headgate.sim.GrammarWalks.JSON;
import static dev.headgate.sim.GrammarWalks.accepts;
import static dev.headgate.sim.GrammarWalks.assertValid;
import static dev.headgate.sim.GrammarWalks.compile;
import static dev.headgate.sim.GrammarWalks.outputs;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.engine.grammar.GrammarException;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import dev.headgate.router.api.pipeline.schema.SchemaException;
import dev.headgate.router.api.pipeline.schema.Strings;
import dev.headgate.router.api.pipeline.tools.CallFormat;
import dev.headgate.router.api.pipeline.tools.CallFormats;
import dev.headgate.router.api.pipeline.tools.Channels;
import dev.headgate.router.api.pipeline.tools.Parts;
import dev.headgate.router.api.pipeline.tools.ReplySplitter;
import dev.headgate.router.api.pipeline.tools.Thinking;
import dev.headgate.router.api.pipeline.tools.ThinkingTags;
import dev.headgate.router.api.pipeline.tools.Tool;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The router's grammars, followed by the engine's automata, against an independent validator. */
class SchemasTest {
    @Test
    void everyOutputThatEndsIsValidAndNoneIsEverStuck() throws IOException {
        for (JsonNode schema : JSON.readTree(Path.of(System.getProperty("headgate.root"), "fixtures", "schemas.json")
                .toFile())) {
            List<String> outputs = outputs(compile(schema, true), 150);

            assertThat(Set.copyOf(outputs)).as(schema.toString()).hasSizeGreaterThan(15);
            assertValid(schema, outputs);
        }
    }

    @ParameterizedTest
    @CsvSource({"-30, 1200, 1", "0, 0, 1", "7, 99, 3", "-1001, -95, 10", "-1300, 1300, 125", "5, 1290, 1201"})
    void aRangeOfIntegersIsExact(int low, int high, int step) throws IOException {
        Grammar grammar = compile(
                "{'type': 'integer', 'minimum': %d, 'maximum': %d, 'multipleOf': %d}".formatted(low, high, step));

        assertThat(IntStream.rangeClosed(-1300, 1300))
                .allMatch(
                        value -> accepts(grammar, "" + value) == (value >= low && value <= high && value % step == 0));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'type': 'object'}                                    | {'a': [1.5e3, 'é\\u00e9\\n', {}], 'b':null} | []
            {'type': 'number', 'exclusiveMinimum': 0, 'maximum': 1} | 0.75                     | 0.0
            {'type': 'number', 'minimum': 0}                      | 12                         | 012
            {'type': 'string', 'maxLength': 2}                    | '😀\\''                     | 'abc'
            {'type': 'string', 'pattern': 'b+'}                   | 'abbc'                     | 'ac'
            {'type': 'string', 'format': 'date'}                  | '2024-02-29'               | '2023-02-29'
            {'type': 'string', 'format': 'email'}                 | 'a.b+c@mail.example.org'   | 'a@b'
            {'type': 'string', 'enum': ['a', 1]}                  | 'a'                        | 1
            {'properties': {'a': {}, 'b': {}}, 'required': ['b']} | {'b': 1}                   | {'a': 1}
            {'type': 'number', 'minimum': 0}                      | 2500000000.75              | -1
            {'type': 'integer', 'minimum': 1700000000000000000}   | 1700000000000000001        | 17
            {'type': 'integer', 'multipleOf': 86400}              | 1728000000                 | 86401
            {'type': 'integer', 'multipleOf': 7919}               | -15838                     | 7920
            {'type': 'number', 'minimum': 0, 'exclusiveMinimum': true} | 1                     | 0
            {'type': 'string', 'nullable': true}                  | null                       | 1
            {'allOf': [{'minimum': 1, 'multipleOf': 2}, {'minimum': 7, 'multipleOf': 3}]} | 12 | 6
            {'allOf': [{'multipleOf': 0.2}, {'multipleOf': 0.3}]} | 0.6                        | 0.4
            {'allOf': [{'enum': [1, 2]}, {'enum': [2.0, 3]}]}     | 2                          | 1
            {'allOf': [{'items': {'minimum': 1}}, {'items': {'maximum': 2}}]} | [1, 2]         | [3]
            {'enum': ['ab', 'b', 1, 9], 'pattern': '^a', 'minimum': 2} | 'ab'                  | 'b'
            {'enum': ['ab', 'b', 1, 9], 'pattern': '^a', 'minimum': 2} | 9                     | 1
            {'enum': ['a', 'ab', 'abc', 'b', 1, 12, 123]}         | 12                         | 'ac'
            {'type': 'string', 'pattern': 'a', 'maxLength': 2}    | 'ba'                       | 'bba'
            {'type': 'string', 'pattern': '^[a-z]+$', 'minLength': 3, 'maxLength': 65535} | 'abc' | 'ab'
            {'type': 'string', 'pattern': '^(a+ )*b$', 'maxLength': 65535} | 'aa a b'          | 'a  b'
            {'type': 'string', 'format': 'email', 'maxLength': 10} | 'a@mail.org'              | 'ab@mail.org'
            {'type': 'string', 'format': 'uri', 'pattern': '^https'} | 'https://a.org/b%20c'   | 'http://a.org'
            {'format': 'date', 'pattern': '^[0-9]{4}-[0-9]{2}-[0-9]{2}$'} | '2024-02-29'       | '2024-13-01'
            {'format': 'date', 'pattern': '^(?!2000)[0-9]{4}-[0-9]{2}-[0-9]{2}$'} | '2001-01-01' | '2000-01-01'
            {'pattern': '^(?!\\\\.$)\\\\d*\\\\.?\\\\d*$'}           | '.5'                       | '.'
            {'pattern': '^\\\\ud83d\\\\ude00\\\\u{e9}$'}              | '😀é'                      | 'é'
            {'items': {'enum': [1, 2, 3]}, 'uniqueItems': true}   | [3, 1]                     | [3, 1, 3]
            {'type': 'object', 'minProperties': 1, 'maxProperties': 1} | {'a': 1}              | {}
            {'properties': {'a': {}, 'bb': {}}, 'propertyNames': {'maxLength': 1}} | {'a': 1}  | {'bb': 1}
            {'type': 'object', 'patternProperties': {'^a': {'type': 'null'}, 'b$': {}}} | {'a': null, 'b': 1} | {'ab': 1}
            """)
    void ordinaryValuesAreReachable(String schema, String valid, String invalid) throws IOException {
        Grammar grammar = compile(schema);

        assertThat(accepts(grammar, valid.replace('\'', '"'))).isTrue();
        assertThat(accepts(grammar, invalid.replace('\'', '"'))).isFalse();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'oneOf': [{}, {}]}                                | "oneOf"
            {'allOf': [{'const': 1}, {'const': 2}]}            | "const"
            {'allOf': [{'$ref': '#'}]}                         | in a circle
            {'type': 'array', 'uniqueItems': true}             | "uniqueItems"
            {'type': 'string', 'pattern': '(?<=a)b'}           | "pattern"
            {'type': 'string', 'pattern': '[a'}                | "pattern"
            {'type': 'string', 'pattern': '[[:alpha:]]'}       | "pattern"
            {'pattern': '^(((a?){300}){300}b){1000}$'}         | too many ways
            {'format': 'uuid', 'maxLength': 2}                 | "format"
            {'properties': {'a': {'items': {'properties': {'b': {'not': {'const': 1}}}}}}} | "not" at 'a[].b'
            {'properties': {'a': {'$ref': '#/$defs/x'}}, '$defs': {'x': {'if': {}}}}       | "if" at 'a'
            {'properties': {'a': {'enum': []}}, 'required': ['a']} | allows no value at 'a'
            {'type': 'string', 'format': 'colour'}             | "format"
            {'type': 'text'}                                   | "type"
            {'$ref': 'other.json'}                             | "$ref"
            {'type': 'array', 'minItems': -1}                  | "minItems"
            {'type': 'integer', 'minimum': 2, 'maximum': 1}    | allows no value
            {'properties': {'a': {'$ref': '#'}}, 'required': ['a']} | allows no value
            """)
    void whatCannotBeEnforcedIsRefusedByKeyword(String schema, String message) {
        assertThatThrownBy(() -> compile(schema))
                .isInstanceOf(SchemaException.class)
                .hasMessageContaining(message);
    }

    @Test
    void aSchemaThatBranchesWithoutEndFailsOnlyItsOwnRequest() throws IOException {
        Grammar forking = compile(
                "{'anyOf': [{'type': 'array', 'items': {'$ref': '#'}}, {'type': 'array', 'items': {'$ref': '#'}, 'maxItems': 9}]}");

        assertThatThrownBy(() -> accepts(forking, "[".repeat(40))).isInstanceOf(GrammarException.class);
        assertThat(accepts(compile("{'type': 'null'}"), "null")).isTrue();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'format': 'date', 'pattern': '(?<=-)01'}             | '2024-03-04' | 'a'
            {'format': 'colour', 'maxLength': 3}                  | 'red'        | 'green'
            {'format': 'time', 'pattern': '^[0-9]{2}h$'}          | '12h'        | '12'
            {'pattern': '(.)\\\\1', 'minLength': 2}                | 'aa'         | 'a'
            {'items': {'type': 'integer'}, 'uniqueItems': true}   | [1, 2]       | ['a']
            """)
    void withoutStrictnessTheOtherKeywordsStillHold(String schema, String valid, String invalid) throws IOException {
        assertThatThrownBy(() -> compile(schema)).isInstanceOf(SchemaException.class);
        Grammar grammar = compile(JSON.readTree(schema.replace('\'', '"')), false);

        assertThat(accepts(grammar, valid.replace('\'', '"'))).isTrue();
        assertThat(accepts(grammar, invalid.replace('\'', '"'))).isFalse();
    }

    @Test
    void repeatsOfNothingAndLongListsOfValuesAreCheapToFollow() throws IOException {
        Grammar nested = compile("{'type': 'string', 'pattern': '^(((){300}){300}a){1000}$'}");
        Grammar listed = compile(IntStream.range(0, 5000)
                .mapToObj(value -> "'value " + value + "'")
                .collect(Collectors.joining(", ", "{'enum': [", "]}")));

        assertThat(nested.digest())
                .isEqualTo(compile("{'type': 'string', 'pattern': '^a{1000}$'}").digest());
        assertThat(listed.nodes()).hasSizeLessThan(100);
        assertThat(accepts(listed, "\"value 4999\"")).isTrue();
        assertThat(accepts(listed, "\"value 5000\"")).isFalse();
    }

    @Test
    void theLargestSchemaThatOpenAiTakesIsEnforced() throws IOException {
        List<String> names = IntStream.range(0, 5000)
                .mapToObj(index -> "'property number " + index + "'")
                .toList();
        Grammar grammar = compile("{'required': %s, 'properties': {%s}}"
                .formatted(
                        names,
                        names.stream()
                                .map(name -> name + ": {'type': ['string', 'null']}")
                                .collect(Collectors.joining(", "))));

        assertThat(accepts(grammar, "{\"property number 0\": null}")).isFalse();
        assertThat(accepts(
                        grammar,
                        names.stream()
                                .map(name -> name.replace('\'', '"') + ":null")
                                .collect(Collectors.joining(",", "{", "}"))))
                .isTrue();
    }

    @Test
    void manyLongStringsWithPatternsFitInOneGrammar() throws IOException {
        Grammar grammar = compile(IntStream.range(0, 8)
                .mapToObj(index -> "{'pattern': '^([a-z]+ )*[0-9]$', 'maxLength': " + (9000 + index) + "}")
                .collect(Collectors.joining(", ", "{'prefixItems': [", "], 'minItems': 1}")));

        assertThat(accepts(grammar, "[\"" + "word ".repeat(50) + "1\"]")).isTrue();
    }

    @Test
    void compilingIsBoundedEvenWhereItAddsNoNode() {
        String ranges = IntStream.range(1, 50_000)
                .mapToObj(index -> "{'type': 'number', 'maximum': " + index + "e30}")
                .collect(Collectors.joining(", ", "{'anyOf': [", "]}"));

        assertThatThrownBy(() -> compile(ranges)).hasMessageContaining("too large");
    }

    @Test
    void randomPatternsMatchWhatJavasOwnDo() {
        var random = new Random(3);
        int matches = 0;
        for (int round = 0; round < 400; round++) {
            String pattern = randomPattern(random, 3);
            int most = random.nextInt(3, 7);
            JsonNode schema = JSON.createObjectNode()
                    .put("pattern", pattern)
                    .put(round % 2 == 0 ? "maxLength" : "title", most)
                    .put("minLength", round % 3);
            Grammar grammar = compile(schema, true);
            for (int sample = 0; sample < 30; sample++) {
                String text = random.ints(random.nextInt(6), 0, 3)
                        .mapToObj(i -> "ab-".substring(i, i + 1))
                        .collect(Collectors.joining());
                boolean expected = Pattern.compile(pattern).matcher(text).find()
                        && text.length() >= round % 3
                        && (round % 2 != 0 || text.length() <= most);
                assertThat(accepts(grammar, '"' + text + '"'))
                        .as("%s on %s", schema, text)
                        .isEqualTo(expected);
                matches += expected ? 1 : 0;
            }
        }
        assertThat(matches).isBetween(2000, 10_000);
    }

    private static String randomPattern(Random random, int depth) {
        List<String> forms = depth == 0
                ? List.of("a", "b", "-", "[ab]", ".", "[^a]", "^", "$", "\\b", "\\B")
                : List.of(
                        "%s%s",
                        "%s%s", "%s%s", "(%s|%s)", "(%s)*", "(%s)+", "(%s)?", "(a%s){2,3}", "(?=%s)%s", "(?!%s)%s");
        String form = forms.get(random.nextInt(forms.size()));
        return depth == 0 ? form : form.formatted(randomPattern(random, depth - 1), randomPattern(random, depth - 1));
    }

    @Test
    void aPatternForTheWholeOutputIsPlainTextFromEndToEnd() {
        var builder = new GrammarBuilder();
        Grammar grammar = builder.build(Strings.matchingWhole(builder, "\"\\w+\"\\n|é"));

        assertThat(List.of("\"ab\"\n", "é")).allMatch(text -> accepts(grammar, text));
        assertThat(List.of("\"ab\"", "éé", " é")).noneMatch(text -> accepts(grammar, text));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            Qwen     | Let me see.~<tool_call>~{'name': 'add', 'arguments': {'a': %s}}~</tool_call>
            List     | <tool_call>[{'name': 'add', 'arguments': {'a': %s}}]</tool_call>
            Llama    | {'name': 'add', 'parameters': {'a': %s}}
            Deepseek | So.~~<｜DSML｜tool_calls>~<｜DSML｜invoke name='add'>~<｜DSML｜parameter name='a' string='false'>%s</｜DSML｜parameter>~</｜DSML｜invoke>~</｜DSML｜tool_calls>
            """)
    void aFreeAnswerCanCallAStrictToolOnlyWithItsArguments(String format, String call) throws IOException {
        String reply = call.replace('~', '\n').replace('\'', '"');
        for (String parameters :
                List.of("{\"properties\": {\"a\": {\"type\": \"integer\"}}}", "{\"type\": \"object\"}")) {
            List<Tool> tools = List.of(new Tool("add", JSON.readTree(parameters), true));
            CallFormat syntax = formats()
                    .filter(known -> known.toString().startsWith(format))
                    .findFirst()
                    .orElseThrow();
            var builder = new GrammarBuilder();
            Grammar grammar = builder.build(
                    syntax.orText(builder, syntax.demand(builder, new JsonGrammar(builder), tools, true)));

            assertThat(accepts(grammar, "No need: 1 < 2 {and so on}.\n")).isTrue();
            assertThat(accepts(grammar, reply.formatted("1"))).isTrue();
            assertThat(accepts(grammar, reply.formatted("true"))).isEqualTo(!parameters.contains("integer"));
            assertThat(accepts(grammar, reply.formatted("1").replace("add", "sub")))
                    .isFalse();
        }
    }

    static Stream<CallFormat> formats() {
        return CallFormats.KNOWN.stream();
    }

    @ParameterizedTest
    @MethodSource("formats")
    void aDemandedCallIsAlwaysReadBack(CallFormat syntax) throws IOException {
        JsonNode parameters = JSON.readTree("""
                {"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}, "unit": {"enum": ["C", "F"]},
                 "days": {"type": "array", "items": {"type": "string"}}, "exact": {"type": "boolean"},
                 "note": {"anyOf": [{"type": "string", "minLength": 2, "maxLength": 9}, {"type": "null"}]},
                 "at": {"type": "object", "properties": {"z y": {"type": "integer"}, "x": {"const": ["a"]}}}}}""");
        List<Tool> tools = List.of(
                new Tool("weather", parameters, true),
                new Tool("weather2", JSON.readTree("""
{"type": "object", "$ref": "#/$defs/all", "anyOf": [{"required": ["unit"]}, {"required": ["days"]}], "$defs": {"all": %s}}""".formatted(parameters)), true));

        Thinking tags = new ThinkingTags("<think>", "</think>", ThinkingTags.State.MAYBE);
        Thinking thinking = syntax.canFollow(tags) ? tags : new Channels();
        var builder = new GrammarBuilder();
        Grammar grammar =
                builder.build(thinking.before(builder, syntax.demand(builder, new JsonGrammar(builder), tools, true)));

        assertThat(outputs(grammar, 100)).hasSizeGreaterThan(50).allSatisfy(output -> {
            var calls = new ReplySplitter.Calls(syntax.forTools(tools), Set.of("weather", "weather2"), 100);
            Parts parts = thinking.splitter(calls).finish(output);
            assertThat(parts.content()).isEmpty();
            assertThat(parts.pieces())
                    .filteredOn(piece -> piece.kind() == Parts.Kind.ARGUMENTS)
                    .isNotEmpty()
                    .hasSize(parts.calls())
                    .allSatisfy(arguments -> assertValid(parameters, List.of(arguments.text())));
        });
    }
}
