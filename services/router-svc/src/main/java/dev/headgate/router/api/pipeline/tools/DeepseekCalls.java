package dev.headgate.router.api.pipeline.tools;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import dev.headgate.router.api.pipeline.schema.Schema;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** DeepSeek-V4's tags: one block of invocations, whose parameters are raw text or JSON. */
record DeepseekCalls() implements CallSyntax {
    private static final String END_OF_CALL = "</｜DSML｜invoke>";
    private static final String END_OF_PARAMETER = "</｜DSML｜parameter>";
    private static final Pattern CALL = Pattern.compile("\\s*+<｜DSML｜invoke name=\"([^\"]++)\">");
    private static final Pattern PARAMETER =
            Pattern.compile("\\s*+<｜DSML｜parameter name=\"([^\"]*+)\" string=\"(true|false)\">");
    private static final Pattern CALL_ENDS = Pattern.compile("\\s*+" + END_OF_CALL);
    private static final Set<String> SAYS_NOTHING = Set.of("type", "title", "description", "default", "examples");

    @Override
    public String opener() {
        return "<｜DSML｜tool_calls>";
    }

    @Override
    public String closer() {
        return "</｜DSML｜tool_calls>";
    }

    @Override
    public List<ToolCall> read(String block) {
        List<ToolCall> calls = new ArrayList<>();
        Matcher next = CALL.matcher(block);
        int at = 0;
        while (next.usePattern(CALL).region(at, block.length()).lookingAt()) {
            String name = next.group(1);
            ObjectNode arguments = JSON.createObjectNode();
            for (at = next.end();
                    next.usePattern(PARAMETER).region(at, block.length()).lookingAt(); ) {
                at = readValue(block, next, arguments);
                if (at < 0) {
                    return List.of();
                }
            }
            if (!next.usePattern(CALL_ENDS).region(at, block.length()).lookingAt()) {
                return List.of();
            }
            at = next.end();
            calls.add(new ToolCall(name, arguments.toString()));
        }
        return block.substring(at).isBlank() ? calls : List.of();
    }

    /** Returns where the parameter ends, or -1. A JSON string may itself hold the closing tag. */
    private static int readValue(String block, Matcher tag, ObjectNode arguments) {
        for (int end = tag.end(); (end = block.indexOf(END_OF_PARAMETER, end)) >= 0; end++) {
            String text = block.substring(tag.end(), end);
            try {
                arguments.set(
                        tag.group(1),
                        tag.group(2).equals("true")
                                ? arguments.textNode(text)
                                : JSON.readerFor(JsonNode.class)
                                        .with(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
                                        .readValue(text));
                return end + END_OF_PARAMETER.length();
            } catch (JsonProcessingException _) {
                // A later tag may be the one that closes it.
            }
        }
        return -1;
    }

    @Override
    public int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several) {
        int rawText = grammar.upTo(END_OF_PARAMETER);
        int anyParameters = anyParameters(grammar, json, rawText);
        int call = grammar.choice(tools.stream().mapToInt(tool -> {
            var schema = new Schema(json, tool.parameters(), tool.strict());
            // For its refusals, and since the parts below may refer to the whole.
            schema.compile(tool.parameters(), tool.name());
            int parameters = grammar.choice(schema.alternatives(tool.parameters()).stream()
                    .mapToInt(object -> isOpen(object)
                            ? anyParameters
                            : grammar.sequence(schema.properties(object).stream()
                                    .mapToInt(property -> parameter(grammar, schema, property, rawText))
                                    .toArray())));
            return grammar.sequence(
                    grammar.text("<｜DSML｜invoke name=\"" + tool.name() + "\">\n"),
                    parameters,
                    grammar.optional(grammar.text("\n")),
                    grammar.text(END_OF_CALL + "\n"));
        }));
        return grammar.sequence(
                grammar.optional(grammar.text("\n\n")),
                grammar.text(opener() + "\n"),
                grammar.repeat(call, 1, several ? Grammar.UNBOUNDED : 1),
                grammar.text(closer()));
    }

    private static boolean isOpen(JsonNode object) {
        return object.properties().stream().allMatch(keyword -> SAYS_NOTHING.contains(keyword.getKey()));
    }

    private static int anyParameters(GrammarBuilder grammar, JsonGrammar json, int rawText) {
        int parameter = grammar.sequence(
                grammar.text("<｜DSML｜parameter name=\""),
                grammar.repeat(grammar.oneByte(' ', '!', '#', ';', '=', 0xff), 1, Grammar.UNBOUNDED),
                grammar.choice(
                        grammar.sequence(grammar.text("\" string=\"true\">"), rawText),
                        grammar.sequence(
                                grammar.text("\" string=\"false\">"), json.any, grammar.text(END_OF_PARAMETER))),
                grammar.text("\n"));
        return grammar.repeat(parameter, 0, Grammar.UNBOUNDED);
    }

    private static int parameter(GrammarBuilder grammar, Schema schema, Schema.Property property, int rawText) {
        JsonNode own = property.schema();
        boolean freeText = own.path("type").asText().equals("string") && isOpen(own);
        int parameter = grammar.sequence(
                grammar.text("<｜DSML｜parameter name=\"" + property.name() + "\" string=\"" + freeText + "\">"),
                freeText
                        ? rawText
                        : grammar.sequence(schema.compile(own, property.name()), grammar.text(END_OF_PARAMETER)),
                grammar.text("\n"));
        return property.required() ? parameter : grammar.optional(parameter);
    }
}
