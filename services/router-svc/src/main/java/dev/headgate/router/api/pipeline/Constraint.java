package dev.headgate.router.api.pipeline;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import dev.headgate.router.api.pipeline.schema.Schema;
import dev.headgate.router.api.pipeline.schema.SchemaException;
import dev.headgate.router.api.pipeline.schema.Strings;
import dev.headgate.router.api.pipeline.tools.CallFormat;
import dev.headgate.router.api.pipeline.tools.Thinking;
import dev.headgate.router.api.pipeline.tools.ThinkingTags;
import dev.headgate.router.api.pipeline.tools.Tool;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Compiles what a request demands of its output into one grammar over bytes: a form, a call to a tool, or either.
 * A worker derives its place in the grammar from the tokens so far, so it survives a KV transfer and a failover.
 */
final class Constraint {
    private static final String NOT_STRICT = "remove it, or leave out \"strict\" to have it ignored";

    private final GrammarBuilder grammar = new GrammarBuilder();
    private final JsonGrammar json = new JsonGrammar(grammar);

    private Constraint() {}

    /**
     * @param hidesFirstSpace whether a space that starts the output is left out of the reply, as SentencePiece's is
     * @param ignoresEos whether the client wants output that never ends, which a grammar rules out
     * @return null if the output is free
     */
    static @Nullable Grammar compile(
            @Nullable OutputForm form,
            ChatRenderer.@Nullable Rendered chat,
            boolean hidesFirstSpace,
            boolean ignoresEos) {
        Thinking thinking = chat == null ? ThinkingTags.NONE : chat.thinking();
        if (chat == null || chat.format() == null) {
            return form == null ? null : new Constraint().of(form, hidesFirstSpace, thinking, null);
        }
        Conversation.Tools tools = chat.tools();
        if (tools.required()) {
            return new Constraint().ofCalls(chat, tools.callable());
        }
        if (form != null) {
            return new Constraint().of(form, hidesFirstSpace, thinking, chat);
        }
        if (ignoresEos && !tools.restricted() && tools.callable().stream().noneMatch(Tool::strict)) {
            return null;
        }
        try {
            return new Constraint().ofCalls(chat, tools.callable());
        } catch (ApiError _) {
            // Nothing was demanded of these, so a broken or a huge schema must not fail the request.
            return new Constraint()
                    .ofCalls(
                            chat,
                            tools.callable().stream()
                                    .map(tool -> tool.strict() ? tool : withAnyArguments(tool))
                                    .toList());
        }
    }

    /** @param calling the chat, if the reply may be a call instead */
    private Grammar of(
            OutputForm form, boolean hidesFirstSpace, Thinking thinking, ChatRenderer.@Nullable Rendered calling) {
        int calls = calling == null
                ? grammar.nothing()
                : calls(calling, calling.tools().callable());
        String wayOut = form.source().path().contains("response_format")
                ? NOT_STRICT
                : form instanceof OutputForm.Json
                        ? "remove it, or use 'response_format' to have it ignored"
                        : "rewrite it";
        return blaming(form.source(), wayOut, () -> {
            int text = switch (form) {
                case OutputForm.Json(Field source, boolean strict) -> {
                    var schema = new Schema(json, source.value(), strict);
                    int value = schema.compile(source.value(), "");
                    schema.requireSatisfiable(value);
                    yield value;
                }
                case OutputForm.Regex(Field source) -> Strings.matchingWhole(grammar, source.text());
                case OutputForm.Choice choice ->
                    grammar.choice(choice.texts().stream().mapToInt(grammar::text));
            };
            boolean spaced = hidesFirstSpace || form instanceof OutputForm.Json;
            int answer = spaced ? grammar.sequence(grammar.optional(grammar.text(" ")), text) : text;
            return grammar.build(thinking.before(grammar, grammar.choice(thinking.answer(grammar, answer), calls)));
        });
    }

    private Grammar ofCalls(ChatRenderer.Rendered chat, List<Tool> callable) {
        Conversation.Tools tools = chat.tools();
        CallFormat format = requireNonNull(chat.format());
        int calls = calls(chat, callable);
        return blaming(
                tools.offered(),
                NOT_STRICT,
                () -> grammar.build(
                        chat.thinking().before(grammar, tools.required() ? calls : format.orText(grammar, calls))));
    }

    private int calls(ChatRenderer.Rendered chat, List<Tool> tools) {
        return blaming(
                chat.tools().offered(),
                NOT_STRICT,
                () -> requireNonNull(chat.format())
                        .demand(grammar, json, tools, chat.tools().parallel()));
    }

    private static Tool withAnyArguments(Tool tool) {
        return new Tool(tool.name(), JsonNodeFactory.instance.objectNode().put("type", "object"), false);
    }

    private static <T> T blaming(Field field, String wayOut, Supplier<T> compiler) {
        try {
            return compiler.get();
        } catch (SchemaException e) {
            throw e.isUnsupported()
                    ? field.error(
                            "unsupported_parameter", e.getMessage() + ", which this server cannot enforce; " + wayOut)
                    : field.invalid(String.valueOf(e.getMessage()));
        }
    }
}
