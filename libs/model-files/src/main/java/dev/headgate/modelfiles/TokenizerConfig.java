package dev.headgate.modelfiles;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.modelfiles.gguf.GgufModel;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/**
 * What {@code tokenizer_config.json} says, or a GGUF in its place.
 *
 * @param specialTokens their spellings, by names such as {@code eos_token}
 */
record TokenizerConfig(Path file, JsonNode values, Map<String, String> specialTokens) {
    static TokenizerConfig read(ModelFolder folder) {
        if (folder.gguf().isPresent()) {
            GgufSource gguf = folder.gguf().get();
            JsonNode values = gguf.read(GgufModel::tokenizerConfig);
            return new TokenizerConfig(gguf.file(), values, specialTokens(values));
        }
        Path file = folder.path().resolve("tokenizer_config.json");
        JsonNode values = JsonFiles.readOptionalObject(file);
        JsonNode legacy = JsonFiles.readOptionalObject(folder.path().resolve("special_tokens_map.json"));
        // As in transformers, the older file wins unless the newer lists the added tokens.
        return new TokenizerConfig(
                file,
                values,
                values.has("added_tokens_decoder") ? specialTokens(legacy, values) : specialTokens(values, legacy));
    }

    /** Later files win. */
    private static Map<String, String> specialTokens(JsonNode... files) {
        var tokens = new HashMap<String, String>();
        for (JsonNode file : files) {
            file.forEachEntry((name, token) -> {
                if (name.endsWith("_token")) {
                    put(tokens, name, token);
                }
            });
            file.path("extra_special_tokens").forEachEntry((name, token) -> put(tokens, name, token));
        }
        return Map.copyOf(tokens);
    }

    private static void put(Map<String, String> tokens, String name, JsonNode token) {
        JsonNode content = token.isObject() ? token.path("content") : token;
        if (content.isTextual()) {
            tokens.put(name, content.textValue());
        } else {
            tokens.remove(name);
        }
    }
}
