package dev.headgate.sim;

import static dev.headgate.sim.GrammarWalks.JSON;
import static dev.headgate.sim.GrammarWalks.accepts;
import static dev.headgate.sim.GrammarWalks.assertValid;
import static dev.headgate.sim.GrammarWalks.compile;
import static dev.headgate.sim.GrammarWalks.outputs;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.message.Grammar;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The schemas that pydantic and zod generate, as {@code scripts/reference} has recorded them. */
class GeneratedSchemasTest {
    /** With the keyword for which a strict request is refused. */
    private static final Map<String, String> PARTLY_ENFORCED =
            Map.of("pydantic set", "uniqueItems", "pydantic Pattern", "format", "zod 4 back-reference", "pattern");

    static List<Arguments> recorded() throws IOException {
        List<Arguments> cases = new ArrayList<>();
        for (String library : List.of("pydantic", "zod")) {
            for (String line :
                    Files.readAllLines(Path.of(System.getProperty("headgate.root"), "fixtures", library + ".jsonl"))) {
                JsonNode each = JSON.readTree(line);
                cases.add(Arguments.of(
                        library + " " + each.get("name").asText(), each.get("schema"), each.get("example")));
            }
        }
        return cases;
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("recorded")
    void isAcceptedAndEnforcedAndItsOrdinaryValueIsReachable(String name, JsonNode schema, JsonNode example)
            throws IOException {
        Grammar grammar = compile(schema, false);

        assertThat(accepts(grammar, example.toString())).as(name).isTrue();
        if (PARTLY_ENFORCED.containsKey(name)) {
            assertThatThrownBy(() -> compile(schema, true))
                    .hasMessageContainingAll(PARTLY_ENFORCED.get(name), "at 'x'");
            return;
        }
        assertThat(compile(schema, true).digest()).isEqualTo(grammar.digest());
        List<String> outputs = outputs(grammar, 20);
        assertThat(outputs).as(name).isNotEmpty();
        // OpenAPI 3.0's dialect is no JSON Schema that the validator knows.
        if (!name.contains("OpenAPI")) {
            assertValid(forTheValidator(schema), outputs);
        }
    }

    /** It reads patterns in Java's dialect, and takes only the top-level domains that exist for an address. */
    private static JsonNode forTheValidator(JsonNode schema) throws IOException {
        return JSON.readTree(schema.toString()
                .replace("[\\\\s.-]", "[\\\\p{IsWhite_Space}\\\\uFEFF.-]")
                .replace("p{Regional_Indicator}", "x{1F1E6}-\\\\x{1F1FF}")
                .replace("\\\\s*", "[\\\\p{IsWhite_Space}\\\\uFEFF]*")
                .replace("\\\\bneedle\\\\b", "(?<!\\\\w)needle(?!\\\\w)")
                .replace("p{E", "p{IsE")
                .replace(
                        "\"format\":\"email\"",
                        "\"allOf\":[{\"pattern\":\"^[!-?A-~]{1,64}@([a-zA-Z0-9-]{1,63}[.])+[a-zA-Z]+$\"}]"));
    }
}
