package dev.headgate.router.api.pipeline.tools;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import dev.headgate.router.api.pipeline.schema.Schema;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/** DeepSeek-V4's tags: one block of invocations, whose parameters are raw text or JSON. */
record DeepseekCalls() implements CallFormat {
    private static final String END_OF_BLOCK = "</｜DSML｜tool_calls>";
    private static final String END_OF_CALL = "</｜DSML｜invoke>";
    private static final String END_OF_PARAMETER = "</｜DSML｜parameter>";
    private static final Pattern CALL = Pattern.compile("\\s*+<｜DSML｜invoke name=\"([^\"]++)\">");
    private static final Pattern PARAMETER =
            Pattern.compile("\\s*+<｜DSML｜parameter name=\"([^\"]*+)\" string=\"(true|false)\">");
    private static final Pattern VALUE_ENDS = Pattern.compile(END_OF_PARAMETER.substring(1));
    private static final Pattern BLOCK_ENDS = Pattern.compile("\\s*+" + END_OF_BLOCK);
    private static final Pattern CALL_ENDS = Pattern.compile("\\s*+" + END_OF_CALL);
    private static final Set<String> SAYS_NOTHING = Set.of("type", "title", "description", "default", "examples");

    @Override
    public boolean isUsedBy(ChatTemplate template) {
        return template.mentions("｜DSML｜tool_calls");
    }

    @Override
    public String opener() {
        return "<｜DSML｜tool_calls>";
    }

    @Override
    public CallReader.Step read(CallReader reader) {
        return reader.expect(
                new CallReader.Markup(CALL, call -> {
                    reader.beginCall(call.group(1));
                    reader.arguments("{");
                    return parameters(reader, "");
                }),
                new CallReader.Markup(BLOCK_ENDS, _ -> CallReader.ENDED));
    }

    private CallReader.Step parameters(CallReader reader, String separator) {
        Supplier<CallReader.Step> more = () -> parameters(reader, ",");
        return reader.expect(
                new CallReader.Markup(PARAMETER, tag -> {
                    reader.arguments(separator + '"' + CallReader.escape(tag.group(1)) + "\":");
                    return tag.group(2).equals("true")
                            ? reader.text(END_OF_PARAMETER, more)
                            : reader.json('<', () -> reader.expect(new CallReader.Markup(VALUE_ENDS, _ -> more.get())));
                }),
                new CallReader.Markup(CALL_ENDS, _ -> {
                    reader.arguments("}");
                    reader.endCall();
                    return read(reader);
                }));
    }

    @Override
    public int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several) {
        int rawText = grammar.upTo(END_OF_PARAMETER);
        int anyParameters = anyParameters(grammar, json, rawText);
        int call = grammar.choice(tools.stream().mapToInt(tool -> {
            Schema schema = tool.schema(json);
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
                grammar.text(END_OF_BLOCK));
    }

    static boolean isOpen(JsonNode object) {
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
