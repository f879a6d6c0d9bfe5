package dev.headgate.router.openai;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.modelfiles.TemplateException;
import dev.headgate.router.tools.Thinking;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/** Turns {@code messages} and {@code tools} into the text of a prompt, by the model's chat template. */
final class ChatReader {
    private static final int MAX_LIST_ENTRIES = 32_768;
    private static final int MAX_TEMPLATE_ERROR_CHARS = 200;

    /** @param text for {@link Tokenizer#encodeDefused} */
    record Chat(String text, Thinking thinking, ToolChoice tools) {}

    private final Field request;
    private final ServedModel model;

    ChatReader(Field request, ServedModel model) {
        this.request = request;
        this.model = model;
    }

    Chat read() {
        Field given = request.get("messages");
        ChatTemplate template = model.chatTemplate()
                .orElseThrow(() -> given.error(
                        "no_chat_template", "cannot be used: this model has no chat template, so use /v1/completions"));
        ToolChoice tools = ToolChoice.read(request, model);
        List<Map<String, Object>> messages =
                given.list(MAX_LIST_ENTRIES).stream().map(this::message).toList();
        if (messages.isEmpty()) {
            throw given.invalid("must not be empty");
        }
        try {
            String text = template.render(messages, /* addGenerationPrompt= */ true, variables(tools));
            return new Chat(text, template.thinks() ? Thinking.after(text) : Thinking.NEVER, tools);
        } catch (TemplateException e) {
            String reason = Field.shorten(String.valueOf(e.getMessage()), MAX_TEMPLATE_ERROR_CHARS);
            throw given.invalid("was refused by the model's chat template: " + reason);
        }
    }

    private Map<String, Object> variables(ToolChoice tools) {
        Map<String, Object> variables = new HashMap<>();
        Field effort = request.get("reasoning_effort");
        if (effort.isPresent()) {
            variables.put("reasoning_effort", model.asPlainText(effort.text()));
            variables.put("enable_thinking", !effort.text().equals("none"));
        }
        Field given = request.get("chat_template_kwargs");
        if (given.isPresent()) {
            given.object()
                    .value()
                    .forEachEntry((name, _) ->
                            variables.compute(name, (_, _) -> given.get(name).data(text -> text)));
        }
        variables.compute(
                "tools",
                (_, _) -> tools.syntax() == null ? null : tools.offered().data(model::asPlainText));
        return variables;
    }

    private Map<String, Object> message(Field message) {
        String role = role(message.object().get("role"));
        Unsupported.refuseInMessage(message);
        UnaryOperator<String> guard = switch (role) {
            case "system" -> text -> text;
            case "assistant" -> model::asMarkup;
            default -> model::asPlainText;
        };
        Field content = message.get("content");
        var turn = new LinkedHashMap<String, Object>();
        turn.put("role", role);
        turn.put(
                "content",
                List.of("assistant", "tool").contains(role) && !content.isPresent()
                        ? ""
                        : guard.apply(content(content)));
        // Newer vLLM's name for it.
        if (message.get("reasoning").value().isTextual()) {
            turn.put("reasoning_content", guard.apply(message.get("reasoning").text()));
        }
        for (String key : List.of("name", "reasoning_content", "tool_call_id")) {
            Field optional = message.get(key);
            if (optional.isPresent()) {
                turn.put(key, guard.apply(optional.text()));
            }
        }
        Field calls = message.get("tool_calls");
        if (calls.isPresent() && !calls.list(MAX_LIST_ENTRIES).isEmpty()) {
            ToolChoice.format(calls, model);
            turn.put(
                    "tool_calls",
                    calls.list(MAX_LIST_ENTRIES).stream().map(this::call).toList());
        }
        return turn;
    }

    private String role(Field role) {
        String name = role.text();
        return switch (name) {
            case "system", "user", "assistant" -> name;
            case "developer" -> "system";
            case "tool" -> {
                ToolChoice.format(role, model);
                yield name;
            }
            case "function" -> throw role.unsupported("use the role tool");
            default -> throw role.invalid("must be system, developer, user, assistant or tool");
        };
    }

    /** Templates want the arguments as data, and clients send them as the text that they were given. */
    private Map<String, Object> call(Field call) {
        Field function = call.object().get("function").object();
        Field arguments = function.get("arguments");
        if (!arguments.value().isObject()) {
            boolean none = !arguments.isPresent()
                    || List.of("", "null", "[]").contains(arguments.text().strip());
            arguments = none ? Field.root(JsonNodeFactory.instance.objectNode()) : RequestJson.parseEmbedded(arguments);
        }
        Field id = call.get("id");
        Map<String, Object> named = new LinkedHashMap<>();
        // Any name, since the model may have made one up.
        named.put("name", model.asPlainText(function.get("name").text()));
        named.put("arguments", requireNonNull(arguments.data(model::asPlainText)));
        Map<String, Object> turn = new LinkedHashMap<>();
        turn.put("id", id.isPresent() ? model.asPlainText(id.text()) : "");
        turn.put("type", "function");
        turn.put("function", named);
        return turn;
    }

    private static String content(Field content) {
        if (content.value().isTextual()) {
            return content.text();
        }
        if (!content.value().isArray()) {
            throw content.wrongType("a string or a list of text parts");
        }
        return content.list(MAX_LIST_ENTRIES).stream().map(ChatReader::textPart).collect(Collectors.joining("\n"));
    }

    private static String textPart(Field part) {
        Field type = part.get("type");
        if (!type.text().equals("text")) {
            throw type.unsupported("send only parts of type \"text\"");
        }
        return part.get("text").text();
    }
}
