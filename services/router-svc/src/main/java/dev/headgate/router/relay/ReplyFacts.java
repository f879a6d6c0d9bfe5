package dev.headgate.router.relay;

import com.carrotsearch.hppc.IntIntHashMap;
import com.fasterxml.jackson.databind.JsonNode;
import java.util.BitSet;
import java.util.Map;

/** What one engine's reply has shown so far, in any route's format, whole or streamed. */
final class ReplyFacts {
    static final int UNKNOWN = -1;

    /** Bounds what is kept for each choice. */
    private static final int MOST_CHOICES = 1 << 16;

    private final EngineRoute route;
    private final long expectedChoices;
    private final BitSet begun = new BitSet();
    private final BitSet finished = new BitSet();

    /** For {@code /generate}, whose counts are each choice's own, and cumulative. */
    private final IntIntHashMap choiceTokens = new IntIntHashMap();

    /** One for each event with output, where the engine gives no better count. */
    int seenTokens;

    int promptTokens = UNKNOWN;
    int cachedTokens = UNKNOWN;
    int completionTokens;
    double prefillSeconds;
    boolean stoppedEarly;

    /** The status that an error in the reply stands for; zero if there was none. */
    int errorStatus;

    private boolean done;

    ReplyFacts(EngineRequest request) {
        this.route = request.route();
        this.expectedChoices = route.hasChoices() || route == EngineRoute.GENERATE ? request.choices() : 1;
    }

    /** Only a normal finish reason proves success. Ollama ignores {@code n}, so {@code [DONE]} settles the count. */
    boolean isComplete() {
        return errorStatus == 0
                && !finished.isEmpty()
                && finished.equals(begun)
                && (done || finished.cardinality() >= expectedChoices);
    }

    void onDone() {
        done = true;
    }

    /** Takes an event, or a whole reply. */
    void read(JsonNode reply) {
        if (reply.isArray()) {
            reply.forEach(this::read);
            return;
        }
        String type = reply.path("type").asText();
        if (reply.hasNonNull("error") || type.equals("error") || type.equals("response.failed")) {
            JsonNode error = reply.hasNonNull("error") ? reply.path("error") : reply;
            boolean invalid = error.path("type").asText().equals("invalid_request_error");
            fail(error.path("code").asInt(invalid ? 400 : 500));
            return;
        }
        switch (route) {
            case CHAT, COMPLETIONS -> reply.path("choices").forEach(this::readChoice);
            case GENERATE -> readGenerated(reply);
            case RESPONSES -> readResponse(type, reply);
            case MESSAGES -> readMessage(type, reply);
            case EMBEDDINGS, RERANK -> {}
        }
        readUsage(reply.path("usage"));
        readTimings(reply.path("timings"));
    }

    private void readChoice(JsonNode choice) {
        if (!choice.path("text").asText("").isEmpty() || hasOutputBesides(choice.path("delta"), "role")) {
            seenTokens += Math.max(1, choice.path("token_ids").size());
        }
        onChoice(choice.path("index").asInt(), choice.path("finish_reason").asText(""), 500);
    }

    /** Whether a chat's delta has output in another field than this. */
    static boolean hasOutputBesides(JsonNode delta, String field) {
        for (Map.Entry<String, JsonNode> entry : delta.properties()) {
            JsonNode value = entry.getValue();
            boolean empty =
                    value.isContainerNode() ? value.isEmpty() : value.asText("").isEmpty();
            if (!empty && !entry.getKey().equals("role") && !entry.getKey().equals(field)) {
                return true;
            }
        }
        return false;
    }

    private void readGenerated(JsonNode reply) {
        JsonNode meta = reply.path("meta_info");
        JsonNode reason = meta.path("finish_reason");
        int index = Math.clamp(reply.path("index").asInt(finished.cardinality()), 0, MOST_CHOICES);
        int tokens = meta.path("completion_tokens").asInt();
        seenTokens += Math.max(0, tokens - choiceTokens.put(index, tokens));
        onChoice(
                index,
                reason.path("type").asText(""),
                reason.path("status_code").asInt(500));
        if (reason.isObject()) {
            promptTokens =
                    Math.max(0, promptTokens) + meta.path("prompt_tokens").asInt();
            cachedTokens =
                    Math.max(0, cachedTokens) + meta.path("cached_tokens").asInt();
        }
    }

    private void readResponse(String type, JsonNode event) {
        seenTokens += type.endsWith(".delta") ? 1 : 0;
        if (type.equals("response.completed") || type.equals("response.incomplete")) {
            readUsage(event.at("/response/usage"));
            onChoice(0, type.equals("response.completed") ? "stop" : "length", 500);
        }
    }

    private void readMessage(String type, JsonNode event) {
        switch (type) {
            case "message_start" -> readUsage(event.at("/message/usage"));
            case "content_block_delta" -> seenTokens++;
            case "message_delta", "message" -> {
                String reason = (event.has("delta") ? event.path("delta") : event)
                        .path("stop_reason")
                        .asText("");
                onChoice(0, reason.equals("max_tokens") ? "length" : reason, 500);
            }
            default -> {}
        }
    }

    private void onChoice(int given, String finishReason, int abortStatus) {
        int index = Math.clamp(given, 0, MOST_CHOICES);
        begun.set(index);
        if (finishReason.equals("abort") || finishReason.equals("error")) {
            fail(abortStatus);
        } else if (!finishReason.isEmpty()) {
            finished.set(index);
            stoppedEarly |= !finishReason.equals("length");
        }
    }

    private void readUsage(JsonNode usage) {
        // Anthropic's input tokens leave out those that a cache supplied.
        int read = usage.path("cache_read_input_tokens").asInt();
        int prompt =
                usage.path("prompt_tokens").asInt(usage.path("input_tokens").asInt() + read);
        if (prompt > 0) {
            promptTokens = prompt;
            JsonNode details = usage.path(usage.has("input_tokens") ? "input_tokens_details" : "prompt_tokens_details");
            cachedTokens = details.path("cached_tokens").asInt(read > 0 ? read : UNKNOWN);
        }
        completionTokens = Math.max(
                completionTokens,
                usage.path("completion_tokens")
                        .asInt(usage.path("output_tokens").asInt()));
    }

    /** Those of llama-server, which come also where usage does not. */
    private void readTimings(JsonNode timings) {
        if (timings.has("prompt_n")) {
            cachedTokens = Math.max(0, timings.path("cache_n").asInt());
            promptTokens = cachedTokens + Math.max(0, timings.path("prompt_n").asInt());
            completionTokens =
                    Math.max(completionTokens, timings.path("predicted_n").asInt());
            prefillSeconds = timings.path("prompt_ms").asDouble() / 1e3;
        }
    }

    private void fail(int status) {
        errorStatus = status >= 400 && status <= 599 ? status : 500;
    }
}
