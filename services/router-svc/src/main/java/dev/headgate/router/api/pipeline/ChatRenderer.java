package dev.headgate.router.api.pipeline;

import static java.util.Objects.requireNonNull;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.modelfiles.TemplateException;
import dev.headgate.modelfiles.Tokenizer;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.tools.CallFormat;
import dev.headgate.router.api.pipeline.tools.CallFormats;
import dev.headgate.router.api.pipeline.tools.ReplySplitter;
import dev.headgate.router.api.pipeline.tools.Thinking;
import dev.headgate.router.api.pipeline.tools.Tool;
import dev.headgate.router.models.ServedModel;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Turns a {@link Conversation} into the text of a prompt, by the model's chat template. */
final class ChatRenderer {
    private static final int MAX_TEMPLATE_ERROR_CHARS = 200;

    /**
     * @param text for {@link Tokenizer#encodeDefused}
     * @param format in which the model will write its calls; null if it may make none
     */
    record Rendered(
            String text,
            Thinking thinking,
            Conversation.Tools tools,
            @Nullable CallFormat format) {
        /** Does not keep the text or the body, since it lasts as long as the reply. */
        Supplier<ReplySplitter> splitters() {
            Thinking opening = thinking;
            ReplySplitter.Calls calls = format == null
                    ? null
                    : new ReplySplitter.Calls(
                            format,
                            tools.callable().stream().map(Tool::name).collect(Collectors.toSet()),
                            tools.parallel() ? Integer.MAX_VALUE : 1);
            return () -> opening.splitter(calls);
        }
    }

    private final ServedModel model;

    ChatRenderer(ServedModel model) {
        this.model = model;
    }

    Rendered render(Conversation conversation) {
        Field source = conversation.source();
        ChatTemplate template = model.chatTemplate()
                .orElseThrow(() -> source.error(
                        "no_chat_template", "cannot be used: this model has no chat template, so use /v1/completions"));
        if (conversation.messages().isEmpty()) {
            throw source.invalid("must not be empty");
        }
        Conversation.Tools tools = conversation.tools();

        Map<String, Object> variables = variables(conversation);
        Optional<CallFormat> ownFormat = CallFormats.of(template).filter(_ -> model.showsTools());
        CallFormat written = ownFormat.orElse(CallFormats.BUILT_IN);
        List<Map<String, Object>> turns = written.adapt(conversation.messages().stream()
                .map(message -> turn(message, written))
                .toList());
        if (ownFormat.isEmpty() && conversation.involvesTools()) {
            model.noteBuiltInToolPrompt();
            turns = new BuiltInTools(model).applyTo(turns, tools);
        } else if (!tools.callable().isEmpty()) {
            variables.put(
                    "tools", written.adaptTools(requireNonNull(tools.offered().data(model::asPlainText))));
        }

        try {
            boolean continues = conversation.ending() == Conversation.Ending.OPEN_MESSAGE;
            String text = continues
                    ? upToLastWords(template, turns, variables, source)
                    : fitted(template, turns, conversation.ending() == Conversation.Ending.NEW_TURN, variables);
            String begun = continues ? conversation.messages().getLast().content() : "";
            Thinking thinking = Thinking.of(template, text, begun);
            boolean mayCall = !tools.callable().isEmpty() && written.canFollow(thinking);
            if (tools.required() && !mayCall) {
                throw source.invalid("must end with a whole turn, if this model is to call a tool");
            }
            return new Rendered(text, thinking, tools, mayCall ? written.forTools(tools.callable()) : null);
        } catch (TemplateException e) {
            String reason = Field.shorten(String.valueOf(e.getMessage()), MAX_TEMPLATE_ERROR_CHARS);
            throw source.invalid("was refused by the model's chat template: " + reason);
        }
    }

    /** Only a template that refuses the turns as they are gets them changed. */
    private static String fitted(
            ChatTemplate template,
            List<Map<String, Object>> turns,
            boolean addGenerationPrompt,
            Map<String, Object> variables) {
        try {
            return template.render(turns, addGenerationPrompt, variables);
        } catch (TemplateException e) {
            List<Map<String, Object>> alternating = AlternatingTurns.of(turns);
            if (alternating.equals(turns)) {
                throw e;
            }
            return template.render(alternating, addGenerationPrompt, variables);
        }
    }

    /** Leaves out whatever the template puts after the last message's text. */
    private static String upToLastWords(
            ChatTemplate template, List<Map<String, Object>> turns, Map<String, Object> variables, Field source) {
        String mark = UUID.randomUUID().toString();
        turns.getLast().compute("content", (_, content) -> content + mark);
        String text = fitted(template, turns, /* addGenerationPrompt= */ false, variables);
        if (!text.contains(mark)) {
            throw source.invalid("cannot be continued: the model's chat template does not show its last message");
        }
        return text.substring(0, text.indexOf(mark));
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
        variables.remove("tools");
        return variables;
    }

    private Map<String, Object> turn(Conversation.Message message, CallFormat format) {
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
        Optional.ofNullable(message.toolCallId())
                .ifPresent(text -> turn.put("tool_call_id", guard.apply(format.idInHistory(text))));
        if (!message.calls().isEmpty()) {
            turn.put(
                    "tool_calls",
                    message.calls().stream().map(call -> call(call, format)).toList());
        }
        return turn;
    }

    private Map<String, Object> call(Conversation.Call call, CallFormat format) {
        Map<String, Object> function = new LinkedHashMap<>();
        function.put("name", model.asPlainText(call.name()));
        function.put("arguments", requireNonNull(call.arguments().data(model::asPlainText)));
        Map<String, Object> turn = new LinkedHashMap<>();
        turn.put("id", model.asPlainText(format.idInHistory(call.id())));
        turn.put("type", "function");
        turn.put("function", function);
        return turn;
    }
}
