package dev.headgate.engine.model;

import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import java.util.Arrays;
import java.util.Optional;
import java.util.function.IntToDoubleFunction;
import java.util.stream.DoubleStream;

/** The rotary frequencies, in radians per token, and the factor on their sines and cosines. */
public record Rope(float[] frequencies, float amplitude) {

    /** Takes {@code rope_parameters}, as transformers 5 saves it, or the older {@code rope_scaling} and {@code rope_theta}. */
    public static Rope read(ModelConfig config, int headSize) {
        if (rotatedShare(config, 1) != 1) {
            throw new ModelFileException(
                    config.origin() + ": a partial_rotary_factor other than 1 is not supported for this family");
        }
        return partial(config, headSize, 1);
    }

    /** The same for a family that may rotate only the first channels of a head. */
    public static Rope partial(ModelConfig config, int headSize, double defaultShare) {
        int rotated = (int) (headSize * rotatedShare(config, defaultShare));
        if (rotated < 2 || rotated > headSize || rotated % 2 != 0) {
            throw new ModelFileException(config.origin()
                    + ": partial_rotary_factor must leave an even number of a head's channels, not " + rotated);
        }
        Optional<ModelConfig> section = section(config);
        return of(
                        section,
                        section.orElse(config).number("rope_theta", config.number("rope_theta", 10_000)),
                        rotated,
                        config)
                .divided(config, "rope_frequency_divisors");
    }

    /** For a family that has a section of {@code rope_parameters} for each type of layer. */
    public static Rope ofLayers(ModelConfig config, String layerType, int headSize) {
        ModelConfig rope = config.section("rope_parameters")
                .flatMap(all -> all.section(layerType))
                .orElseThrow(() ->
                        new ModelFileException(config.origin() + " has no \"rope_parameters." + layerType + "\""));
        double share = rope.number("partial_rotary_factor", 1);
        if (!type(rope).equals("proportional")) {
            return of(
                            Optional.of(rope),
                            rope.number("rope_theta"),
                            Math.clamp((long) (headSize * share), 2, headSize),
                            config)
                    .divided(rope, "rope_frequency_divisors");
        }
        // The whole head's pairs and frequencies, of which only the first turn.
        float[] frequencies = slowed(
                of(Optional.empty(), rope.number("rope_theta"), headSize, config).frequencies,
                rope.number("factor", 1),
                _ -> 1);
        Arrays.fill(
                frequencies, Math.clamp((long) (share * headSize / 2), 0, frequencies.length), frequencies.length, 0);
        return new Rope(frequencies, 1);
    }

    private static double rotatedShare(ModelConfig config, double byDefault) {
        return section(config)
                .orElse(config)
                .number("partial_rotary_factor", config.number("partial_rotary_factor", byDefault));
    }

    /** The longest context that the scaling provides for, as vLLM derives it. */
    public static int reach(ModelConfig config) {
        double scaled = section(config)
                .map(rope -> switch (type(rope)) {
                    case "linear" -> rope.number("factor") * config.contextLength();
                    case "yarn" -> yarnFactor(rope, config) * trainedLength(rope, config);
                    default -> 0.0;
                })
                .orElse(0.0);
        return (int) Math.max(scaled, config.contextLength());
    }

    private static Optional<ModelConfig> section(ModelConfig config) {
        return config.section("rope_scaling").or(() -> config.section("rope_parameters"));
    }

    private static String type(ModelConfig rope) {
        return rope.text("rope_type", rope.text("type", "default"));
    }

    private static int trainedLength(ModelConfig rope, ModelConfig config) {
        return rope.positiveInt("original_max_position_embeddings", config.contextLength());
    }

    private static double yarnFactor(ModelConfig rope, ModelConfig config) {
        return rope.has("factor") || !rope.has("original_max_position_embeddings")
                ? rope.number("factor")
                : (double) config.contextLength() / trainedLength(rope, config);
    }

    /** A GGUF has no keys for {@code llama3} scaling, but lists what it divides each frequency by. */
    private Rope divided(ModelConfig config, String key) {
        double[] divisors = config.numbers(key);
        if (divisors.length == 0) {
            return this;
        }
        if (divisors.length != frequencies.length || DoubleStream.of(divisors).anyMatch(divisor -> divisor <= 0)) {
            throw new ModelFileException(
                    config.origin() + ": " + key + " must be " + frequencies.length + " positive numbers");
        }
        float[] divided = new float[frequencies.length];
        for (int i = 0; i < divided.length; i++) {
            divided[i] = (float) (frequencies[i] / divisors[i]);
        }
        return new Rope(divided, amplitude);
    }

    /** @param headSize how many channels are rotated */
    static Rope of(Optional<ModelConfig> section, double theta, int headSize, ModelConfig config) {
        ModelConfig rope = section.orElse(config);
        float[] frequencies = new float[headSize / 2];
        for (int i = 0; i < frequencies.length; i++) {
            frequencies[i] = 1 / (float) StrictMath.pow(theta, 2f * i / headSize);
        }
        String type = section.isEmpty() ? "default" : type(rope);
        int trainedLength = trainedLength(rope, config);
        return switch (type) {
            case "default" -> new Rope(frequencies, 1);
            case "linear" -> new Rope(slowed(frequencies, rope.number("factor"), _ -> 1), 1);
            case "longrope", "su" -> longRope(frequencies, rope, config);
            case "llama3" -> llama3(frequencies, rope, trainedLength);
            case "yarn" -> yarn(frequencies, rope, yarnFactor(rope, config), theta, trainedLength);
            default ->
                throw new ModelFileException(config.origin() + ": RoPE scaling " + type
                        + " is not supported, only linear, llama3, longrope and yarn");
        };
    }

    /** Cached keys cannot change their factors once a sequence grows long, so those for the model's whole context hold throughout. */
    private static Rope longRope(float[] frequencies, ModelConfig rope, ModelConfig config) {
        int trainedLength = config.positiveInt("original_max_position_embeddings", trainedLength(rope, config));
        double factor = rope.number("factor", (double) config.contextLength() / trainedLength);
        double amplitude = factor <= 1 ? 1 : Math.sqrt(1 + StrictMath.log(factor) / StrictMath.log(trainedLength));
        String key = config.contextLength() > trainedLength ? "long_factor" : "short_factor";
        if (!rope.has(key) || rope.has("long_mscale")) {
            throw new ModelFileException(config.origin() + ": longrope needs " + key + ", and cannot have long_mscale");
        }
        return new Rope(frequencies, (float) rope.number("attention_factor", amplitude)).divided(rope, key);
    }

    private static Rope llama3(float[] frequencies, ModelConfig rope, int trainedLength) {
        double low = rope.number("low_freq_factor");
        double high = rope.number("high_freq_factor");
        return new Rope(
                slowed(frequencies, rope.number("factor"), i -> {
                    double turns = trainedLength * (double) frequencies[i] / (2 * Math.PI);
                    return (high - turns) / (high - low);
                }),
                1);
    }

    private static Rope yarn(float[] frequencies, ModelConfig rope, double factor, double theta, int trainedLength) {
        double fast = pairThatTurns(rope.number("beta_fast", 32), frequencies.length, theta, trainedLength);
        double slow = pairThatTurns(rope.number("beta_slow", 1), frequencies.length, theta, trainedLength);
        boolean truncate = rope.flag("truncate", true);
        double first = Math.max(truncate ? Math.floor(fast) : fast, 0);
        double last = Math.min(truncate ? Math.ceil(slow) : slow, 2 * frequencies.length - 1);
        double amplitude = rope.has("mscale") && rope.has("mscale_all_dim")
                ? yarnAmplitude(factor, rope.number("mscale")) / yarnAmplitude(factor, rope.number("mscale_all_dim"))
                : yarnAmplitude(factor, 1);
        return new Rope(slowed(frequencies, factor, i -> (i - first) / Math.max(last - first, 0.001)), (float)
                rope.number("attention_factor", amplitude));
    }

    private static double pairThatTurns(double turns, int pairs, double theta, int length) {
        return pairs * StrictMath.log(length / (turns * 2 * Math.PI)) / StrictMath.log(theta);
    }

    private static double yarnAmplitude(double factor, double weight) {
        return factor <= 1 ? 1 : 0.1 * weight * StrictMath.log(factor) + 1;
    }

    /** Moves each frequency, by its share of the way, towards itself divided by {@code factor}. */
    private static float[] slowed(float[] frequencies, double factor, IntToDoubleFunction shares) {
        float[] slowed = new float[frequencies.length];
        for (int i = 0; i < slowed.length; i++) {
            double share = Math.clamp(shares.applyAsDouble(i), 0, 1);
            slowed[i] = (float) (frequencies[i] * (1 - share + share / factor));
        }
        return slowed;
    }
}
