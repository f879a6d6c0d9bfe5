package dev.headgate.router.relay;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.carrotsearch.hppc.IntArrayList;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a client has been sent of a stream of plain text, so that another engine can go on from there. */
final class Transcript {
    private static final int MOST_CHARS = 1 << 20;

    /** Any other field might depend on where the output began, as stops, grammars and penalties do. */
    private static final Set<String> SAFE_FIELDS = Set.of("""
            model prompt messages stream stream_options max_tokens max_completion_tokens temperature top_p top_k \
            min_p seed user ignore_eos cache_salt""".split(" "));

    /** Clients send these at the values that turn them off. */
    private static final Map<String, Double> NEUTRAL_VALUES = Map.of(
            "n", 1.0, "best_of", 1.0, "repetition_penalty", 1.0, "presence_penalty", 0.0, "frequency_penalty", 0.0);

    private final EngineRoute route;
    private final OptionalInt limit;
    private final boolean promptIsText;
    private final StringBuilder text = new StringBuilder();

    /** The prompt's, then the output's. */
    private final IntArrayList ids = new IntArrayList();

    private int promptIds;

    /** Leaves out those that end inside a character, whose text the client has not got. */
    private int sentIds;

    private int textChunks;
    private boolean hasAllIds = true;
    private boolean plain = true;
    private @Nullable ObjectNode identity;

    private Transcript(EngineRoute route, OptionalInt limit, boolean promptIsText) {
        this.route = route;
        this.limit = limit;
        this.promptIsText = promptIsText;
    }

    /** Null unless the request is one that can be continued. */
    static @Nullable Transcript of(EngineRequest request, JsonNode body) {
        EngineRoute route = request.route();
        OptionalInt limit = route.outputLimit(body);
        // Engines differ in the limit that a completion has by default.
        boolean plainPrompt = route == EngineRoute.CHAT
                ? isPlainConversation(body.path("messages"))
                : route == EngineRoute.COMPLETIONS && request.listedPrompts() == 0 && limit.isPresent();
        return request.streamed() && plainPrompt && body.propertyStream().allMatch(field -> isSafe(request, field))
                ? new Transcript(route, limit, !body.path("prompt").isArray())
                : null;
    }

    private static boolean isSafe(EngineRequest request, Map.Entry<String, JsonNode> field) {
        JsonNode value = field.getValue();
        return SAFE_FIELDS.contains(field.getKey())
                || !request.body().has(field.getKey())
                || value.isNull()
                || (value.isArray() && value.isEmpty())
                || (value.isNumber() && Objects.equals(NEUTRAL_VALUES.get(field.getKey()), value.doubleValue()));
    }

    private static boolean isPlainConversation(JsonNode messages) {
        return messages.isArray()
                && messages.path(messages.size() - 1).path("role").asText().equals("user")
                && messages.valueStream()
                        .flatMap(message -> message.path("content").valueStream())
                        .allMatch(part -> part.path("type").asText().equals("text"));
    }

    /** For an attempt that starts from the beginning. */
    void clear() {
        text.setLength(0);
        ids.clear();
        promptIds = 0;
        sentIds = 0;
        textChunks = 0;
        hasAllIds = true;
        plain = true;
        identity = null;
    }

    /** Notes a chunk, and takes out the ids, which the client did not ask for. True if there were any. */
    boolean add(ObjectNode chunk) {
        if (identity == null) {
            identity = chunk.deepCopy().retain("id", "object", "created", "model");
        }
        if (!(chunk.path("choices").path(0) instanceof ObjectNode choice)) {
            return false;
        }
        int fields = chunk.size() + choice.size();
        for (JsonNode prompt : Arrays.asList(chunk.remove("prompt_token_ids"), choice.remove("prompt_token_ids"))) {
            if (prompt != null && ids.isEmpty()) {
                prompt.forEach(id -> ids.add(id.intValue()));
                promptIds = ids.size();
            }
        }
        int known = ids.size();
        requireNonNullElse(choice.remove("token_ids"), MissingNode.getInstance())
                .forEach(id -> ids.add(id.intValue()));
        JsonNode delta = choice.path("delta");
        String more = (delta.isObject() ? delta.path("content") : choice.path("text")).asText("");
        plain &= text.length() < MOST_CHARS && !ReplyFacts.hasOutputBesides(delta, "content");
        if (!more.isEmpty() && plain) {
            text.append(more);
            textChunks++;
            hasAllIds &= promptIds > 0 && ids.size() > known;
            sentIds = ids.size();
        }
        return chunk.size() + choice.size() < fields;
    }

    boolean allows(Continuation method) {
        return plain
                && tokens(method) > 0
                && tokens(method) < limit.orElse(Integer.MAX_VALUE)
                && switch (method) {
                    case NONE -> false;
                    case TEXT -> promptIsText;
                    case TOKEN_IDS -> hasAllIds;
                };
    }

    /** How much of the output the next engine will count as prompt. */
    int tokens(Continuation method) {
        return method == Continuation.TOKEN_IDS || hasAllIds ? sentIds - promptIds : textChunks;
    }

    EngineRequest continued(EngineRequest request, Continuation method) {
        ids.resize(sentIds);
        Body body = request.body()
                .without("max_completion_tokens")
                .with("max_tokens", limit.isPresent() ? (Integer) (limit.getAsInt() - tokens(method)) : null);
        if (method == Continuation.TOKEN_IDS) {
            Body completion = body.without("messages").with("prompt", ids.toArray());
            return new EngineRequest(EngineRoute.COMPLETIONS, request.headers(), completion, true, 0, 1);
        }
        if (route == EngineRoute.COMPLETIONS) {
            return request.with(body.with("prompt", body.get("prompt").asText() + text));
        }
        var messages = (ArrayNode) body.get("messages");
        messages.addObject().put("role", "assistant").put("content", text.toString());
        return request.with(body.with("messages", messages)
                .with("continue_final_message", true)
                .with("add_generation_prompt", false));
    }

    /** Makes a chunk of a continuation look like the first engine's. */
    void disguise(ObjectNode chunk, int earlierTokens) {
        chunk.setAll(requireNonNull(identity));
        if (route == EngineRoute.CHAT && chunk.path("choices").path(0) instanceof ObjectNode choice) {
            JsonNode completed = choice.remove("text");
            if (completed != null) {
                choice.putObject("delta").set("content", completed);
            }
            choice.withObjectProperty("delta").remove("role");
        }
        if (chunk.get("usage") instanceof ObjectNode usage) {
            int prompt = Math.max(0, usage.path("prompt_tokens").asInt() - earlierTokens);
            usage.put("prompt_tokens", prompt)
                    .put("completion_tokens", usage.path("completion_tokens").asInt() + earlierTokens);
            if (usage.get("prompt_tokens_details") instanceof ObjectNode details) {
                details.put(
                        "cached_tokens",
                        Math.min(prompt, details.path("cached_tokens").asInt()));
            }
        }
    }
}
