package dev.headgate.router.api.pipeline;

import static java.util.Objects.requireNonNull;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.modelfiles.TemplateException;
import dev.headgate.modelfiles.Tokenizer;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.tools.CallSyntax;
import dev.headgate.router.api.pipeline.tools.ReplySplitter;
import dev.headgate.router.api.pipeline.tools.Thinking;
import dev.headgate.router.models.ServedModel;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Turns a {@link Conversation} into the text of a prompt, by the model's chat template. */
public final class ChatRenderer {
    private static final int MAX_TEMPLATE_ERROR_CHARS = 200;

    /**
     * @param text for {@link Tokenizer#encodeDefused}
     * @param syntax in which the model will write its calls; null if it may make none
     */
    record Rendered(
            String text,
            Thinking thinking,
            Conversation.Tools tools,
            @Nullable CallSyntax syntax) {
        /** Does not keep the text or the body, since it lasts as long as the reply. */
        Supplier<ReplySplitter> splitters() {
            Thinking opening = thinking;
            CallSyntax calls = syntax;
            int mostCalls = tools.parallel() ? Integer.MAX_VALUE : 1;
            return () -> new ReplySplitter(opening, calls, mostCalls);
        }
    }

    private final ServedModel model;

    ChatRenderer(ServedModel model) {
        this.model = model;
    }

    /** @throws ApiError that blames {@code field}, unless the model can call tools */
    public static ChatTemplate.ToolFormat requireTools(Field field, ServedModel model) {
        if (!model.showsTools()) {
            throw field.error(
                    "tools_not_supported", "cannot be used: this model's chat template has no place for tools");
        }
        return model.chatTemplate()
                .flatMap(ChatTemplate::toolFormat)
                .orElseThrow(
                        () -> field.error(
                                "tools_not_supported",
                                "cannot be used: this model writes its calls in none of the formats of Qwen, Llama 3 and DeepSeek-V4"));
    }

    Rendered render(Conversation conversation) {
        Field source = conversation.source();
        ChatTemplate template = model.chatTemplate()
                .orElseThrow(() -> source.error(
                        "no_chat_template", "cannot be used: this model has no chat template, so use /v1/completions"));
        Conversation.Tools tools = conversation.tools();
        CallSyntax syntax = tools.callable().isEmpty()
                ? null
                : CallSyntax.of(requireTools(tools.offered(), model), tools.callable());
        if (conversation.messages().isEmpty()) {
            throw source.invalid("must not be empty");
        }
        try {
            String text = template.render(
                    conversation.messages().stream().map(this::turn).toList(),
                    /* addGenerationPrompt= */ true,
                    variables(conversation));
            return new Rendered(text, template.thinks() ? Thinking.after(text) : Thinking.NEVER, tools, syntax);
        } catch (TemplateException e) {
            String reason = Field.shorten(String.valueOf(e.getMessage()), MAX_TEMPLATE_ERROR_CHARS);
            throw source.invalid("was refused by the model's chat template: " + reason);
        }
    }

    private Map<String, Object> variables(Conversation conversation) {
        Map<String, Object> variables = new HashMap<>();
        String effort = conversation.reasoningEffort();
        if (effort != null) {
            variables.put("reasoning_effort", model.asPlainText(effort));
            variables.put("enable_thinking", !effort.equals("none"));
        }
        Field given = conversation.templateVariables();
        if (given.isPresent()) {
            given.object()
                    .value()
                    .forEachEntry((name, _) ->
                            variables.compute(name, (_, _) -> given.get(name).data(text -> text)));
        }
        Conversation.Tools tools = conversation.tools();
        variables.compute(
                "tools",
                (_, _) -> tools.callable().isEmpty() ? null : tools.offered().data(model::asPlainText));
        return variables;
    }

    private Map<String, Object> turn(Conversation.Message message) {
        UnaryOperator<String> guard = switch (message.role()) {
            case SYSTEM -> text -> text;
            case ASSISTANT -> model::asMarkup;
            case USER, TOOL -> model::asPlainText;
        };
        var turn = new LinkedHashMap<String, Object>();
        turn.put("role", message.role().name().toLowerCase(Locale.ROOT));
        turn.put("content", guard.apply(message.content()));
        Optional.ofNullable(message.name()).ifPresent(text -> turn.put("name", guard.apply(text)));
        Optional.ofNullable(message.reasoning()).ifPresent(text -> turn.put("reasoning_content", guard.apply(text)));
        Optional.ofNullable(message.toolCallId()).ifPresent(text -> turn.put("tool_call_id", guard.apply(text)));
        if (!message.calls().isEmpty()) {
            turn.put("tool_calls", message.calls().stream().map(this::call).toList());
        }
        return turn;
    }

    private Map<String, Object> call(Conversation.Call call) {
        Map<String, Object> function = new LinkedHashMap<>();
        function.put("name", model.asPlainText(call.name()));
        function.put("arguments", requireNonNull(call.arguments().data(model::asPlainText)));
        Map<String, Object> turn = new LinkedHashMap<>();
        turn.put("id", model.asPlainText(call.id()));
        turn.put("type", "function");
        turn.put("function", function);
        return turn;
    }
}
