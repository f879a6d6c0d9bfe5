package dev.headgate.router.api.pipeline;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import dev.headgate.router.api.pipeline.schema.Schema;
import dev.headgate.router.api.pipeline.schema.SchemaException;
import dev.headgate.router.api.pipeline.tools.Thinking;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Compiles what a request demands of its output's form into one grammar over bytes: a schema, a call to a tool, or either.
 * A worker derives its place in the grammar from the tokens so far, so it survives a KV transfer and a failover.
 */
final class Constraint {
    private Constraint() {}

    /** @return null if the output is free */
    static @Nullable Grammar compile(
            InferenceRequest.@Nullable OutputSchema schema, ChatRenderer.@Nullable Rendered chat) {
        if (chat != null && chat.syntax() != null && chat.tools().required()) {
            return blaming(chat.tools().offered(), () -> build(null, chat));
        }
        return schema == null ? null : blaming(schema.value(), () -> build(schema, chat));
    }

    private static Grammar build(InferenceRequest.@Nullable OutputSchema schema, ChatRenderer.@Nullable Rendered chat) {
        var grammar = new GrammarBuilder();
        var json = new JsonGrammar(grammar);
        IntStream.Builder answers = IntStream.builder();
        if (schema != null) {
            JsonNode root = schema.value().value();
            int value = new Schema(json, root, schema.strict()).compile(root);
            grammar.requireSatisfiable(value);
            // SentencePiece starts a text with a space, which the reply does not show.
            answers.add(grammar.sequence(grammar.optional(grammar.text(" ")), value));
        }
        if (chat != null && chat.syntax() != null) {
            answers.add(chat.syntax()
                    .demand(grammar, json, chat.tools().callable(), chat.tools().parallel()));
        }
        Thinking thinking = chat == null ? Thinking.NEVER : chat.thinking();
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
