package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Wire.json;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.e2e.engines.Words.Sequence;
import java.time.Instant;

/** OpenAI's {@code /v1/responses}, with one text part. */
final class ResponsesWriter implements ReplyWriter {
    private final Job job;
    private final String model;
    private final Sequence sequence;
    private final String itemId = "msg_" + Wire.newId();
    private final long created = Instant.now().getEpochSecond();
    private int events;

    ResponsesWriter(Job job, String model) {
        this.job = job;
        this.model = model;
        sequence = job.choices.getFirst();
    }

    @Override
    public JsonNode whole() {
        int input = job.promptTokens();
        int output = job.outputTokens();
        ObjectNode usage = json("{input_tokens:%s, output_tokens:%s, total_tokens:%s}", input, output, input + output)
                .set("input_tokens_details", json("{cached_tokens:%s}", job.cachedTokens));
        ObjectNode response = switch (sequence.finishReason) {
            case "stop" -> response("completed");
            case "length" -> response("incomplete").set("incomplete_details", json("{reason:'max_output_tokens'}"));
            default -> response("cancelled");
        };
        return response.setAll(json("{output:[%s], usage:%s}", item(), usage));
    }

    @Override
    public void begin() {
        send("created", json("{response:%s}", response("in_progress")));
        send("in_progress", json("{response:%s}", response("in_progress")));
    }

    @Override
    public void token(int index) {
        if (sequence.output.size() == 1) {
            ObjectNode item = item().setAll(json("{status:'in_progress', content:[]}"));
            send("output_item.added", json("{output_index:0, item:%s}", item));
            send("content_part.added", inPart().set("part", part().put("text", "")));
        }
        send("output_text.delta", inPart().put("delta", Words.text(sequence.newest())));
    }

    @Override
    public void end() {
        send("output_text.done", inPart().put("text", Words.text(sequence.output)));
        send("content_part.done", inPart().set("part", part()));
        send("output_item.done", json("{output_index:0, item:%s}", item()));
        send(sequence.finishReason.equals("stop") ? "completed" : "incomplete", json("{response:%s}", whole()));
    }

    @Override
    public void fail(Failure failure) {
        ObjectNode error = json("{code:'server_error', message:%s}", failure.getMessage());
        send("failed", json("{response:%s}", response("failed").<ObjectNode>set("error", error)));
    }

    private void send(String type, ObjectNode fields) {
        job.exchange.event(json("{type:%s, sequence_number:%s}", "response." + type, events++)
                .setAll(fields));
    }

    private ObjectNode response(String status) {
        return json("{id:%s, object:'response', created_at:%s, output:[], usage:null}", job.id, created)
                .put("model", model)
                .put("status", status);
    }

    private ObjectNode item() {
        return json("{id:%s, type:'message', role:'assistant', status:'completed', content:[%s]}", itemId, part());
    }

    private ObjectNode part() {
        return json("{type:'output_text', text:%s, annotations:[]}", Words.text(sequence.output));
    }

    private ObjectNode inPart() {
        return json("{item_id:%s, output_index:0, content_index:0}", itemId);
    }
}
