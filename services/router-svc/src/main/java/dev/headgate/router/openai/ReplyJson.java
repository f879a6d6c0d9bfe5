package dev.headgate.router.openai;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.headgate.router.openai.CompletionRequest.Delivery;
import dev.headgate.router.openai.Output.PlacedToken;
import dev.headgate.router.openai.Output.Usage;
import dev.headgate.router.tools.ReplySplitter;
import dev.headgate.router.tools.ToolCall;
import io.vertx.core.buffer.Buffer;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;

/** OpenAI's reply objects for one request. Immutable. */
final class ReplyJson implements ReplyFormat {
    private enum Part {
        WHOLE,
        FIRST_CHUNK,
        LATER_CHUNK
    }

    private final CompletionRequest request;
    private final boolean isChat;
    private final String id;
    private final String modelName;
    private final long createdSeconds = Instant.now().getEpochSecond();
    private final LogprobsJson logprobs;

    ReplyJson(CompletionRequest request, ServedModel model) {
        this.request = request;
        this.isChat = request.endpoint() == Endpoint.CHAT;
        this.id = request.endpoint().idPrefix + request.id();
        this.modelName = model.name();
        this.logprobs = new LogprobsJson(model.tokenizer(), request.spellTokensAsIds());
    }

    @Override
    public Buffer whole(List<Output> choices, Usage usage) {
        return Json.object(json -> {
            writeHead(json, request.endpoint().wholeObject);
            writeChoices(json, choices, Part.WHOLE);
            writeUsage(json, usage);
        });
    }

    @Override
    public Buffer chunk(Output output, boolean isFirst, Usage usage) {
        return Json.event(json -> {
            writeHead(json, request.endpoint().chunkObject);
            writeChoices(json, List.of(output), isFirst ? Part.FIRST_CHUNK : Part.LATER_CHUNK);
            if (request.delivery() == Delivery.STREAM_WITH_RUNNING_USAGE) {
                writeUsage(json, usage);
            } else if (request.delivery() == Delivery.STREAM_THEN_USAGE) {
                json.writeNullField("usage");
            }
        });
    }

    @Override
    public Buffer afterChunks(Usage usage) {
        if (request.delivery() == Delivery.STREAM) {
            return Buffer.buffer();
        }
        return Json.event(json -> {
            writeHead(json, request.endpoint().chunkObject);
            writeChoices(json, List.of(), Part.LATER_CHUNK);
            writeUsage(json, usage);
        });
    }

    private void writeHead(JsonGenerator json, String object) throws IOException {
        json.writeStringField("id", id);
        json.writeStringField("object", object);
        json.writeNumberField("created", createdSeconds);
        json.writeStringField("model", modelName);
    }

    private void writeChoices(JsonGenerator json, List<Output> choices, Part part) throws IOException {
        json.writeArrayFieldStart("choices");
        for (Output choice : choices) {
            writeChoice(json, choice, part);
        }
        json.writeEndArray();
        // As in vLLM, the prompt's ids are beside a chat's choices, but inside a completion's.
        if (isChat) {
            writePromptIds(json, 0, part);
        }
    }

    private void writeChoice(JsonGenerator json, Output output, Part part) throws IOException {
        json.writeStartObject();
        json.writeNumberField("index", output.choice());
        if (isChat) {
            writeMessage(json, output, part);
        } else {
            json.writeStringField("text", output.parts().content());
            writePromptIds(json, output.choice(), part);
        }
        writeLogprobs(json, output);
        Output.Finish finish = output.finish();
        json.writeStringField("finish_reason", finish == null ? null : finish.code());
        if (request.returnTokenIds()) {
            json.writeArrayFieldStart("token_ids");
            for (PlacedToken placed : output.tokens()) {
                json.writeNumber(placed.token().id());
            }
            json.writeEndArray();
        }
        json.writeEndObject();
    }

    private void writeMessage(JsonGenerator json, Output output, Part part) throws IOException {
        ReplySplitter.Parts parts = output.parts();
        json.writeObjectFieldStart(part == Part.WHOLE ? "message" : "delta");
        if (part != Part.LATER_CHUNK) {
            json.writeStringField("role", "assistant");
            json.writeNullField("refusal");
        }
        json.writeStringField(
                "content", parts.content().isEmpty() && !parts.calls().isEmpty() ? null : parts.content());
        if (!parts.reasoning().isEmpty()) {
            json.writeStringField("reasoning_content", parts.reasoning());
        }
        if (!parts.calls().isEmpty()) {
            writeCalls(json, output, part);
        }
        json.writeEndObject();
    }

    private void writeCalls(JsonGenerator json, Output output, Part part) throws IOException {
        json.writeArrayFieldStart("tool_calls");
        int index = output.callsBefore();
        for (ToolCall call : output.parts().calls()) {
            json.writeStartObject();
            if (part != Part.WHOLE) {
                json.writeNumberField("index", index);
            }
            json.writeStringField("id", "call_%.24s_%d_%d".formatted(request.id(), output.choice(), index++));
            json.writeStringField("type", "function");
            json.writeObjectFieldStart("function");
            json.writeStringField("name", call.name());
            json.writeStringField("arguments", call.arguments());
            json.writeEndObject();
            json.writeEndObject();
        }
        json.writeEndArray();
    }

    private void writeLogprobs(JsonGenerator json, Output output) throws IOException {
        json.writeFieldName("logprobs");
        if (!request.wantsLogprobs()
                || (output.tokens().isEmpty() && output.echoed().isEmpty())) {
            json.writeNull();
        } else if (isChat) {
            logprobs.writeForChat(json, output.tokens());
        } else {
            logprobs.writeForCompletions(
                    json,
                    Stream.concat(output.echoed().stream(), output.tokens().stream())
                            .toList());
        }
    }

    private void writePromptIds(JsonGenerator json, int choice, Part part) throws IOException {
        if (request.returnTokenIds() && part != Part.LATER_CHUNK) {
            int[] ids = request.promptOf(choice).promptIds();
            json.writeFieldName("prompt_token_ids");
            json.writeArray(ids, 0, ids.length);
        }
    }

    private static void writeUsage(JsonGenerator json, Usage usage) throws IOException {
        json.writeObjectFieldStart("usage");
        json.writeNumberField("prompt_tokens", usage.promptTokens());
        json.writeNumberField("completion_tokens", usage.completionTokens());
        json.writeNumberField("total_tokens", usage.promptTokens() + usage.completionTokens());
        json.writeObjectFieldStart("prompt_tokens_details");
        json.writeNumberField("cached_tokens", usage.cachedPromptTokens());
        json.writeEndObject();
        json.writeEndObject();
    }
}
