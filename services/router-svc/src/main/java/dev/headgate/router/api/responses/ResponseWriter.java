package dev.headgate.router.api.responses;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.http.Json;
import dev.headgate.router.api.pipeline.Output;
import dev.headgate.router.api.pipeline.tools.Parts;
import dev.headgate.router.api.translation.BlockWriter;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.Usage;
import io.vertx.core.buffer.Buffer;
import java.time.Instant;
import java.util.Optional;
import java.util.function.Consumer;

/** The replies of {@code /v1/responses}. */
final class ResponseWriter extends BlockWriter {
    static final String ID_PREFIX = "resp_";

    private final String requestId;
    private final ObjectNode response;
    private final ArrayNode output;
    private final Consumer<JsonNode> keeper;
    private int sequenceNumber;

    /**
     * @param settings the fields of the request that a response repeats
     * @param keeper gets the finished response before the client does
     */
    ResponseWriter(String requestId, String model, ObjectNode settings, Consumer<JsonNode> keeper) {
        super(true);
        this.requestId = requestId;
        this.keeper = keeper;
        this.response = Trees.object()
                .put("id", ID_PREFIX + requestId)
                .put("object", "response")
                .put("created_at", Instant.now().getEpochSecond())
                .put("status", "in_progress")
                .put("model", model);
        this.output = response.putArray("output");
        response.putNull("usage").putNull("error").putNull("incomplete_details").setAll(settings);
    }

    @Override
    protected void onStart(Usage usage) {
        sendResponse("response.created");
        sendResponse("response.in_progress");
    }

    @Override
    protected void onOpen(Block block) {
        send(about(block, "response.output_item.added").set("item", item(block, "in_progress")));
        if (block.kind() != Parts.Kind.CALL) {
            send(inside(block, "response.content_part.added").set("part", part(block)));
        }
    }

    @Override
    protected void onText(Block block, String more) {
        send(aboutText(block, "delta").put("delta", more));
    }

    @Override
    protected void onClose(Block block, boolean complete) {
        ObjectNode item = item(block, complete ? "completed" : "incomplete");
        String text = block.text().toString();
        if (block.kind() == Parts.Kind.CALL) {
            send(aboutText(block, "done").put("name", block.start().text()).put("arguments", text));
        } else {
            send(aboutText(block, "done").put("text", text));
            send(inside(block, "response.content_part.done").set("part", part(block)));
            item.withArrayProperty("content").add(part(block));
        }
        output.add(item);
        send(about(block, "response.output_item.done").set("item", item));
    }

    @Override
    protected ObjectNode onEnd(Output.End end, Usage usage) {
        String status = switch (end.finish()) {
            case STOP, TOOL_CALLS -> "completed";
            case LENGTH, ABORT -> "incomplete";
        };
        response.put("status", status);
        if (end.finish() == Output.Finish.LENGTH) {
            response.putObject("incomplete_details").put("reason", "max_output_tokens");
        }
        ObjectNode counts = response.putObject("usage")
                .put("input_tokens", usage.promptTokens())
                .put("output_tokens", usage.completionTokens())
                .put("total_tokens", usage.promptTokens() + usage.completionTokens());
        counts.putObject("input_tokens_details")
                .put("cached_tokens", usage.cachedPromptTokens())
                .put("cache_write_tokens", 0);
        counts.putObject("output_tokens_details").put("reasoning_tokens", end.reasoningTokens());
        keeper.accept(response);
        sendResponse("response." + status);
        return response;
    }

    /** OpenAI's own clients raise an exception at the first event, and others look for the second. */
    @Override
    public Optional<Buffer> failure(ApiError error) {
        var body = (ObjectNode)
                Trees.parse(Json.object(ErrorFormat.RESPONSES.body(error)).getBytes());
        send(event("error").setAll(body));
        response.put("status", "failed")
                .putObject("error")
                .put("code", error.status() >= 500 ? "server_error" : "invalid_prompt")
                .put("message", error.getMessage());
        sendResponse("response.failed");
        return Optional.of(takeEvents());
    }

    private ObjectNode item(Block block, String status) {
        ObjectNode item = switch (block.kind()) {
            case REASONING -> typed("reasoning").set("summary", output.arrayNode());
            case CONTENT -> typed("message").put("role", "assistant");
            case CALL, ARGUMENTS ->
                typed("function_call")
                        .put(
                                "call_id",
                                requireNonNullElse(
                                        block.start().id(), "call_%.24s_%d".formatted(requestId, block.index())))
                        .put("name", block.start().text())
                        .put("arguments", block.text().toString());
        };
        if (block.kind() != Parts.Kind.CALL) {
            item.putArray("content");
        }
        return item.put("id", idOf(block)).put("status", status);
    }

    private static ObjectNode part(Block block) {
        ObjectNode part = typed(textType(block)).put("text", block.text().toString());
        if (block.kind() == Parts.Kind.CONTENT) {
            part.putArray("annotations");
            part.putArray("logprobs");
        }
        return part;
    }

    private String idOf(Block block) {
        String prefix = switch (block.kind()) {
            case REASONING -> "rs_";
            case CONTENT -> "msg_";
            case CALL, ARGUMENTS -> "fc_";
        };
        return prefix + requestId + "_" + block.index();
    }

    private static String textType(Block block) {
        return switch (block.kind()) {
            case REASONING -> "reasoning_text";
            case CONTENT -> "output_text";
            case CALL, ARGUMENTS -> "function_call_arguments";
        };
    }

    private ObjectNode aboutText(Block block, String step) {
        ObjectNode event = inside(block, "response." + textType(block) + "." + step);
        return block.kind() == Parts.Kind.CONTENT ? event.set("logprobs", event.arrayNode()) : event;
    }

    private ObjectNode inside(Block block, String type) {
        ObjectNode event = about(block, type).put("item_id", idOf(block));
        return block.kind() == Parts.Kind.CALL ? event : event.put("content_index", 0);
    }

    private ObjectNode about(Block block, String type) {
        return event(type).put("output_index", block.index());
    }

    private void sendResponse(String type) {
        send(event(type).set("response", response));
    }

    private ObjectNode event(String type) {
        return typed(type).put("sequence_number", sequenceNumber++);
    }
}
