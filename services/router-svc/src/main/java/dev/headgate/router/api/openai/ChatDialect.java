package dev.headgate.router.api.openai;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.RequestJson;
import dev.headgate.router.api.pipeline.ChatRenderer;
import dev.headgate.router.api.pipeline.Conversation;
import dev.headgate.router.api.pipeline.Dialect;
import dev.headgate.router.api.pipeline.InferenceRequest;
import dev.headgate.router.api.pipeline.PreparedRequest;
import dev.headgate.router.api.pipeline.ReplyWriter;
import dev.headgate.router.models.ServedModel;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** {@code /v1/chat/completions}. */
public final class ChatDialect implements Dialect {
    private static final int MAX_LIST_ENTRIES = 32_768;
    private static final Unsupported UNSUPPORTED =
            Unsupported.COMMON.unlessNull("input_ids").unless(false, "add_special_tokens echo return_logprob");
    private static final Unsupported UNSUPPORTED_IN_MESSAGES =
            Unsupported.NONE.unlessEmpty("function_call audio tools");

    @Override
    public String path() {
        return "/v1/chat/completions";
    }

    @Override
    public InferenceRequest read(Field body, ServedModel model) {
        Conversation conversation = conversation(body, model);
        var fields = new SharedFields(body, body, model);
        Sampling sampling = fields.sampling("seed", topLogprobs(body));
        return fields.request(conversation, sampling, fields.maxTokens(Long.MAX_VALUE), InferenceRequest.Echo.NONE);
    }

    @Override
    public ReplyWriter writer(Field body, PreparedRequest request) {
        return new ChatWriter(body, request);
    }

    public static Conversation conversation(Field body, ServedModel model) {
        UNSUPPORTED.refuseIn(body);
        Field messages = body.get("messages");
        return new Conversation(
                messages,
                messages.list(MAX_LIST_ENTRIES).stream()
                        .map(message -> message(message, model))
                        .toList(),
                ToolFields.read(body),
                body.get("reasoning_effort").textOrNull(),
                body.get("chat_template_kwargs"));
    }

    private static int topLogprobs(Field body) {
        Field top = body.get("top_logprobs");
        int count = (int) top.integer(0, Sampling.MAX_TOP_LOGPROBS, 0);
        if (body.get("logprobs").flag()) {
            return count;
        }
        if (count > 0) {
            throw top.invalid("needs 'logprobs' to be true");
        }
        return Sampling.NO_LOGPROBS;
    }

    private static Conversation.Message message(Field message, ServedModel model) {
        Conversation.Role role = role(message.object().get("role"), model);
        UNSUPPORTED_IN_MESSAGES.refuseIn(message);
        Field content = message.get("content");
        boolean mayBeAbsent = role == Conversation.Role.ASSISTANT || role == Conversation.Role.TOOL;
        Field reasoning = message.get("reasoning_content");
        // Newer vLLM's name for it.
        if (!reasoning.isPresent() && message.get("reasoning").value().isTextual()) {
            reasoning = message.get("reasoning");
        }
        Field given = message.get("tool_calls");
        List<Field> calls = given.isPresent() ? given.list(MAX_LIST_ENTRIES) : List.of();
        if (!calls.isEmpty()) {
            ChatRenderer.requireTools(given, model);
        }
        return new Conversation.Message(
                role,
                Stream.of(
                                mayBeAbsent && !content.isPresent() ? "" : content(content),
                                message.get("refusal").textOrNull())
                        .filter(text -> text != null && !text.isEmpty())
                        .collect(Collectors.joining("\n")),
                message.get("name").textOrNull(),
                reasoning.textOrNull(),
                calls.stream().map(ChatDialect::call).toList(),
                message.get("tool_call_id").textOrNull());
    }

    private static Conversation.Role role(Field role, ServedModel model) {
        return switch (role.text().toLowerCase(Locale.ROOT)) {
            case "system", "developer" -> Conversation.Role.SYSTEM;
            case "user" -> Conversation.Role.USER;
            case "assistant" -> Conversation.Role.ASSISTANT;
            case "tool" -> {
                ChatRenderer.requireTools(role, model);
                yield Conversation.Role.TOOL;
            }
            case "function" -> throw role.unsupported("use the role tool");
            default -> throw role.invalid("must be system, developer, user, assistant or tool");
        };
    }

    /** A call comes back as the model made it, so its name may be made up and its arguments broken. */
    private static Conversation.Call call(Field call) {
        Field function = call.object().get("function").object();
        return new Conversation.Call(
                requireNonNullElse(call.get("id").textOrNull(), ""),
                requireNonNullElse(function.get("name").textOrNull(), ""),
                arguments(function.get("arguments")));
    }

    /** Templates take an object. What is not one is shown as the value of its only member, so the model sees its mistake. */
    private static Field arguments(Field given) {
        ObjectNode wrapper = JsonNodeFactory.instance.objectNode();
        if (given.value().isObject()) {
            return given;
        }
        String text = given.value().isTextual() ? given.text() : given.value().toString();
        if (List.of("", "null", "[]").contains(text.strip())) {
            return new Field(given.path(), wrapper);
        }
        try {
            Field parsed = RequestJson.parseEmbedded(given);
            parsed.data(string -> string); // It may have an escape for half of a character.
            return parsed;
        } catch (ApiError _) {
            return new Field(given.path(), wrapper.set("arguments", given.value()));
        }
    }

    private static String content(Field content) {
        if (content.value().isTextual()) {
            return content.text();
        }
        if (content.value().has("type")) {
            return textPart(content);
        }
        if (!content.value().isArray()) {
            throw content.wrongType("a string or a list of text parts");
        }
        return content.list(MAX_LIST_ENTRIES).stream()
                .map(part -> part.value().isTextual() ? part.text() : textPart(part))
                .collect(Collectors.joining("\n"));
    }

    private static String textPart(Field part) {
        Field type = part.get("type");
        String kind = !type.isPresent() && part.get("text").isPresent() ? "text" : type.text();
        return switch (kind) {
            case "text", "input_text", "output_text" -> part.get("text").text();
            case "refusal", "thinking", "reasoning" ->
                part.get(kind).isPresent()
                        ? content(part.get(kind))
                        : part.get("text").text();
            default -> throw type.unsupported("send only parts that hold text");
        };
    }
}
