package dev.headgate.cli.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * An OpenAI-compatible server, and the model to ask it for.
 *
 * @param textPrompts whether prompts are sent as text, and not as token ids
 */
public record Server(Endpoint endpoint, String model, boolean textPrompts) {
    public static final String COMPLETIONS = "/v1/completions";

    /** Allowance for the chunks that carry no token. */
    private static final int SPARE_EVENTS = 64;

    /** Takes the first model that the server lists, unless one is named. */
    static Server at(Endpoint endpoint, Optional<String> model, boolean textPrompts) {
        String name = model.orElseGet(() -> {
            JsonNode id = endpoint.get("/v1/models").path("data").path(0).path("id");
            if (!id.isTextual()) {
                throw new BenchException(endpoint.url() + "/v1/models lists no model; name one with --model");
            }
            return id.asText();
        });
        return new Server(endpoint, name, textPrompts);
    }

    /** Sends one request and records its stream. {@link #digest} reads it, once the clock has stopped. */
    public Endpoint.Exchange generate(int[] prompt, int outputTokens) {
        return generate(prompt, outputTokens, () -> {});
    }

    Endpoint.Exchange generate(int[] prompt, int outputTokens, Runnable onEvent) {
        return endpoint.stream(COMPLETIONS, request(prompt, outputTokens), maxEvents(outputTokens), onEvent);
    }

    public static int maxEvents(int outputTokens) {
        return 2 * outputTokens + SPARE_EVENTS;
    }

    /** The body that asks for a stream of exactly so many tokens. */
    public byte[] request(int[] prompt, int outputTokens) {
        ObjectNode request = JsonNodeFactory.instance
                .objectNode()
                .put("model", model)
                .put("max_tokens", outputTokens)
                .put("temperature", 0)
                .put("ignore_eos", true)
                .put("stream", true);
        request.putObject("stream_options").put("include_usage", true);
        if (textPrompts) {
            request.put("prompt", Prompts.asText(prompt));
        } else {
            ArrayNode ids = request.putArray("prompt");
            Arrays.stream(prompt).forEach(ids::add);
        }
        return request.toString().getBytes(UTF_8);
    }

    /** @throws BenchException unless the server did all the work that it was asked for */
    public Completion digest(Endpoint.Exchange exchange, int promptTokens, int outputTokens) {
        List<Long> chunkNanos = new ArrayList<>();
        Long finishedNanos = null;
        JsonNode usage = MissingNode.getInstance();
        for (EventStream.Event event : exchange.events()) {
            JsonNode chunk = Endpoint.parse(event.data());
            if (!chunk.isObject() || chunk.hasNonNull("error")) {
                throw failure("failed in mid-stream: " + Endpoint.errorMessage(event.data()));
            }
            JsonNode choice = chunk.path("choices").path(0);
            if (choice.isObject()) {
                finishedNanos = event.arrivedNanos();
                // Empty text between others is a token that prints as nothing; at either end it may be a mere marker.
                boolean between = !chunkNanos.isEmpty() && !choice.hasNonNull("finish_reason");
                if (between || !choice.path("text").asText("").isEmpty()) {
                    chunkNanos.add(event.arrivedNanos());
                }
            }
            if (chunk.hasNonNull("usage")) {
                usage = chunk.path("usage");
            }
        }
        if (finishedNanos == null || !usage.hasNonNull("completion_tokens")) {
            throw failure("ended its stream without output and a usage report");
        }
        Completion completion = new Completion(
                exchange.sentNanos(),
                chunkNanos.isEmpty() ? List.of(finishedNanos) : chunkNanos,
                finishedNanos,
                usage.path("prompt_tokens").asInt(),
                usage.path("prompt_tokens_details").path("cached_tokens").asInt(),
                usage.path("completion_tokens").asInt());
        if (completion.promptTokens() < promptTokens) {
            throw failure("read " + completion.promptTokens() + " of " + promptTokens
                    + " prompt tokens; is its context too short?");
        }
        if (completion.outputTokens() < outputTokens) {
            throw failure("gave " + completion.outputTokens() + " of " + outputTokens
                    + " output tokens; it must honour ignore_eos and have the context for them");
        }
        return completion;
    }

    public BenchException failure(String whatItDid) {
        return new BenchException(endpoint.url() + " " + whatItDid);
    }
}
