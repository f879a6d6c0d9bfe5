package dev.headgate.router.api.openai;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.RequestJson;
import dev.headgate.router.api.pipeline.Conversation;
import dev.headgate.router.api.pipeline.Dialect;
import dev.headgate.router.api.pipeline.InferenceRequest;
import dev.headgate.router.models.ServedModel;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** {@code /v1/chat/completions}. */
public final class ChatDialect implements Dialect {
    private static final int MAX_LIST_ENTRIES = 32_768;
    private static final Unsupported UNSUPPORTED =
            Unsupported.COMMON.unlessNull("input_ids").unless(false, "add_special_tokens echo return_logprob");
    private static final Unsupported UNSUPPORTED_IN_MESSAGES = Unsupported.NONE.unlessEmpty("audio tools");

    @Override
    public String path() {
        return "/v1/chat/completions";
    }

    @Override
    public Reading read(Field body, ServedModel model, Caller caller) {
        return new Reading(request(body, model), prepared -> new ChatWriter(body, prepared));
    }

    public static InferenceRequest request(Field body, ServedModel model) {
        Conversation conversation = conversation(body);
        var fields = new SharedFields(body, body, model);
        Sampling sampling = fields.sampling("seed", topLogprobs(body));
        return fields.request(conversation, sampling, fields.maxTokens(Long.MAX_VALUE), InferenceRequest.Echo.NONE);
    }

    public static Conversation conversation(Field body) {
        UNSUPPORTED.refuseIn(body);
        Field messages = body.get("messages");
        return new Conversation(
                messages,
                messages.list(MAX_LIST_ENTRIES).stream()
                        .map(ChatDialect::message)
                        .toList(),
                ToolFields.read(body),
                body.get("reasoning_effort").textOrNull(),
                body.get("chat_template_kwargs"),
                ending(body));
    }

    private static Conversation.Ending ending(Field body) {
        Field continues = body.get("continue_final_message");
        boolean newTurn = body.get("add_generation_prompt").flag(!continues.flag());
        if (newTurn && continues.flag()) {
            throw continues.invalid("cannot be true together with 'add_generation_prompt'");
        }
        return newTurn
                ? Conversation.Ending.NEW_TURN
                : continues.flag() ? Conversation.Ending.OPEN_MESSAGE : Conversation.Ending.CLOSED_MESSAGE;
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

    private static Conversation.Message message(Field message) {
        Conversation.Role role = role(message.object().get("role"));
        UNSUPPORTED_IN_MESSAGES.refuseIn(message);
        Field content = message.get("content");
        boolean mayBeAbsent = role == Conversation.Role.ASSISTANT || role == Conversation.Role.TOOL;
        Field reasoning = message.get("reasoning_content");
        // Newer vLLM's name for it.
        if (!reasoning.isPresent() && message.get("reasoning").value().isTextual()) {
            reasoning = message.get("reasoning");
        }
        Field given = message.get("tool_calls");
        Field older = message.get("function_call");
        Stream<Conversation.Call> calls = Stream.concat(
                given.isPresent()
                        ? given.list(MAX_LIST_ENTRIES).stream()
                                .map(call -> call(call.object().get("id").textOrNull(), call.get("function")))
                        : Stream.empty(),
                older.isPresent() && !older.object().value().isEmpty() ? Stream.of(call(null, older)) : Stream.empty());
        return new Conversation.Message(
                role,
                Stream.of(
                                mayBeAbsent && !content.isPresent() ? "" : content(content),
                                message.get("refusal").textOrNull())
                        .filter(text -> text != null && !text.isEmpty())
                        .collect(Collectors.joining("\n")),
                message.get("name").textOrNull(),
                reasoning.textOrNull(),
                calls.toList(),
                message.get("tool_call_id").textOrNull());
    }

    private static Conversation.Role role(Field role) {
        return switch (role.text().toLowerCase(Locale.ROOT)) {
            case "system", "developer" -> Conversation.Role.SYSTEM;
            case "user" -> Conversation.Role.USER;
            case "assistant" -> Conversation.Role.ASSISTANT;
            case "tool", "function" -> Conversation.Role.TOOL;
            default -> throw role.invalid("must be system, developer, user, assistant or tool");
        };
    }

    /** A call comes back as the model made it, so its name may be made up and its arguments broken. */
    private static Conversation.Call call(@Nullable String id, Field function) {
        return new Conversation.Call(
                requireNonNullElse(id, ""),
                requireNonNullElse(function.object().get("name").textOrNull(), ""),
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
