package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Wire.json;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.e2e.engines.Words.Sequence;
import java.time.Instant;
import java.util.List;
import java.util.stream.IntStream;

/** Completions and chat. A chat with tools calls the first, with the answer as its argument {@code text}. */
final class OpenAiWriter implements ReplyWriter {
    private static final String ARGUMENTS_START = "{\"text\":\"";
    private static final String ARGUMENTS_END = "\"}";

    private final FakeEngine<?> engine;
    private final Job job;
    private final boolean chat;
    private final String tool;
    private final long created = Instant.now().getEpochSecond();

    OpenAiWriter(FakeEngine<?> engine, Job job) {
        this.engine = engine;
        this.job = job;
        chat = job.route == Route.CHAT;
        boolean mayCall = chat && !job.body.path("tool_choice").asText().equals("none");
        tool = mayCall ? job.body.at("/tools/0/function/name").textValue() : null;
    }

    @Override
    public JsonNode whole() {
        List<ObjectNode> choices = IntStream.range(0, job.choices.size())
                .mapToObj(this::wholeChoice)
                .toList();
        return envelope(choices).set("usage", usage());
    }

    private ObjectNode wholeChoice(int index) {
        Sequence sequence = job.choices.get(index);
        String text = Words.text(sequence.output);
        ObjectNode choice = choice(index, finishReason(sequence));
        if (!chat) {
            choice.put("text", text);
        } else if (tool == null) {
            choice.set("message", json("{role:'assistant', content:%s}", text));
        } else {
            String arguments = ARGUMENTS_START + text + argumentsEnd(sequence);
            choice.set("message", json("{role:'assistant', content:null, tool_calls:[%s]}", call(index, arguments)));
        }
        return withIds(choice, sequence.output, chat ? null : sequence.prompt);
    }

    @Override
    public void token(int index) {
        Sequence sequence = job.choices.get(index);
        boolean first = sequence.output.size() == 1;
        String text = Words.text(sequence.newest());
        if (!chat) {
            ObjectNode choice = choice(index, sequence.finishReason).put("text", text);
            send(withIds(choice, sequence.newest(), first ? sequence.prompt : null));
            return;
        }
        if (first) {
            ObjectNode role = delta(index, json("{role:'assistant', content:''}"), null);
            job.exchange.data(withPromptIds(envelope(List.of(role))));
            if (tool != null) {
                send(delta(
                        index,
                        json("{tool_calls:[%s]}", call(index, ARGUMENTS_START).put("index", 0)),
                        null));
            }
        }
        ObjectNode delta = tool == null
                ? json("{content:%s}", text)
                : json("{tool_calls:[{index:0, function:{arguments:%s}}]}", text + argumentsEnd(sequence));
        String finishReason = engine.finishesChatApart() ? null : finishReason(sequence);
        send(withIds(delta(index, delta, finishReason), sequence.newest(), null));
    }

    @Override
    public void end() {
        for (int index = 0; index < job.choices.size(); index++) {
            String finishReason = finishReason(job.choices.get(index));
            if (chat && engine.finishesChatApart()) {
                send(delta(index, json("{role:null, content:null}"), finishReason));
            } else if (finishReason.equals("abort")) {
                send(choice(index, finishReason).put("text", ""));
            }
        }
        if (job.body.at("/stream_options/include_usage").asBoolean()) {
            job.exchange.data(envelope(List.of()).set("usage", usage()));
        }
        job.exchange.data("[DONE]");
    }

    @Override
    public void fail(Failure failure) {
        job.exchange.data(engine.errorEvent(failure));
        job.exchange.data("[DONE]");
    }

    private void send(ObjectNode choice) {
        ObjectNode chunk = envelope(List.of(choice));
        if (job.body.at("/stream_options/continuous_usage_stats").asBoolean()) {
            chunk.set("usage", usage());
        }
        job.exchange.data(chunk);
    }

    private ObjectNode envelope(List<ObjectNode> choices) {
        String object = !chat ? "text_completion" : job.stream ? "chat.completion.chunk" : "chat.completion";
        ObjectNode envelope =
                json("{id:%s, object:%s, created:%s, model:%s}", job.id, object, created, engine.modelOf(job));
        envelope.putArray("choices").addAll(choices);
        return job.stream ? envelope : withPromptIds(envelope);
    }

    private ObjectNode withPromptIds(ObjectNode envelope) {
        return chat && job.flag("return_token_ids")
                ? envelope.putPOJO("prompt_token_ids", job.prompts.getFirst())
                : envelope;
    }

    private ObjectNode withIds(ObjectNode choice, List<Integer> ids, List<Integer> promptIds) {
        if (job.flag("return_token_ids")) {
            choice.putPOJO("token_ids", ids);
            if (promptIds != null) {
                choice.putPOJO("prompt_token_ids", promptIds);
            }
        }
        return choice;
    }

    private static ObjectNode choice(int index, String finishReason) {
        return json("{index:%s, logprobs:null, finish_reason:%s}", index, finishReason);
    }

    private static ObjectNode delta(int index, ObjectNode delta, String finishReason) {
        return choice(index, finishReason).set("delta", delta);
    }

    private ObjectNode call(int index, String arguments) {
        return json("{id:%s, type:'function', function:{name:%s, arguments:%s}}", "call_" + index, tool, arguments);
    }

    private static String argumentsEnd(Sequence sequence) {
        return "stop".equals(sequence.finishReason) ? ARGUMENTS_END : "";
    }

    private String finishReason(Sequence sequence) {
        return tool != null && "stop".equals(sequence.finishReason) ? "tool_calls" : sequence.finishReason;
    }

    private ObjectNode usage() {
        int prompt = job.promptTokens();
        int output = job.outputTokens();
        ObjectNode usage =
                json("{prompt_tokens:%s, total_tokens:%s, completion_tokens:%s}", prompt, prompt + output, output);
        return engine.reportsCachedTokens
                ? usage.set("prompt_tokens_details", json("{cached_tokens:%s}", job.cachedTokens))
                : usage;
    }
}
