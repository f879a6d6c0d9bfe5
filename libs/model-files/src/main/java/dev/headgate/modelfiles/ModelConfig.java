package dev.headgate.modelfiles;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/**
 * A typed, immutable view of {@code config.json}, or of one object inside it. A null counts as an absent key. A missing
 * or mistyped value throws a {@link ModelFileException} that names the key.
 */
public final class ModelConfig {
    private static final int MAX_WIDTH = 1 << 20;
    private static final int MAX_PARTS = 1 << 10;
    private static final String EOS_KEY = "eos_token_id";
    private static final int MAX_QUOTED_CHARS = 60;

    private final Path file;
    private final String keyPrefix;
    private final JsonNode values;
    private final int[] generationEosIds;

    private ModelConfig(Path file, String keyPrefix, JsonNode values, int[] generationEosIds) {
        this.file = file;
        this.keyPrefix = keyPrefix;
        this.values = values;
        this.generationEosIds = generationEosIds;
    }

    /** @param warn hears where the file disagrees with itself */
    static ModelConfig read(Path folder, Consumer<String> warn) {
        Path file = folder.resolve("config.json");
        ObjectNode values = JsonFiles.readObject(file);
        ModelConfig generation = readGeneration(folder);
        JsonFiles.repeatedKey(file).ifPresent(problem -> warn.accept("config.json: " + problem + "; using the last"));
        unwrap(values);
        RopeKeys.settle(values, problem -> warn.accept("config.json: " + problem));
        return new ModelConfig(file, "", values, generation.eosTokenIds());
    }

    /** A multimodal model is run as its text model. The wrapper's own type and ends of a reply stand. */
    private static void unwrap(ObjectNode values) {
        if (!values.has("hidden_size") && values.get("text_config") instanceof ObjectNode text) {
            values.remove("text_config");
            values.set("text_model_type", text.remove("model_type"));
            text.remove("architectures");
            if (values.hasNonNull(EOS_KEY)) {
                text.remove(EOS_KEY);
            }
            text.removeIf(JsonNode::isNull);
            values.setAll(text);
        }
    }

    /** Empty if there is no such file. */
    static ModelConfig readGeneration(Path folder) {
        Path file = folder.resolve("generation_config.json");
        return new ModelConfig(file, "", JsonFiles.readOptionalObject(file), new int[0]);
    }

    static ModelConfig ofGguf(Path file, JsonNode values) {
        return new ModelConfig(file, "", values, new int[0]);
    }

    /** The name of the file that this comes from, for messages: {@code config.json}, or that of a GGUF. */
    public String origin() {
        return file.getFileName().toString();
    }

    public String modelType() {
        return require("model_type", "a string", JsonNode::isTextual).textValue();
    }

    public int vocabSize() {
        return width("vocab_size");
    }

    public int contextLength() {
        return positiveInt("max_position_embeddings");
    }

    /** The ids that end a reply: those of {@code generation_config.json}, then any others of {@code config.json}. */
    public int[] eosTokenIds() {
        if (!has(EOS_KEY)) {
            return generationEosIds.clone();
        }
        JsonNode ids =
                require(EOS_KEY, "a token id or a list of them", v -> isInt(v, 0) || isListOf(v, id -> isInt(id, 0)));
        IntStream own = ids.isArray() ? ids.valueStream().mapToInt(JsonNode::intValue) : IntStream.of(ids.intValue());
        return IntStream.concat(IntStream.of(generationEosIds), own).distinct().toArray();
    }

    public boolean has(String key) {
        return values.hasNonNull(key);
    }

    public List<String> keys() {
        return values.propertyStream().map(Map.Entry::getKey).toList();
    }

    public int positiveInt(String key) {
        return require(key, "a positive integer", value -> isInt(value, 1)).intValue();
    }

    public int positiveInt(String key, int fallback) {
        return has(key) ? positiveInt(key) : fallback;
    }

    /** A matrix's rows or columns. The bound is far above any model's, and keeps sizes from overflowing. */
    public int width(String key) {
        return upTo(key, MAX_WIDTH);
    }

    /** A number of layers, heads or experts, with such a bound. */
    public int parts(String key) {
        return upTo(key, MAX_PARTS);
    }

    public int upTo(String key, int most) {
        int value = positiveInt(key);
        if (value > most) {
            throw new ModelFileException(origin() + ": " + key + " must be at most " + most + ", not " + value);
        }
        return value;
    }

    public int count(String key, int fallback) {
        return has(key)
                ? require(key, "an integer, zero or more", value -> isInt(value, 0))
                        .intValue()
                : fallback;
    }

    /** A list of integers, zero or more each. It is empty if the key is absent. */
    public List<Integer> counts(String key) {
        if (!has(key)) {
            return List.of();
        }
        return require(key, "a list of integers, zero or more each", value -> isListOf(value, item -> isInt(item, 0)))
                .valueStream()
                .map(JsonNode::intValue)
                .toList();
    }

    public double number(String key) {
        return require(key, "a finite number", ModelConfig::isFinite).doubleValue();
    }

    public double number(String key, double fallback) {
        return has(key) ? number(key) : fallback;
    }

    /** A list of finite numbers, empty if the key is absent. */
    public double[] numbers(String key) {
        if (!has(key)) {
            return new double[0];
        }
        return require(key, "a list of finite numbers", value -> isListOf(value, ModelConfig::isFinite))
                .valueStream()
                .mapToDouble(JsonNode::doubleValue)
                .toArray();
    }

    public boolean flag(String key, boolean fallback) {
        return has(key) ? require(key, "true or false", JsonNode::isBoolean).booleanValue() : fallback;
    }

    public String text(String key, String fallback) {
        return has(key) ? require(key, "a string", JsonNode::isTextual).textValue() : fallback;
    }

    /** A list of strings, empty if the key is absent. */
    public List<String> texts(String key) {
        if (!has(key)) {
            return List.of();
        }
        return require(key, "a list of strings", value -> isListOf(value, JsonNode::isTextual))
                .valueStream()
                .map(JsonNode::textValue)
                .toList();
    }

    /** A nested object, such as {@code rope_scaling}. */
    public Optional<ModelConfig> section(String key) {
        if (!has(key)) {
            return Optional.empty();
        }
        JsonNode section = require(key, "an object", JsonNode::isObject);
        return Optional.of(new ModelConfig(file, keyPrefix + key + ".", section, generationEosIds));
    }

    /** Compact JSON with sorted keys, so that reformatting the file does not change a fingerprint. */
    public String canonicalJson() {
        try {
            return JsonFiles.MAPPER
                    .writer()
                    .with(JsonNodeFeature.WRITE_PROPERTIES_SORTED)
                    .writeValueAsString(values);
        } catch (JsonProcessingException e) {
            throw new UncheckedIOException(e);
        }
    }

    private JsonNode require(String key, String expected, Predicate<JsonNode> valid) {
        if (!has(key)) {
            throw new ModelFileException("%s has no \"%s%s\"; set it to %s".formatted(file, keyPrefix, key, expected));
        }
        JsonNode value = values.get(key);
        if (!valid.test(value)) {
            String quoted = value.toString();
            if (quoted.length() > MAX_QUOTED_CHARS) {
                quoted = quoted.substring(0, MAX_QUOTED_CHARS) + "...";
            }
            throw new ModelFileException(
                    "%s: \"%s%s\" must be %s, but is %s".formatted(file, keyPrefix, key, expected, quoted));
        }
        return value;
    }

    private static boolean isInt(JsonNode value, int minimum) {
        return value.canConvertToExactIntegral() && value.canConvertToInt() && value.intValue() >= minimum;
    }

    private static boolean isFinite(JsonNode value) {
        return value.isNumber() && Double.isFinite(value.doubleValue());
    }

    private static boolean isListOf(JsonNode value, Predicate<JsonNode> valid) {
        return value.isArray() && value.valueStream().allMatch(valid);
    }
}
