package dev.headgate.router.api.translation;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.pipeline.EngineReply;
import dev.headgate.router.api.pipeline.Output;
import dev.headgate.router.api.pipeline.ReplyWriter;
import dev.headgate.router.api.pipeline.tools.Parts;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.EventSplitter;
import dev.headgate.router.relay.ReplyReader;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.Usage;
import io.vertx.core.buffer.Buffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads another engine's chat completion, whole or streamed, and has a writer put it in the client's API. */
final class TranslatedReply implements EngineReply {
    private final ReplyWriter writer;
    private final EventSplitter splitter = new EventSplitter();
    private final Parts.Builder parts = new Parts.Builder();

    /** Text that came while a call was under way, since nothing says that the call had ended. */
    private final Parts.Builder afterCall = new Parts.Builder();

    private Usage usage = Usage.NONE;
    private int reasoningTokens;
    private int callIndex = -1;
    private String callId = "";
    private String finishReason = "";

    /** Of the latest call. */
    private final StringBuilder arguments = new StringBuilder();

    private @Nullable String stopString;
    private boolean started;

    TranslatedReply(ReplyWriter writer) {
        this.writer = writer;
    }

    @Override
    public Buffer events(byte[] events) {
        read(events);
        return chunk(null);
    }

    @Override
    public Buffer last(Answer answer) {
        if (answer.contentType().equals(ReplyReader.EVENT_STREAM)) {
            read(answer.body());
            return chunk(end()).appendBuffer(writer.end(usage));
        }
        read(answer.tree(), "message");
        return writer.whole(List.of(output(end())), usage);
    }

    @Override
    public boolean keepsErrors() {
        return false;
    }

    @Override
    public Optional<Buffer> failure(ApiError error) {
        return writer.failure(error);
    }

    private void read(byte[] events) {
        splitter.push(events).stream()
                .filter(event -> !event.isDone())
                .forEach(event -> read(Trees.parse(event.data()), "delta"));
    }

    private void read(JsonNode reply, String messageKey) {
        JsonNode choice = reply.path("choices").path(0);
        JsonNode message = choice.path(messageKey);
        Parts.Builder text = callIndex < 0 ? parts : afterCall;
        text.add(
                Parts.Kind.REASONING,
                message.path("reasoning_content")
                        .asText(message.path("reasoning").asText("")));
        text.add(Parts.Kind.CONTENT, message.path("content").asText(""));
        text.add(Parts.Kind.CONTENT, message.path("refusal").asText(""));
        JsonNode calls = message.path("tool_calls");
        for (int place = 0; place < calls.size(); place++) {
            JsonNode call = calls.path(place);
            readCall(
                    call,
                    messageKey.equals("message") ? place : call.path("index").asInt(Math.max(0, callIndex)));
        }
        finishReason = choice.path("finish_reason").asText(finishReason);
        // vLLM's and SGLang's names. Each is a number for a stop token.
        Stream.of(choice.path("stop_reason"), choice.path("matched_stop"))
                .filter(JsonNode::isTextual)
                .forEach(stop -> stopString = stop.textValue());
        readUsage(reply.path("usage"));
    }

    private void readCall(JsonNode call, int index) {
        String name = call.at("/function/name").asText("");
        String id = call.path("id").asText("");
        // Some engines number every call 0, and some repeat a call's name in each of its chunks.
        if (!name.isEmpty() && (index != callIndex || (!id.isEmpty() && !id.equals(callId)))) {
            callIndex = index;
            callId = id;
            arguments.setLength(0);
            parts.call(name, id.isEmpty() ? null : id);
        } else if (index != callIndex) {
            throw ApiError.of(502, "stream_broken", "The engine sent arguments for a call that was not under way.");
        }
        JsonNode given = call.at("/function/arguments");
        String more = given.isObject() ? given.toString() : given.asText("");
        arguments.append(more);
        parts.add(Parts.Kind.ARGUMENTS, more);
    }

    private void readUsage(JsonNode counts) {
        if (counts.isObject()) {
            int prompt = counts.path("prompt_tokens").asInt();
            usage = new Usage(
                    prompt,
                    Math.min(
                            prompt,
                            counts.at("/prompt_tokens_details/cached_tokens").asInt()),
                    counts.path("completion_tokens").asInt());
            reasoningTokens = counts.at("/completion_tokens_details/reasoning_tokens")
                    .asInt(counts.path("reasoning_tokens").asInt());
        }
    }

    private Output.End end() {
        afterCall.take().pieces().stream()
                .filter(piece -> !piece.text().isBlank())
                .forEach(piece -> parts.add(piece.kind(), piece.text()));
        // Some engines say "stop" after a whole call too, so only its arguments tell it from one that a stop string
        // cut.
        boolean called = callIndex >= 0
                && (finishReason.equals("tool_calls")
                        || arguments.isEmpty()
                        || Trees.parse(arguments.toString().getBytes(StandardCharsets.UTF_8))
                                .isObject());
        Output.Finish finish = finishReason.equals("length")
                ? Output.Finish.LENGTH
                : called ? Output.Finish.TOOL_CALLS : Output.Finish.STOP;
        return new Output.End(finish, stopString, reasoningTokens);
    }

    private Buffer chunk(Output.@Nullable End end) {
        boolean isFirst = !started;
        started = true;
        return writer.chunk(output(end), isFirst, usage);
    }

    private Output output(Output.@Nullable End end) {
        return new Output(0, parts.take(), 0, List.of(), List.of(), List.of(), end, usage);
    }
}
