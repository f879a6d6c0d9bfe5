package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Wire.json;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.e2e.engines.Words.Sequence;

/** Anthropic's {@code /v1/messages}, with one text block. */
final class MessagesWriter implements ReplyWriter {
    private final Job job;
    private final String model;
    private final Sequence sequence;

    MessagesWriter(Job job, String model) {
        this.job = job;
        this.model = model;
        sequence = job.choices.getFirst();
    }

    static ObjectNode error(Failure failure) {
        String type = switch (failure.status) {
            case 400 -> "invalid_request_error";
            case 404 -> "not_found_error";
            case 429 -> "rate_limit_error";
            case 503 -> "overloaded_error";
            default -> "api_error";
        };
        return json("{type:'error', error:{type:%s, message:%s}}", type, failure.getMessage());
    }

    @Override
    public JsonNode whole() {
        String text = Words.text(sequence.output);
        return message(job.outputTokens())
                .setAll(json("{content:[{type:'text', text:%s}], stop_reason:%s}", text, stopReason()));
    }

    @Override
    public void token(int index) {
        if (sequence.output.size() == 1) {
            send("{type:'message_start', message:%s}", message(0));
            send("{type:'content_block_start', index:0, content_block:{type:'text', text:''}}");
        }
        send(
                "{type:'content_block_delta', index:0, delta:{type:'text_delta', text:%s}}",
                Words.text(sequence.newest()));
    }

    @Override
    public void end() {
        send("{type:'content_block_stop', index:0}");
        send("{type:'message_delta', delta:{stop_reason:%s}, usage:%s}", stopReason(), usage(job.outputTokens()));
        send("{type:'message_stop'}");
    }

    @Override
    public void fail(Failure failure) {
        job.exchange.event(error(failure));
    }

    private void send(String template, Object... values) {
        job.exchange.event(json(template, values));
    }

    private ObjectNode message(int outputTokens) {
        return json("{id:%s, type:'message', role:'assistant', model:%s, content:[]}", job.id, model)
                .set("usage", usage(outputTokens));
    }

    private ObjectNode usage(int outputTokens) {
        return json("{input_tokens:%s, output_tokens:%s}", job.promptTokens(), outputTokens);
    }

    private String stopReason() {
        return sequence.finishReason.equals("length") ? "max_tokens" : "end_turn";
    }
}
