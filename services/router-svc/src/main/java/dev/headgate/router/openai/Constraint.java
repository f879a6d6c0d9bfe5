package dev.headgate.router.openai;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.schema.GrammarBuilder;
import dev.headgate.router.schema.JsonGrammar;
import dev.headgate.router.schema.Schema;
import dev.headgate.router.schema.SchemaException;
import dev.headgate.router.tools.Thinking;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Reads what a request demands of its output's form: a schema, a call to a tool, or either. */
final class Constraint {
    /** vLLM's and SGLang's names for a schema on its own. */
    private static final List<String> SCHEMA_KEYS = List.of("guided_json", "json_schema");

    private final GrammarBuilder grammar = new GrammarBuilder();
    private final JsonGrammar json = new JsonGrammar(grammar);

    private final boolean strict;

    private Constraint(boolean strict) {
        this.strict = strict;
    }

    /** @return null if the output is free */
    static @Nullable Grammar read(Field options, ChatReader.@Nullable Chat chat) {
        Field schema = schema(options);
        ToolChoice tools = chat == null || chat.tools().syntax() == null ? null : chat.tools();
        Thinking thinking = chat == null ? Thinking.NEVER : chat.thinking();
        if (tools != null && tools.required()) {
            return blaming(tools.offered(), () -> new Constraint(true).build(null, tools, thinking));
        }
        boolean strict =
                options.get("response_format").get("json_schema").get("strict").flag(true);
        return schema == null
                ? null
                : blaming(schema, () -> new Constraint(strict).build(schema.value(), tools, thinking));
    }

    private static @Nullable Field schema(Field options) {
        Field format = options.get("response_format");
        Field type = format.get("type");
        return switch (format.isPresent() ? type.text() : "text") {
            case "json_object" ->
                new Field(format.path(), JsonNodeFactory.instance.objectNode().put("type", "object"));
            case "json_schema" ->
                format.get("json_schema").object().get("schema").object();
            case "text" ->
                SCHEMA_KEYS.stream()
                        .map(options::get)
                        .filter(Field::isPresent)
                        .map(given -> given.value().isTextual() ? RequestJson.parseEmbedded(given) : given.object())
                        .findFirst()
                        .orElse(null);
            default -> throw type.invalid("must be text, json_object or json_schema");
        };
    }

    private Grammar build(@Nullable JsonNode schema, @Nullable ToolChoice tools, Thinking thinking) {
        IntStream.Builder answers = IntStream.builder();
        if (schema != null) {
            int value = new Schema(json, schema, strict).compile(schema);
            grammar.requireSatisfiable(value);
            // SentencePiece starts a text with a space, which the reply does not show.
            answers.add(grammar.sequence(grammar.optional(grammar.text(" ")), value));
        }
        if (tools != null) {
            answers.add(requireNonNull(tools.syntax()).demand(grammar, json, tools.callable(), tools.parallel()));
        }
        return grammar.build(thinking.before(grammar, grammar.choice(answers.build())));
    }

    private static Grammar blaming(Field field, Supplier<Grammar> compiler) {
        try {
            return compiler.get();
        } catch (SchemaException e) {
            throw field.error(
                    e.isUnsupported() ? "unsupported_parameter" : "invalid_value",
                    "has a schema that " + e.getMessage());
        }
    }
}
