package dev.headgate.router.api.openai;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.Json;
import dev.headgate.router.api.pipeline.Output;
import dev.headgate.router.api.pipeline.PreparedRequest;
import dev.headgate.router.api.pipeline.ReplyWriter;
import dev.headgate.router.request.Usage;
import io.vertx.core.buffer.Buffer;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the replies of chat completions and completions share: the envelope, the list of choices, and the usage. */
abstract sealed class CompletionWriter implements ReplyWriter permits ChatWriter, TextWriter {
    enum Part {
        WHOLE,
        FIRST_CHUNK,
        LATER_CHUNK
    }

    final PreparedRequest request;
    final LogprobsJson logprobs;
    private final String id;
    private final long createdSeconds = Instant.now().getEpochSecond();
    private final boolean streamsUsage;
    private final boolean usageInEveryChunk;
    private final boolean returnsTokenIds;

    CompletionWriter(Field body, PreparedRequest request, String idPrefix) {
        this.request = request;
        this.logprobs = new LogprobsJson(
                request.model().tokenizer(),
                body.get("return_tokens_as_token_ids").flag());
        this.id = idPrefix + request.id();
        this.streamsUsage = body.get("stream_options").get("include_usage").flag();
        this.usageInEveryChunk =
                body.get("stream_options").get("continuous_usage_stats").flag() && streamsUsage;
        this.returnsTokenIds = body.get("return_token_ids").flag();
    }

    abstract String objectName(Part part);

    /** The members of a choice that hold its text. */
    abstract void writeText(JsonGenerator json, Output output, Part part) throws IOException;

    abstract void writeLogprobs(JsonGenerator json, Output output) throws IOException;

    void writeAfterChoices(JsonGenerator json, List<Output> choices, Part part) throws IOException {}

    String finishReason(Output.Finish finish) {
        return finish.code();
    }

    @Override
    public Buffer whole(List<Output> choices, Usage usage) {
        return Json.object(json -> write(json, choices, Part.WHOLE, usage));
    }

    @Override
    public Buffer chunk(Output output, boolean isFirst, Usage usage) {
        return Json.event(json -> {
            write(
                    json,
                    List.of(output),
                    isFirst ? Part.FIRST_CHUNK : Part.LATER_CHUNK,
                    usageInEveryChunk ? usage : null);
            if (streamsUsage && !usageInEveryChunk) {
                json.writeNullField("usage");
            }
        });
    }

    @Override
    public Buffer end(Usage usage) {
        Buffer last =
                streamsUsage ? Json.event(json -> write(json, List.of(), Part.LATER_CHUNK, usage)) : Buffer.buffer();
        return last.appendString("data: [DONE]\n\n");
    }

    void writePrompt(JsonGenerator json, Output output, Part part) throws IOException {
        if (request.tokens().promptLogprobs() != Sampling.NO_LOGPROBS) {
            json.writeFieldName("prompt_logprobs");
            logprobs.writeForPrompt(json, output.scoredPrompt());
        }
        if (returnsTokenIds && part != Part.LATER_CHUNK) {
            int[] ids = request.promptOf(output.choice()).promptIds();
            json.writeFieldName("prompt_token_ids");
            json.writeArray(ids, 0, ids.length);
        }
    }

    private void write(JsonGenerator json, List<Output> choices, Part part, @Nullable Usage usage) throws IOException {
        json.writeStringField("id", id);
        json.writeStringField("object", objectName(part));
        json.writeNumberField("created", createdSeconds);
        json.writeStringField("model", request.model().name());
        json.writeArrayFieldStart("choices");
        for (Output choice : choices) {
            writeChoice(json, choice, part);
        }
        json.writeEndArray();
        writeAfterChoices(json, choices, part);
        if (usage != null) {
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

    private void writeChoice(JsonGenerator json, Output output, Part part) throws IOException {
        json.writeStartObject();
        json.writeNumberField("index", output.choice());
        writeText(json, output, part);
        json.writeFieldName("logprobs");
        if (request.wantsLogprobs()
                && !(output.tokens().isEmpty() && output.echoed().isEmpty())) {
            writeLogprobs(json, output);
        } else {
            json.writeNull();
        }
        Output.Finish finish = output.finish();
        json.writeStringField("finish_reason", finish == null ? null : finishReason(finish));
        if (returnsTokenIds) {
            int[] ids = output.tokenIds();
            json.writeFieldName("token_ids");
            json.writeArray(ids, 0, ids.length);
        }
        json.writeEndObject();
    }
}
