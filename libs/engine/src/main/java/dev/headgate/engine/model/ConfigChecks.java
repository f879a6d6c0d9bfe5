package dev.headgate.engine.model;

import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Refuses, by name, the settings that would change a model's results and that its family does not implement. */
public record ConfigChecks(ModelConfig config) {
    public ConfigChecks silu() {
        return oneOf("hidden_act", "silu", "swish");
    }

    /** The first value is the default. */
    public ConfigChecks oneOf(String key, String... values) {
        String value = config.text(key, values[0]);
        if (!List.of(values).contains(value)) {
            throw new ModelFileException(
                    config.origin() + ": " + key + " " + value + " is not supported, only " + values[0]);
        }
        return this;
    }

    public ConfigChecks flag(String key, boolean supported) {
        return require(config.flag(key, supported) == supported, key + " must be " + supported);
    }

    public ConfigChecks absent(String... keys) {
        Stream.of(keys).forEach(key -> require(!config.has(key), key + " is not supported for this family"));
        return this;
    }

    public ConfigChecks require(boolean met, String problem) {
        if (!met) {
            throw new ModelFileException(config.origin() + ": " + problem);
        }
        return this;
    }

    /** Qwen's window applies only from {@code max_window_layers} on, which may be no layer at all. */
    public ConfigChecks noWindow() {
        boolean slides = config.has("layer_types")
                ? config.texts("layer_types").contains("sliding_attention")
                : config.flag("use_sliding_window", false)
                        && config.count("max_window_layers", 0) < config.parts("num_hidden_layers");
        return require(!slides, "sliding-window attention is not supported for this family");
    }

    /**
     * For each layer, whether it is {@code full_attention}.
     *
     * @param other the only other type that there may be
     * @param interval where {@code layer_types} is absent, every so many layers end in a full one
     */
    public List<Boolean> fullLayers(String other, int interval) {
        int layers = config.parts("num_hidden_layers");
        if (!config.has("layer_types")) {
            return IntStream.rangeClosed(1, layers)
                    .mapToObj(number -> number % interval == 0)
                    .toList();
        }
        List<String> types = config.texts("layer_types");
        require(types.size() == layers, "layer_types has " + types.size() + " items for " + layers + " layers");
        types.forEach(type -> require(
                type.equals(other) || type.equals("full_attention"),
                "layer_types has " + type + ", which this family does not support"));
        return types.stream().map("full_attention"::equals).toList();
    }
}
