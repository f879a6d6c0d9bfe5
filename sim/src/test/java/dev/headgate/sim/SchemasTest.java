package dev.headgate.sim;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.networknt.schema.InputFormat;
import com.networknt.schema.JsonSchemaFactory;
import com.networknt.schema.SchemaValidatorsConfig;
import com.networknt.schema.SpecVersion;
import dev.headgate.engine.grammar.GrammarException;
import dev.headgate.engine.grammar.Grammars;
import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import dev.headgate.router.api.pipeline.schema.Schema;
import dev.headgate.router.api.pipeline.schema.SchemaException;
import dev.headgate.router.api.pipeline.tools.CallSyntax;
import dev.headgate.router.api.pipeline.tools.ReplySplitter;
import dev.headgate.router.api.pipeline.tools.Thinking;
import dev.headgate.router.api.pipeline.tools.Tool;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** The router's grammars, followed by the engine's automata, against an independent validator. */
class SchemasTest {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final int STOP = 0;

    /** A stop token, every byte, and some tokens that span several parts of a grammar. */
    private static final List<byte[]> TOKENS = Stream.of(
                    Stream.of(new byte[0]),
                    IntStream.range(0, 256).mapToObj(value -> new byte[] {(byte) value}),
                    Stream.of(
                                    "\",",
                                    "\"}",
                                    "\":",
                                    "\": \"",
                                    "}]",
                                    "null",
                                    "null",
                                    "é",
                                    "10",
                                    "</｜DSML｜parameter>",
                                    "</think>",
                                    "needle")
                            .map(text -> text.getBytes(UTF_8)))
            .flatMap(tokens -> tokens)
            .toList();

    private final Grammars grammars = new Grammars(TOKENS);

    private static Grammar compile(String schema) throws IOException {
        var builder = new GrammarBuilder();
        JsonNode root = JSON.readTree(schema.replace('\'', '"'));
        return builder.build(new Schema(new JsonGrammar(builder), root, true).compile(root));
    }

    /** A share of its choices are among the tokens that tend to end things, so that most walks do end. */
    private Optional<String> walk(Grammar grammar, Random random) {
        Grammars.Cursor cursor = grammars.follow(grammar, new int[] {STOP});
        int[] output = new int[3000];
        var text = new ByteArrayOutputStream();
        for (int length = 0; length < output.length; length++) {
            int[] mask = cursor.allowedAfter(output, 0, length);
            int[] allowed = IntStream.range(0, TOKENS.size())
                    .filter(token -> (mask[token / 32] >> token & 1) != 0)
                    .toArray();
            int[] closing = IntStream.of(allowed)
                    .filter(token -> token == STOP || token > 256 || "\"]}".indexOf(token - 1) >= 0)
                    .toArray();
            int[] choices = closing.length > 0 && random.nextInt(4) == 0 ? closing : allowed;
            output[length] = choices[random.nextInt(choices.length)];
            if (output[length] == STOP) {
                return Optional.of(text.toString(UTF_8));
            }
            text.writeBytes(TOKENS.get(output[length]));
        }
        return Optional.empty();
    }

    private boolean accepts(Grammar grammar, String text) {
        byte[] bytes = text.getBytes(UTF_8);
        int[] output = IntStream.rangeClosed(0, bytes.length)
                .map(i -> i < bytes.length ? 1 + (bytes[i] & 0xff) : STOP)
                .toArray();
        Grammars.Cursor cursor = grammars.follow(grammar, new int[] {STOP});
        return IntStream.range(0, output.length)
                .allMatch(i -> (cursor.allowedAfter(output, 0, i)[output[i] / 32] >> output[i] & 1) != 0);
    }

    private static void assertValid(JsonNode schema, String text) {
        assertThat(JsonSchemaFactory.getInstance(SpecVersion.VersionFlag.V202012)
                        .getSchema(
                                schema,
                                SchemaValidatorsConfig.builder()
                                        .formatAssertionsEnabled(true)
                                        .build())
                        .validate(text, InputFormat.JSON))
                .as(text)
                .isEmpty();
    }

    @Test
    void everyOutputThatEndsIsValidAndNoneIsEverStuck() throws IOException {
        var random = new Random(1);
        for (JsonNode schema : JSON.readTree(Path.of(System.getProperty("headgate.root"), "fixtures", "schemas.json")
                .toFile())) {
            Grammar grammar = compile(schema.toString());
            List<String> outputs = Stream.generate(() -> walk(grammar, random))
                    .limit(150)
                    .flatMap(Optional::stream)
                    .toList();

            assertThat(Set.copyOf(outputs)).as(schema.toString()).hasSizeGreaterThan(15);
            outputs.forEach(output -> assertValid(schema, output));
        }
    }

    @ParameterizedTest
    @CsvSource({"-30, 1200, 1", "0, 0, 1", "7, 99, 3", "-1001, -95, 10"})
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
            """)
    void ordinaryValuesAreReachable(String schema, String valid, String invalid) throws IOException {
        Grammar grammar = compile(schema);

        assertThat(accepts(grammar, valid.replace('\'', '"'))).isTrue();
        assertThat(accepts(grammar, invalid.replace('\'', '"'))).isFalse();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'oneOf': [{}, {}]}                                | "oneOf"
            {'allOf': [{'minimum': 1}, {'minimum': 2}]}        | "minimum"
            {'allOf': [{'$ref': '#'}]}                         | in a circle
            {'type': 'array', 'uniqueItems': true}             | "uniqueItems"
            {'type': 'string', 'pattern': '(?=a)b'}            | "pattern"
            {'type': 'string', 'pattern': '[a'}                | "pattern"
            {'type': 'string', 'pattern': 'a', 'maxLength': 2} | "maxLength" beside "pattern"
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
    @EnumSource
    void aDemandedCallIsAlwaysReadBack(ChatTemplate.ToolFormat format) throws IOException {
        JsonNode parameters = JSON.readTree("""
                {"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}, "unit": {"enum": ["C", "F"]},
                 "days": {"type": "array", "items": {"type": "string"}}}}""");
        List<Tool> tools = List.of(
                new Tool("weather", parameters, true),
                new Tool("weather2", JSON.readTree("""
{"type": "object", "$ref": "#/$defs/all", "anyOf": [{"required": ["unit"]}, {"required": ["days"]}], "$defs": {"all": %s}}""".formatted(parameters)), true));
        CallSyntax syntax = CallSyntax.of(format, tools);
        var builder = new GrammarBuilder();
        Grammar grammar = builder.build(
                Thinking.MAYBE.before(builder, syntax.demand(builder, new JsonGrammar(builder), tools, true)));
        var random = new Random(2);

        assertThat(Stream.generate(() -> walk(grammar, random)).limit(100).flatMap(Optional::stream))
                .hasSizeGreaterThan(50)
                .allSatisfy(output -> {
                    ReplySplitter.Parts parts = new ReplySplitter(Thinking.MAYBE, syntax, 100).finish(output);
                    assertThat(parts.content()).isEmpty();
                    assertThat(parts.calls())
                            .isNotEmpty()
                            .allSatisfy(call -> assertValid(parameters, call.arguments()));
                });
    }
}
