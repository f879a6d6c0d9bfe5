package dev.headgate.router.api.sglang;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.api.http.Json;
import dev.headgate.router.api.openai.LogprobsJson;
import dev.headgate.router.api.pipeline.Output;
import dev.headgate.router.api.pipeline.PreparedRequest;
import dev.headgate.router.api.pipeline.ReplyWriter;
import dev.headgate.router.request.Usage;
import io.vertx.core.buffer.Buffer;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The replies of SGLang's {@code /generate}. Each event of a stream holds all of its choice's text so far. */
final class GenerateWriter implements ReplyWriter {
    private final PreparedRequest request;
    private final Map<Integer, Output> soFar = new HashMap<>();

    GenerateWriter(PreparedRequest request) {
        this.request = request;
    }

    @Override
    public Buffer whole(List<Output> choices, Usage usage) {
        if (!request.batched() && choices.size() == 1) {
            return Json.object(json -> write(json, choices.getFirst()));
        }
        Buffer list = Buffer.buffer();
        choices.forEach(choice -> list.appendString(list.length() == 0 ? "[" : ",")
                .appendBuffer(Json.object(json -> write(json, choice))));
        return list.appendString("]");
    }

    @Override
    public Buffer chunk(Output output, boolean isFirst, Usage usage) {
        Output all = soFar.merge(output.choice(), output, (before, next) -> Output.joined(List.of(before, next)));
        return Json.event(json -> {
            write(json, all);
            if (request.batched() || request.choices() > 1) {
                json.writeNumberField("index", output.choice());
            }
        });
    }

    @Override
    public Buffer end(Usage usage) {
        return Buffer.buffer("data: [DONE]\n\n");
    }

    private void write(JsonGenerator json, Output output) throws IOException {
        int[] ids = output.tokenIds();
        json.writeStringField("text", output.parts().content());
        json.writeFieldName("output_ids");
        json.writeArray(ids, 0, ids.length);
        json.writeObjectFieldStart("meta_info");
        json.writeStringField("id", requireNonNullElse(request.alias(), request.id()));
        json.writeNumberField("prompt_tokens", output.usage().promptTokens());
        json.writeNumberField("completion_tokens", output.usage().completionTokens());
        json.writeNumberField("cached_tokens", output.usage().cachedPromptTokens());
        json.writeFieldName("finish_reason");
        writeFinish(json, output);
        if (request.wantsLogprobs()) {
            writeLogprobs(
                    json,
                    output.tokens().stream().map(Output.PlacedToken::token).toList());
        }
        json.writeEndObject();
    }

    private void writeFinish(JsonGenerator json, Output output) throws IOException {
        Output.Finish finish = output.finish();
        if (finish == null) {
            json.writeNull();
            return;
        }
        json.writeStartObject();
        json.writeStringField("type", finish.code());
        if (finish == Output.Finish.LENGTH) {
            json.writeNumberField("length", output.usage().completionTokens());
        }
        json.writeEndObject();
    }

    private void writeLogprobs(JsonGenerator json, List<Token> tokens) throws IOException {
        json.writeArrayFieldStart("output_token_logprobs");
        for (Token token : tokens) {
            writeTriple(json, requireNonNull(token.logprobs()).chosen(), token.id());
        }
        json.writeEndArray();
        if (request.topLogprobs() > 0) {
            json.writeArrayFieldStart("output_top_logprobs");
            for (Token token : tokens) {
                Token.Logprobs logprobs = requireNonNull(token.logprobs());
                json.writeStartArray();
                for (int rank = 0; rank < logprobs.topIds().length; rank++) {
                    writeTriple(json, logprobs.topValues()[rank], logprobs.topIds()[rank]);
                }
                json.writeEndArray();
            }
            json.writeEndArray();
        }
    }

    private static void writeTriple(JsonGenerator json, float logprob, int id) throws IOException {
        json.writeStartArray();
        json.writeNumber(LogprobsJson.finite(logprob));
        json.writeNumber(id);
        json.writeNull();
        json.writeEndArray();
    }
}
