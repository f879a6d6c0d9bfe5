package dev.headgate.sim;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.networknt.schema.InputFormat;
import com.networknt.schema.JsonSchemaFactory;
import com.networknt.schema.SchemaValidatorsConfig;
import com.networknt.schema.SpecVersion;
import dev.headgate.engine.grammar.Grammars;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import dev.headgate.router.api.pipeline.schema.Schema;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Follows the router's grammars with the engine's automata, and has an independent validator judge the results. */
final class GrammarWalks {
    static final ObjectMapper JSON = new ObjectMapper();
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
                                    "<|\"|>",
                                    "\n</parameter>",
                                    "<|end|>",
                                    "needle")
                            .map(text -> text.getBytes(UTF_8)))
            .flatMap(tokens -> tokens)
            .toList();

    private static final Grammars GRAMMARS = new Grammars(TOKENS);

    private GrammarWalks() {}

    /** Single quotes stand for double ones. */
    static Grammar compile(String schema) throws IOException {
        return compile(JSON.readTree(schema.replace('\'', '"')), true);
    }

    static Grammar compile(JsonNode root, boolean strict) {
        var builder = new GrammarBuilder();
        var schema = new Schema(new JsonGrammar(builder), root, strict);
        int value = schema.compile(root, "");
        schema.requireSatisfiable(value);
        return builder.build(value);
    }

    /** Those of so many walks that end. */
    static List<String> outputs(Grammar grammar, int walks) {
        var random = new Random(1);
        return Stream.generate(() -> walk(grammar, random))
                .limit(walks)
                .flatMap(Optional::stream)
                .toList();
    }

    /** A share of its choices are among the tokens that tend to end things, so that most walks do end. */
    private static Optional<String> walk(Grammar grammar, Random random) {
        Grammars.Cursor cursor = GRAMMARS.follow(grammar, new int[] {STOP});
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

    static boolean accepts(Grammar grammar, String text) {
        byte[] bytes = text.getBytes(UTF_8);
        int[] output = IntStream.rangeClosed(0, bytes.length)
                .map(i -> i < bytes.length ? 1 + (bytes[i] & 0xff) : STOP)
                .toArray();
        Grammars.Cursor cursor = GRAMMARS.follow(grammar, new int[] {STOP});
        return IntStream.range(0, output.length)
                .allMatch(i -> (cursor.allowedAfter(output, 0, i)[output[i] / 32] >> output[i] & 1) != 0);
    }

    static void assertValid(JsonNode schema, List<String> texts) {
        var validator = JsonSchemaFactory.getInstance(SpecVersion.VersionFlag.V202012)
                .getSchema(
                        schema,
                        SchemaValidatorsConfig.builder()
                                .formatAssertionsEnabled(true)
                                .build());
        texts.forEach(text ->
                assertThat(validator.validate(text, InputFormat.JSON)).as(text).isEmpty());
    }
}
