package dev.headgate.router.api.pipeline.tools;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.BooleanNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.JsonNodeType;
import com.fasterxml.jackson.databind.node.NullNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import dev.headgate.router.api.pipeline.schema.RawStrings;
import dev.headgate.router.api.pipeline.schema.Schema;
import dev.headgate.router.api.pipeline.schema.SchemaException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * The tags of Qwen3.5 and Qwen3-Coder. A string has no quotes, so only its tool's schema tells it from other values.
 *
 * @param types what each parameter of each tool may be
 */
record XmlCalls(Map<List<String>, Set<JsonNodeType>> types) implements CallFormat {
    private static final String VALUE_END = "\n</parameter>";
    private static final Pattern CALL = Pattern.compile("\\s*+<function=([^>\\s]++)>");
    private static final Pattern PARAMETER = Pattern.compile("\\s*+<parameter=([^>]*+)>\\n");
    private static final Pattern VALUE_ENDS = Pattern.compile("/parameter>");
    private static final Pattern CALL_ENDS = Pattern.compile("\\s*+</function>");
    private static final Pattern BLOCK_ENDS = Pattern.compile("\\s*+</tool_call>");
    private static final Set<JsonNodeType> ANY = Set.of(JsonNodeType.values());

    /** As the template shows them in earlier calls. */
    private static final Map<String, JsonNode> PYTHON =
            Map.of("True", BooleanNode.TRUE, "False", BooleanNode.FALSE, "None", NullNode.getInstance());

    private static final ObjectReader WHOLE_VALUE =
            new JsonMapper().reader().with(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

    @Override
    public boolean isUsedBy(ChatTemplate template) {
        return template.mentions(opener()) && template.mentions("<function=") && template.mentions("<parameter=");
    }

    @Override
    public String opener() {
        return "<tool_call>";
    }

    @Override
    public CallFormat forTools(List<Tool> tools) {
        var json = new JsonGrammar(new GrammarBuilder());
        Map<List<String>, Set<JsonNodeType>> known = new HashMap<>();
        for (Tool tool : tools) {
            try {
                Schema schema = tool.schema(json);
                schema.alternatives(tool.parameters())
                        .forEach(object -> schema.properties(object)
                                .forEach(property -> known.computeIfAbsent(
                                                List.of(tool.name(), property.name()), _ -> new HashSet<>())
                                        .addAll(schema.types(property.schema()))));
            } catch (SchemaException _) {
                // The grammar refuses it, or lets its tool take any object.
            }
        }
        return new XmlCalls(known);
    }

    @Override
    public CallReader.Step read(CallReader reader) {
        return reader.expect(
                new CallReader.Markup(CALL, call -> {
                    reader.beginCall(call.group(1));
                    reader.arguments("{");
                    return parameters(reader, call.group(1), "");
                }),
                new CallReader.Markup(BLOCK_ENDS, _ -> CallReader.ENDED));
    }

    private CallReader.Step parameters(CallReader reader, String tool, String separator) {
        return reader.expect(
                new CallReader.Markup(PARAMETER, tag -> {
                    reader.arguments(separator + '"' + CallReader.escape(tag.group(1)) + "\":");
                    return value(
                            reader,
                            types.getOrDefault(List.of(tool, tag.group(1)), ANY),
                            () -> parameters(reader, tool, ","));
                }),
                new CallReader.Markup(CALL_ENDS, _ -> {
                    reader.arguments("}");
                    reader.endCall();
                    return read(reader);
                }));
    }

    /** A value whose type is in doubt is held back until it ends. */
    private static CallReader.Step value(CallReader reader, Set<JsonNodeType> allowed, Supplier<CallReader.Step> then) {
        if (allowed.equals(Set.of(JsonNodeType.STRING))) {
            return reader.text(VALUE_END, then);
        }
        if (Set.of(JsonNodeType.OBJECT, JsonNodeType.ARRAY).containsAll(allowed)) {
            return reader.json('<', () -> reader.expect(new CallReader.Markup(VALUE_ENDS, _ -> then.get())));
        }
        var held = new StringBuilder();
        return next -> {
            int end = held.append(next).length() - VALUE_END.length();
            if (end < 0 || held.indexOf(VALUE_END, end) < 0) {
                return null;
            }
            reader.arguments(asJson(held.substring(0, end), allowed));
            return then.get();
        };
    }

    private static String asJson(String text, Set<JsonNodeType> allowed) {
        String quoted = TextNode.valueOf(text).toString();
        try {
            JsonNode value = PYTHON.containsKey(text) ? PYTHON.get(text) : WHOLE_VALUE.readTree(text);
            boolean stands = !value.isTextual() && !value.isMissingNode() && allowed.contains(value.getNodeType());
            return !stands ? quoted : PYTHON.containsKey(text) ? value.toString() : text.strip();
        } catch (JsonProcessingException _) {
            return quoted;
        }
    }

    @Override
    public int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several) {
        var raw = new JsonGrammar(grammar, new RawStrings("", VALUE_END));
        int name = grammar.repeat(grammar.oneByte('!', '=', '?', 0xff), 1, Grammar.UNBOUNDED);
        int anyParameters = grammar.repeat(
                grammar.sequence(
                        grammar.text("<parameter="),
                        name,
                        grammar.text(">\n"),
                        grammar.upTo(VALUE_END),
                        grammar.text("\n")),
                0,
                Grammar.UNBOUNDED);
        int function = grammar.choice(tools.stream().mapToInt(tool -> {
            Schema schema = tool.schema(json);
            Schema ofStrings = tool.schema(raw);
            // For its refusals.
            schema.compile(tool.parameters(), tool.name());
            return grammar.sequence(
                    grammar.text("<function=" + tool.name() + ">\n"),
                    grammar.choice(schema.alternatives(tool.parameters()).stream()
                            .mapToInt(object -> DeepseekCalls.isOpen(object)
                                    ? anyParameters
                                    : grammar.sequence(schema.properties(object).stream()
                                            .mapToInt(property -> parameter(grammar, schema, ofStrings, property))
                                            .toArray()))));
        }));
        int call = grammar.sequence(grammar.text(opener() + "\n"), function, grammar.text("</function>\n</tool_call>"));
        return grammar.sequence(
                call, grammar.repeat(grammar.sequence(grammar.text("\n"), call), 0, several ? Grammar.UNBOUNDED : 0));
    }

    private static int parameter(GrammarBuilder grammar, Schema schema, Schema ofStrings, Schema.Property property) {
        int value = grammar.choice(schema.types(property.schema()).stream().mapToInt(type -> {
            JsonNode narrowed = narrowed(property.schema(), type);
            if (type == JsonNodeType.STRING) {
                return ofStrings.compile(narrowed, property.name());
            }
            IntStream python = PYTHON.entrySet().stream()
                    .filter(word -> word.getValue().getNodeType() == type
                            && (type == JsonNodeType.NULL
                                    || schema.alternatives(narrowed).stream().anyMatch(DeepseekCalls::isOpen)))
                    .map(Map.Entry::getKey)
                    .sorted()
                    .mapToInt(grammar::text);
            return grammar.sequence(
                    grammar.choice(schema.compile(narrowed, property.name()), grammar.choice(python)),
                    grammar.text(VALUE_END));
        }));
        int parameter =
                grammar.sequence(grammar.text("<parameter=" + property.name() + ">\n"), value, grammar.text("\n"));
        return property.required() ? parameter : grammar.optional(parameter);
    }

    private static JsonNode narrowed(JsonNode schema, JsonNodeType type) {
        ObjectNode both = JsonNodeFactory.instance.objectNode();
        both.putArray("allOf")
                .add(schema.isMissingNode() ? BooleanNode.TRUE : schema)
                .addObject()
                .put("type", type.name().toLowerCase(Locale.ROOT));
        return both;
    }
}
