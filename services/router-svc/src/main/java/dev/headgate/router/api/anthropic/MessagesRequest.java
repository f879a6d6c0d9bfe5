package dev.headgate.router.api.anthropic;

import static dev.headgate.router.api.translation.ChatBody.MAX_LIST_ENTRIES;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.node.TextNode;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.openai.Unsupported;
import dev.headgate.router.api.translation.ChatBody;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Turns a request of the Messages API into a chat completion's. */
final class MessagesRequest {
    private static final Set<String> OWN_FIELDS = Set.of("""
            messages system tools tool_choice stop_sequences thinking output_config output_format metadata cache_control \
            context_management diagnostics inference_geo service_tier speed user_profile_id workspace_id container \
            mcp_servers compaction thread resumption fallbacks fallback_credit_token billing_policy \
            server_timeout_minutes""".split(" "));

    private static final Unsupported UNSUPPORTED =
            Unsupported.NONE.unlessEmpty("container mcp_servers").unlessNull("compaction");

    /** Claude Code puts a block that differs in every request first, which would defeat the prefix cache. */
    private static final String BILLING_BLOCK = "x-anthropic-billing-header:";

    private final ChatBody chat;

    private MessagesRequest(ChatBody chat) {
        this.chat = chat;
    }

    static Field toChat(Field body, boolean ownWorkers) {
        UNSUPPORTED.refuseIn(body);
        requireWholeHistory(body);
        var chat = new ChatBody(body, OWN_FIELDS, !ownWorkers);
        var request = new MessagesRequest(chat);
        request.readSystem(body.get("system"));
        body.get("messages").list(MAX_LIST_ENTRIES).forEach(request::readMessage);
        if (chat.endsInAssistantsText()) {
            chat.json().put("continue_final_message", true).put("add_generation_prompt", false);
        }
        request.readTools(body.get("tools"), body.get("tool_choice"));
        chat.set("stop", body.get("stop_sequences"));
        request.readFormat(body.get("output_format"));
        request.readFormat(body.get("output_config").get("format"));
        // Some engines refuse a field that they do not know, so they get this one only on request.
        if (ownWorkers || body.get("thinking").isPresent()) {
            boolean given =
                    body.get("chat_template_kwargs").get("enable_thinking").flag(thinks(body));
            chat.json().withObjectProperty("chat_template_kwargs").put("enable_thinking", given);
        }
        return chat.build();
    }

    /** One that continues a thread has only its newest turn. At this error, Anthropic's SDKs send all of them. */
    static void requireWholeHistory(Field body) {
        Field thread = body.get("thread");
        if (thread.isPresent() && !thread.get("type").text().equals("create")) {
            throw ApiError.of(404, "thread_not_found", "This server keeps no threads; send the whole conversation.");
        }
    }

    static boolean thinks(Field body) {
        Field thinking = body.get("thinking");
        return thinking.isPresent()
                && switch (thinking.get("type").text()) {
                    case "disabled" -> false;
                    case "enabled", "adaptive", "between_tools" -> true;
                    default -> throw thinking.get("type").invalid("must be enabled, adaptive or disabled");
                };
    }

    private void readSystem(Field system) {
        for (Field block : blocks(system)) {
            String text =
                    block.value().isTextual() ? block.text() : block.get("text").text();
            if (!text.startsWith(BILLING_BLOCK)) {
                chat.message("system").addText(text);
            }
        }
    }

    private void readMessage(Field message) {
        Field role = message.object().get("role");
        if (!List.of("user", "assistant", "system").contains(role.text())) {
            throw role.invalid("must be user, assistant or system");
        }
        Field content = message.get("content");
        if (!content.isPresent()) {
            throw content.wrongType("a string or a list of blocks");
        }
        if (role.text().equals("user")
                && content.value().isArray()
                && content.value().isEmpty()) {
            throw content.invalid("must not be empty");
        }
        for (Field block : blocks(content)) {
            switch (typeOf(block)) {
                case "thinking" ->
                    chat.message("assistant").addReasoning(block.get("thinking").text());
                case "redacted_thinking" -> {}
                case "tool_use" ->
                    chat.message("assistant")
                            .addCall(
                                    block.get("id").text(),
                                    block.get("name").text(),
                                    block.get("input").object().value().toString());
                case "tool_result" -> {
                    ChatBody.Message result =
                            chat.result(block.get("tool_use_id").text());
                    result.addText(block.get("is_error").flag() ? "The tool failed." : "");
                    blocks(block.get("content")).forEach(inner -> readContent(inner, result));
                }
                default -> readContent(block, chat.message(role.text()));
            }
        }
    }

    private static void readContent(Field block, ChatBody.Message message) {
        String type = typeOf(block);
        switch (type) {
            case "text" ->
                message.addText(
                        block.value().isTextual()
                                ? block.text()
                                : block.get("text").text());
            case "image" -> message.addImage(urlOf(block.get("source")), block.get("type"));
            case "document" -> {
                Field source = block.get("source");
                Stream.of("title", "context")
                        .forEach(key -> message.addText(
                                requireNonNullElse(block.get(key).textOrNull(), "")));
                switch (source.get("type").text()) {
                    case "text" -> message.addText(source.get("data").text());
                    case "content" -> blocks(source.get("content")).forEach(inner -> readContent(inner, message));
                    default -> throw source.get("type").unsupported("send a document as text");
                }
            }
            case "search_result" -> {
                message.addText(
                        block.get("title").text() + " (" + block.get("source").text() + ")");
                blocks(block.get("content")).forEach(inner -> readContent(inner, message));
            }
            default ->
                throw block.get("type").unsupported("it takes no blocks of type \"" + Field.shorten(type) + "\"");
        }
    }

    private static String urlOf(Field source) {
        return switch (source.get("type").text()) {
            case "url" -> source.get("url").text();
            case "base64" ->
                "data:" + source.get("media_type").text() + ";base64,"
                        + source.get("data").text();
            default -> throw source.get("type").unsupported("send an image as base64, or its url");
        };
    }

    /** A string stands for one block of text. */
    private static List<Field> blocks(Field content) {
        if (content.isPresent()
                && !content.value().isTextual()
                && !content.value().isArray()) {
            throw content.wrongType("a string or a list of blocks");
        }
        return content.value().isArray()
                ? content.list(MAX_LIST_ENTRIES)
                : content.isPresent() ? List.of(content) : List.of();
    }

    private static String typeOf(Field block) {
        return block.value().isTextual() ? "text" : block.object().get("type").text();
    }

    private void readTools(Field tools, Field choice) {
        for (Field tool : tools.isPresent() ? tools.list(MAX_LIST_ENTRIES) : List.<Field>of()) {
            Field type = tool.object().get("type");
            if (type.isPresent() && !type.text().equals("custom")) {
                throw type.unsupported("it has no built-in tool \"" + Field.shorten(type.text())
                        + "\", so send only tools with an input_schema");
            }
            chat.addTool(tool, tool.get("input_schema"));
        }
        if (choice.isPresent()) {
            Field type = choice.get("type");
            chat.json()
                    .set(
                            "tool_choice",
                            switch (type.text()) {
                                case "auto", "none" -> type.value();
                                case "any" -> TextNode.valueOf("required");
                                case "tool" -> chat.namedTool(choice.get("name"));
                                default -> throw type.invalid("must be auto, any, tool or none");
                            });
            if (choice.get("disable_parallel_tool_use").flag()) {
                chat.json().put("parallel_tool_calls", false);
            }
        }
    }

    private void readFormat(Field format) {
        if (format.isPresent()) {
            if (!format.get("type").text().equals("json_schema")) {
                throw format.get("type").invalid("must be json_schema");
            }
            chat.demandSchema("output", format.get("schema"), true);
        }
    }
}
