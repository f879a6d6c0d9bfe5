package dev.headgate.router.api.responses;

import static dev.headgate.router.api.translation.ChatBody.MAX_LIST_ENTRIES;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.node.ArrayNode;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.openai.Unsupported;
import dev.headgate.router.api.translation.ChatBody;
import java.util.List;
import java.util.Set;

/** Turns a request of the Responses API into a chat completion's. */
final class ResponsesRequest {
    private static final Set<String> OWN_FIELDS = Set.of("""
            input instructions tools tool_choice text reasoning max_output_tokens previous_response_id store include \
            metadata truncation max_tool_calls context_management service_tier safety_identifier prompt_cache_key \
            prompt_cache_retention prompt_cache_options background conversation prompt moderation""".split(" "));

    private static final Unsupported UNSUPPORTED =
            Unsupported.NONE.unless(false, "background").unlessEmpty("conversation prompt moderation messages");

    private final ChatBody chat;

    private ResponsesRequest(ChatBody chat) {
        this.chat = chat;
    }

    /** These would name what an engine stores, which keeps no tenants apart. */
    static void refuseStoredState(Field body) {
        Unsupported.NONE.unlessEmpty("conversation prompt").refuseIn(body);
    }

    static Field toChat(Field body, List<Field> items, boolean ownWorkers) {
        UNSUPPORTED.refuseIn(body);
        for (Field included : listIn(body.get("include"))) {
            if (included.text().equals("message.output_text.logprobs")) {
                throw included.unsupported("logprobs come only with chat completions");
            }
        }
        var chat = new ChatBody(body, OWN_FIELDS, !ownWorkers);
        var request = new ResponsesRequest(chat);
        String instructions = body.get("instructions").textOrNull();
        if (instructions != null && !instructions.isEmpty()) {
            chat.message("system").addText(instructions);
        }
        items.forEach(request::readItem);
        listIn(body.get("tools")).forEach(tool -> chat.addTool(function(tool), tool.get("parameters")));
        request.readToolChoice(body.get("tool_choice"));
        request.readFormat(body.get("text").get("format"));
        chat.set("max_tokens", body.get("max_output_tokens"));
        chat.set("reasoning_effort", body.get("reasoning").get("effort"));
        return chat.build();
    }

    private void readItem(Field item) {
        Field type = item.get("type");
        switch (type.isPresent() ? type.text() : "message") {
            case "message" -> readContent(item.get("content"), chat.message(role(item.get("role"))));
            case "function_call" ->
                chat.message("assistant")
                        .addCall(
                                item.get("call_id").text(),
                                item.get("name").text(),
                                item.get("arguments").text());
            case "function_call_output" ->
                readContent(item.get("output"), chat.result(item.get("call_id").text()));
            case "reasoning" -> {
                List<Field> content = listIn(item.get("content"));
                (content.isEmpty() ? listIn(item.get("summary")) : content)
                        .forEach(part -> chat.message("assistant")
                                .addReasoning(part.get("text").text()));
            }
            default -> throw type.unsupported("it takes no items of type \"" + Field.shorten(type.text()) + "\"");
        }
    }

    private static String role(Field role) {
        return switch (role.text()) {
            case "system", "developer" -> "system";
            case "user", "assistant" -> role.text();
            default -> throw role.invalid("must be system, developer, user or assistant");
        };
    }

    private static void readContent(Field content, ChatBody.Message message) {
        if (content.value().isTextual()) {
            message.addText(content.text());
            return;
        }
        if (!content.value().isArray()) {
            throw content.wrongType("a string or a list of parts");
        }
        for (Field part : content.list(MAX_LIST_ENTRIES)) {
            Field type = part.object().get("type");
            switch (type.text()) {
                case "input_text", "output_text", "text" ->
                    message.addText(part.get("text").text());
                case "refusal" -> message.addText(part.get("refusal").text());
                case "input_image" -> message.addImage(part.get("image_url").text(), type);
                default -> throw type.unsupported("it takes no parts of type \"" + Field.shorten(type.text()) + "\"");
            }
        }
    }

    private void readToolChoice(Field choice) {
        if (!choice.value().isObject()) {
            chat.set("tool_choice", choice);
        } else if (choice.get("type").text().equals("allowed_tools")) {
            ArrayNode allowed = chat.json()
                    .putObject("tool_choice")
                    .put("type", "allowed_tools")
                    .putObject("allowed_tools")
                    .put("mode", choice.get("mode").text())
                    .putArray("tools");
            listIn(choice.get("tools"))
                    .forEach(tool -> allowed.add(chat.namedTool(function(tool).get("name"))));
        } else {
            chat.json().set("tool_choice", chat.namedTool(function(choice).get("name")));
        }
    }

    private static Field function(Field tool) {
        Field type = tool.object().get("type");
        if (!type.text().equals("function")) {
            throw type.unsupported(
                    "it has no \"" + Field.shorten(type.text()) + "\" tool, so send only tools of type \"function\"");
        }
        return tool;
    }

    private void readFormat(Field format) {
        switch (format.isPresent() ? format.get("type").text() : "text") {
            case "text" -> {}
            case "json_object" -> chat.set("response_format", format);
            case "json_schema" ->
                chat.demandSchema(
                        requireNonNullElse(format.get("name").textOrNull(), "output"),
                        format.get("schema"),
                        format.get("strict").flag());
            default -> throw format.get("type").invalid("must be text, json_object or json_schema");
        }
    }

    private static List<Field> listIn(Field field) {
        return field.isPresent() ? field.list(MAX_LIST_ENTRIES) : List.of();
    }
}
