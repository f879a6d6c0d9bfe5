package dev.headgate.modelfiles.hub;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/** The names under which a model stores its weights. */
public final class WeightFiles {
    public static final String SINGLE = "model.safetensors";
    public static final String INDEX = "model.safetensors.index.json";
    public static final String INVALID_INDEX = "its weight_map must name .safetensors files in the same folder";

    /** As transformers names a shard. The group is the number of shards. */
    public static final Pattern NUMBERED_SHARD = Pattern.compile("model-\\d+-of-(\\d{1,6})\\.safetensors");

    /** No separators, so an index cannot point outside its folder. */
    private static final Pattern SHARD_NAME = Pattern.compile("\\w[\\w.-]{0,200}\\.safetensors");

    private WeightFiles() {}

    /** The shards that an index names, sorted; empty if the index is invalid. */
    public static Optional<List<String>> shardsOf(JsonNode index) {
        List<String> shards = index.path("weight_map")
                .propertyStream()
                .map(entry -> entry.getValue().asText())
                .distinct()
                .sorted()
                .toList();
        boolean valid = !shards.isEmpty() && shards.stream().allMatch(SHARD_NAME.asMatchPredicate());
        return valid ? Optional.of(shards) : Optional.empty();
    }
}
