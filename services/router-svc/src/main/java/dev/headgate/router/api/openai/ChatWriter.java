package dev.headgate.router.api.openai;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.Output;
import dev.headgate.router.api.pipeline.PreparedRequest;
import dev.headgate.router.api.pipeline.tools.ReplySplitter;
import dev.headgate.router.api.pipeline.tools.ToolCall;
import java.io.IOException;

/** The replies of {@code /v1/chat/completions}. */
final class ChatWriter extends CompletionWriter {
    ChatWriter(Field body, PreparedRequest request) {
        super(body, request, "chatcmpl-");
    }

    @Override
    String objectName(Part part) {
        return part == Part.WHOLE ? "chat.completion" : "chat.completion.chunk";
    }

    @Override
    void writeText(JsonGenerator json, Output output, Part part) throws IOException {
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

    @Override
    void writeLogprobs(JsonGenerator json, Output output) throws IOException {
        logprobs.writeForChat(json, output.tokens());
    }

    /** As in vLLM, the prompt's ids are beside a chat's choices, but inside a completion's. */
    @Override
    void writeAfterChoices(JsonGenerator json, Part part) throws IOException {
        writePromptIds(json, 0, part);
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
}
