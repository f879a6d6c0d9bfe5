package dev.headgate.router.api.pipeline.tools;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import dev.headgate.router.api.pipeline.schema.Schema;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Calls that are JSON objects of a name and arguments, as Qwen's and Llama's are. */
final class JsonCalls {
    private JsonCalls() {}

    /** Empty unless the text is nothing but such objects, with white space or semicolons between. */
    static List<ToolCall> read(String text) {
        List<ToolCall> calls = new ArrayList<>();

        for (int at = 0; at < text.length(); ) {
            if (text.charAt(at) == ';' || Character.isWhitespace(text.charAt(at))) {
                at++;
                continue;
            }
            try (JsonParser parser = CallSyntax.JSON.createParser(text.substring(at))) {
                JsonNode call = CallSyntax.JSON.readTree(parser);
                JsonNode arguments = call.has("arguments") ? call.get("arguments") : call.path("parameters");
                if (arguments.isTextual()) {
                    arguments = CallSyntax.JSON.readTree(arguments.textValue());
                }
                if (!call.path("name").isTextual() || !(arguments.isObject() || arguments.isMissingNode())) {
                    return List.of();
                }
                calls.add(
                        new ToolCall(call.get("name").textValue(), arguments.isObject() ? arguments.toString() : "{}"));
                at += (int) parser.currentLocation().getCharOffset();
            } catch (IOException _) {
                return List.of();
            }
        }
        return calls;
    }

    static int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, String argumentsKey) {
        return grammar.choice(tools.stream()
                .mapToInt(tool -> grammar.sequence(
                        grammar.text("{\"name\": \"" + tool.name() + "\", \"" + argumentsKey + "\": "),
                        new Schema(json, tool.parameters(), tool.strict()).compile(tool.parameters(), tool.name()),
                        grammar.text("}"))));
    }
}
