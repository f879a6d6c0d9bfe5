package dev.headgate.engine.model.quantized;

import dev.headgate.engine.model.CheckpointTensors;
import dev.headgate.engine.model.Encoding;
import dev.headgate.engine.model.TensorSource;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.TensorType;
import dev.headgate.runtime.Packing;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What {@code quantization_config} says of a checkpoint's projections. A module may be left plain, which its tensors show.
 *
 * @param encoding of a projection, once it is read
 * @param repacking null if its tensors are read as they are
 */
public record Quantization(
        Encoding plain, Encoding encoding, @Nullable Repacking repacking, PlainModules plainModules) {
    private static final int ALL = Integer.MAX_VALUE;

    private Quantization(Encoding plain, Encoding encoding, @Nullable Repacking repacking) {
        this(plain, encoding, repacking, new PlainModules(List.of()));
    }

    public static Quantization read(ModelConfig config) {
        Quantization method = method(config);
        return new Quantization(method.plain, method.encoding, method.repacking, PlainModules.read(config));
    }

    /** What a projection is expected to be. */
    public Encoding of(String module) {
        return plainModules.has(module) ? probablyPlain() : encoding;
    }

    /** Plain, unless its tensors say otherwise. */
    public Encoding probablyPlain() {
        return new Encoding(plain.type(), encoding.tile(), encoding.float8());
    }

    private static Quantization method(ModelConfig config) {
        Encoding plain = Encoding.plain(config);
        if (config.has("quantization")) {
            throw new ModelFileException(
                    config.origin() + ": checkpoints that MLX has quantised are not supported; use another release");
        }
        ModelConfig section = config.section("quantization_config").orElse(null);
        if (section == null) {
            return new Quantization(plain, plain, null);
        }
        String method = section.text("quant_method", "none");
        return switch (method) {
            case "fp8" -> float8(plain, tile(section, "weight_block_size").orElse(new Encoding.Tile(ALL, ALL)));
            case "mxfp4" -> new Quantization(plain, plain, new Mxfp4Experts());
            case "awq" -> integers(plain, IntegerWeights.awq(section));
            case "gptq" -> integers(plain, IntegerWeights.gptq(section));
            case "compressed-tensors" -> compressed(plain, section);
            default ->
                throw new ModelFileException(config.origin() + ": checkpoints quantised by the quant_method " + method
                        + " are not supported, only by fp8, mxfp4, awq, gptq and compressed-tensors");
        };
    }

    /** The same for the matrices of experts. */
    public Encoding ofExperts() {
        return repacking instanceof Mxfp4Experts ? new Encoding(TensorType.MXFP4, null, Packing.FLOAT8) : encoding;
    }

    public TensorSource source(CheckpointTensors stored) {
        return repacking == null ? stored : new RepackedTensors(stored, repacking);
    }

    /** Activations are never rounded to FP8 or by a fixed scale, so the scales for that go unused. */
    public static boolean spares(String tensor) {
        return tensor.matches(".*[.](input_scale|input_zero_point|k_scale|v_scale|kv_scale)");
    }

    private static Quantization float8(Encoding plain, Encoding.Tile tile) {
        return new Quantization(
                plain, new Encoding(TensorType.F8_E4M3, tile, Packing.SCALED_FLOAT8), new Float8Scales());
    }

    private static Quantization integers(Encoding plain, IntegerWeights weights) {
        return new Quantization(plain, new Encoding(weights.type(), null, Packing.FLOAT8), weights);
    }

    private static Quantization compressed(Encoding plain, ModelConfig section) {
        require(
                section,
                "sparsity_config",
                section.section("sparsity_config")
                        .map(sparsity -> sparsity.text("format", "dense"))
                        .orElse("dense")
                        .equals("dense"),
                "dense");
        require(
                section,
                "transform_config",
                section.section("transform_config")
                        .filter(transforms -> !transforms.keys().isEmpty())
                        .isEmpty(),
                "empty");
        List<ModelConfig> schemes = section.section("config_groups").stream()
                .flatMap(groups -> groups.keys().stream()
                        .flatMap(key -> groups.section(key).flatMap(group -> group.section("weights")).stream()))
                .toList();
        require(
                section,
                "config_groups",
                schemes.stream().map(ModelConfig::canonicalJson).distinct().count() == 1,
                "one scheme for all weights");
        ModelConfig weights = schemes.getFirst();
        String format = section.text("format", "");
        if (weights.text("type", "int").equals("int")) {
            require(
                    section,
                    "format",
                    List.of("pack-quantized", "int-quantized").contains(format),
                    "pack-quantized or int-quantized");
            return integers(plain, IntegerWeights.compressed(weights, format.equals("pack-quantized")));
        }
        require(
                section,
                "format",
                List.of("float-quantized", "naive-quantized").contains(format) && weights.positiveInt("num_bits") == 8,
                "float-quantized in 8 bits, or one of integers");
        String strategy = weights.text("strategy", "tensor");
        require(
                weights,
                "strategy",
                List.of("tensor", "channel", "block").contains(strategy),
                "tensor, channel or block");
        return float8(
                plain,
                tile(weights, "block_structure").orElse(new Encoding.Tile(strategy.equals("channel") ? 1 : ALL, ALL)));
    }

    private static Optional<Encoding.Tile> tile(ModelConfig section, String key) {
        List<Integer> sizes = section.counts(key);
        require(
                section,
                key,
                sizes.isEmpty() || (sizes.size() == 2 && !sizes.contains(0) && sizes.getLast() % Packing.GROUP == 0),
                "two sizes, the second a multiple of " + Packing.GROUP);
        return sizes.isEmpty() ? Optional.empty() : Optional.of(new Encoding.Tile(sizes.getFirst(), sizes.getLast()));
    }

    static void require(ModelConfig section, String key, boolean met, String wanted) {
        if (!met) {
            throw new ModelFileException(section.origin() + ": " + key + " in quantization_config must be " + wanted
                    + "; use another release of the model");
        }
    }
}
