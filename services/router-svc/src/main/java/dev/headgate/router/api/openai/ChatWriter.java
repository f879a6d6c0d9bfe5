package dev.headgate.router.api.openai;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.Output;
import dev.headgate.router.api.pipeline.PreparedRequest;
import dev.headgate.router.api.pipeline.tools.Parts;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The replies of {@code /v1/chat/completions}. */
final class ChatWriter extends CompletionWriter {
    /** @param name null if the call began in an earlier chunk */
    private record CallDelta(int index, @Nullable String name, String arguments) {}

    private final boolean hasFunctions;

    ChatWriter(Field body, PreparedRequest request) {
        super(body, request, "chatcmpl-");
        hasFunctions = ToolFields.hasFunctions(body);
    }

    @Override
    String objectName(Part part) {
        return part == Part.WHOLE ? "chat.completion" : "chat.completion.chunk";
    }

    @Override
    void writeText(JsonGenerator json, Output output, Part part) throws IOException {
        Parts parts = output.parts();
        List<CallDelta> calls = calls(output);
        json.writeObjectFieldStart(part == Part.WHOLE ? "message" : "delta");
        if (part != Part.LATER_CHUNK) {
            json.writeStringField("role", "assistant");
            json.writeNullField("refusal");
        }
        json.writeStringField("content", parts.content().isEmpty() && !calls.isEmpty() ? null : parts.content());
        if (!parts.reasoning().isEmpty()) {
            json.writeStringField("reasoning_content", parts.reasoning());
        }
        if (!calls.isEmpty() && hasFunctions) {
            writeFunction(json, "function_call", calls.getFirst());
        } else if (!calls.isEmpty()) {
            writeCalls(json, output.choice(), calls, part);
        }
        json.writeEndObject();
    }

    @Override
    void writeLogprobs(JsonGenerator json, Output output) throws IOException {
        logprobs.writeForChat(json, output.tokens());
    }

    /** As in vLLM, the prompt's ids and logprobs are beside a chat's choices, but inside a completion's. */
    @Override
    void writeAfterChoices(JsonGenerator json, List<Output> choices, Part part) throws IOException {
        if (!choices.isEmpty()) {
            writePrompt(json, choices.getFirst(), part);
        }
    }

    @Override
    String finishReason(Output.Finish finish) {
        return hasFunctions && finish == Output.Finish.TOOL_CALLS ? "function_call" : finish.code();
    }

    private static List<CallDelta> calls(Output output) {
        List<CallDelta> calls = new ArrayList<>();
        int index = output.callsBefore() - 1;
        for (Parts.Piece piece : output.parts().pieces()) {
            if (piece.kind() == Parts.Kind.CALL) {
                calls.add(new CallDelta(++index, piece.text(), ""));
            } else if (piece.kind() == Parts.Kind.ARGUMENTS) {
                calls.add(new CallDelta(
                        index, calls.isEmpty() ? null : calls.removeLast().name(), piece.text()));
            }
        }
        return calls;
    }

    private void writeCalls(JsonGenerator json, int choice, List<CallDelta> calls, Part part) throws IOException {
        json.writeArrayFieldStart("tool_calls");
        for (CallDelta call : calls) {
            json.writeStartObject();
            if (part != Part.WHOLE) {
                json.writeNumberField("index", call.index());
            }
            if (call.name() != null) {
                json.writeStringField("id", "call_%.24s_%d_%d".formatted(request.id(), choice, call.index()));
                json.writeStringField("type", "function");
            }
            writeFunction(json, "function", call);
            json.writeEndObject();
        }
        json.writeEndArray();
    }

    private static void writeFunction(JsonGenerator json, String key, CallDelta call) throws IOException {
        json.writeObjectFieldStart(key);
        if (call.name() != null) {
            json.writeStringField("name", call.name());
        }
        json.writeStringField("arguments", call.arguments());
        json.writeEndObject();
    }
}
