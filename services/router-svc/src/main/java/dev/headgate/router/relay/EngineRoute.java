package dev.headgate.router.relay;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.stream.Stream;

/** The routes that pass through to an engine, and where each has its prompt and its output limit. */
public enum EngineRoute {
    CHAT("/v1/chat/completions", "tools messages", "/max_completion_tokens /max_tokens"),
    COMPLETIONS("/v1/completions", "prompt", "/max_tokens"),
    GENERATE("/generate", "text input_ids image_data", "/sampling_params/max_new_tokens"),
    RESPONSES("/v1/responses", "tools instructions input", "/max_output_tokens"),
    MESSAGES("/v1/messages", "tools system messages", "/max_tokens"),
    EMBEDDINGS("/v1/embeddings", "input messages", ""),
    RERANK("/v1/rerank", "query documents", "");

    private final String path;
    private final String promptFields;
    private final String limitPointers;

    EngineRoute(String path, String promptFields, String limitPointers) {
        this.path = path;
        this.promptFields = promptFields;
        this.limitPointers = limitPointers;
    }

    public static Optional<EngineRoute> at(String path) {
        return Stream.of(values()).filter(route -> route.path.equals(path)).findFirst();
    }

    public String path() {
        return path;
    }

    public boolean generates() {
        return !limitPointers.isEmpty();
    }

    /** Whether its replies have OpenAI's {@code choices}. */
    public boolean hasChoices() {
        return this == CHAT || this == COMPLETIONS;
    }

    /** In the order in which templates render them. */
    List<String> promptFields() {
        return List.of(promptFields.split(" "));
    }

    /** Zero for one prompt that is not in a list. */
    int listedPrompts(JsonNode body) {
        return this != COMPLETIONS && this != GENERATE
                ? 0
                : promptFields().stream()
                        .limit(2)
                        .map(body::path)
                        .filter(value -> value.isArray() && !value.path(0).isNumber())
                        .mapToInt(JsonNode::size)
                        .max()
                        .orElse(0);
    }

    OptionalInt outputLimit(JsonNode body) {
        return !generates()
                ? OptionalInt.of(0)
                : Stream.of(limitPointers.split(" "))
                        .map(body::at)
                        .filter(limit -> limit.isNumber() && limit.canConvertToInt() && limit.intValue() >= 0)
                        .mapToInt(JsonNode::intValue)
                        .findFirst();
    }

    /** The object that has {@code n} and {@code ignore_eos}. */
    JsonNode sampling(JsonNode body) {
        return this == GENERATE ? body.path("sampling_params") : body;
    }
}
