package dev.headgate.router.api.anthropic;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.router.api.pipeline.Output;
import dev.headgate.router.api.pipeline.tools.Parts;
import dev.headgate.router.api.translation.BlockWriter;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.Usage;
import java.nio.charset.StandardCharsets;

/** The replies of {@code /v1/messages}. */
final class MessageWriter extends BlockWriter {
    private final String requestId;
    private final ObjectNode message;
    private final ArrayNode content;

    MessageWriter(String requestId, String model, boolean thinks) {
        super(thinks);
        this.requestId = requestId;
        this.message = typed("message")
                .put("id", "msg_" + requestId)
                .put("role", "assistant")
                .put("model", model);
        this.content = message.putArray("content");
        message.putNull("stop_reason").putNull("stop_sequence");
    }

    @Override
    protected void onStart(Usage usage) {
        message.set("usage", usage(usage).put("output_tokens", 0));
        send(typed("message_start").set("message", message));
    }

    @Override
    protected void onOpen(Block block) {
        send(about(block, "content_block_start").set("content_block", contentBlock(block)));
    }

    @Override
    protected void onText(Block block, String more) {
        sendDelta(
                block,
                switch (block.kind()) {
                    case REASONING -> typed("thinking_delta").put("thinking", more);
                    case CONTENT -> typed("text_delta").put("text", more);
                    case CALL, ARGUMENTS -> typed("input_json_delta").put("partial_json", more);
                });
    }

    @Override
    protected void onClose(Block block, boolean complete) {
        ObjectNode whole = contentBlock(block);
        if (block.kind() == Parts.Kind.REASONING) {
            // Nothing checks it, but clients send back only thinking that has one.
            whole.put("signature", requestId);
            sendDelta(block, typed("signature_delta").put("signature", requestId));
        }
        content.add(whole);
        send(about(block, "content_block_stop"));
    }

    @Override
    protected ObjectNode onEnd(Output.End end, Usage usage) {
        String stopString = end.finish() == Output.Finish.STOP ? end.stopString() : null;
        String reason = switch (end.finish()) {
            case STOP -> stopString == null ? "end_turn" : "stop_sequence";
            case TOOL_CALLS -> "tool_use";
            case LENGTH, ABORT -> "max_tokens";
        };
        ObjectNode event = typed("message_delta");
        message.setAll(event.putObject("delta").put("stop_reason", reason).put("stop_sequence", stopString));
        send(event.set("usage", usage(usage)));
        send(typed("message_stop"));
        return message.set("usage", usage(usage));
    }

    private ObjectNode contentBlock(Block block) {
        String text = block.text().toString();
        return switch (block.kind()) {
            case REASONING -> typed("thinking").put("thinking", text).put("signature", "");
            case CONTENT -> typed("text").put("text", text);
            case CALL, ARGUMENTS ->
                typed("tool_use")
                        .put(
                                "id",
                                requireNonNullElse(
                                        block.start().id(), "toolu_%.24s_%d".formatted(requestId, block.index())))
                        .put("name", block.start().text())
                        .set("input", input(text));
        };
    }

    /** A call that was cut off has no arguments. */
    private static JsonNode input(String arguments) {
        return Trees.parse(arguments.getBytes(StandardCharsets.UTF_8)) instanceof ObjectNode object
                ? object
                : Trees.object();
    }

    /** Its three counts of the prompt add up to the whole. Caching costs nothing, so none count as written. */
    private static ObjectNode usage(Usage usage) {
        return Trees.object()
                .put("input_tokens", usage.promptTokens() - usage.cachedPromptTokens())
                .put("cache_creation_input_tokens", 0)
                .put("cache_read_input_tokens", usage.cachedPromptTokens())
                .put("output_tokens", usage.completionTokens());
    }

    private void sendDelta(Block block, ObjectNode delta) {
        send(about(block, "content_block_delta").set("delta", delta));
    }

    private static ObjectNode about(Block block, String type) {
        return typed(type).put("index", block.index());
    }
}
