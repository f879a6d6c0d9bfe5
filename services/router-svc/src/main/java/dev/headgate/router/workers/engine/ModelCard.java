package dev.headgate.router.workers.engine;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * One model of an engine.
 *
 * @param id as the engine takes it
 * @param contextTokens zero if the engine does not say
 * @param shortName another spelling of {@code id} that clients use; null if there is none
 * @param adapters LoRA adapters, by the names that clients and the engine use
 * @param loaded false if the next request must first wait for the weights
 */
public record ModelCard(
        String id, int contextTokens, @Nullable String shortName, Set<String> adapters, boolean loaded) {
    /** From {@code /v1/models}, where an adapter has its model as its {@code parent}. */
    public static List<ModelCard> listed(JsonNode models) {
        List<JsonNode> entries = models.path("data")
                .valueStream()
                .filter(entry -> isUsableName(entry.path("id").asText("")))
                .toList();
        Set<String> ids =
                entries.stream().map(entry -> entry.path("id").asText()).collect(Collectors.toSet());
        return entries.stream()
                .filter(entry -> !ids.contains(entry.path("parent").asText("")))
                .map(entry -> new ModelCard(
                        entry.path("id").asText(),
                        Math.max(
                                0,
                                entry.path("max_model_len")
                                        .asInt(entry.at("/meta/n_ctx").asInt())),
                        null,
                        entries.stream()
                                .filter(other -> other.path("parent").equals(entry.path("id")))
                                .map(other -> other.path("id").asText())
                                .collect(Collectors.toUnmodifiableSet()),
                        true))
                .toList();
    }

    /** A name goes into logs and metrics. */
    public static boolean isUsableName(String name) {
        return name.matches("[^\\p{Cntrl}\\p{Zl}\\p{Zp}]{1,256}");
    }
}
