package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Wire.json;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.e2e.engines.Words.Sequence;
import dev.headgate.e2e.harness.Json;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** SGLang's {@code /generate}, each of whose events has all the output so far. */
final class GenerateWriter implements ReplyWriter {
    private final Job job;
    private final boolean many;
    private final long startNanos = System.nanoTime();

    GenerateWriter(Job job) {
        this.job = job;
        many = job.isBatch() || job.n > 1;
    }

    @Override
    public JsonNode whole() {
        return many
                ? Json.MAPPER.valueToTree(IntStream.range(0, job.choices.size())
                        .mapToObj(this::output)
                        .toList())
                : output(0);
    }

    @Override
    public void token(int index) {
        job.exchange.data(many ? output(index).put("index", index) : output(index));
    }

    @Override
    public void end() {
        IntStream.range(0, job.choices.size())
                .filter(index -> job.choices.get(index).finishReason.equals("abort"))
                .forEach(this::token);
        job.exchange.data("[DONE]");
    }

    @Override
    public void fail(Failure failure) {
        ObjectNode output = output(0);
        ObjectNode reason = json("{type:'abort', message:%s, status_code:%s}", failure.getMessage(), failure.status);
        output.withObjectProperty("meta_info").set("finish_reason", reason);
        job.exchange.data(output);
        job.exchange.data("[DONE]");
    }

    private ObjectNode output(int index) {
        Sequence sequence = job.choices.get(index);
        ObjectNode meta = json("{id:%s, finish_reason:%s}", many ? job.id + "_" + index : job.id, reason(sequence))
                .put("prompt_tokens", sequence.prompt.size())
                .put("completion_tokens", sequence.output.size())
                .put("cached_tokens", job.cachedTokens / job.prompts.size());
        if (job.flag("return_logprob")) {
            meta.putPOJO("input_token_logprobs", logprobs(job.transferred ? List.of() : sequence.prompt))
                    .putPOJO("output_token_logprobs", logprobs(sequence.output));
        }
        if (sequence.finishReason != null) {
            meta.put("e2e_latency", (System.nanoTime() - startNanos) / 1e9);
        }
        return json("{text:%s, output_ids:%s, meta_info:%s}", Words.text(sequence.output), sequence.output, meta);
    }

    private static ObjectNode reason(Sequence sequence) {
        return switch (sequence.finishReason) {
            case null -> null;
            case "length" -> json("{type:'length', length:%s}", sequence.output.size());
            case "stop" -> json("{type:'stop', matched:2}");
            default -> json("{type:'abort', message:'Aborted', status_code:null}");
        };
    }

    private static List<List<Object>> logprobs(List<Integer> ids) {
        return ids.stream()
                .map(id -> Arrays.<Object>asList(-(id % 64) / 8.0, id, null))
                .toList();
    }
}
