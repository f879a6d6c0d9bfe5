package dev.headgate.engine.model;

import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.TensorType;
import dev.headgate.runtime.Packing;
import org.jspecify.annotations.Nullable;

/**
 * How config.json says that a matrix is stored. A checkpoint may differ.
 *
 * @param tile what one scale of an FP8 matrix covers; null for a matrix that must not be FP8 or FP4
 * @param float8 how an FP8 matrix is held
 */
public record Encoding(TensorType type, @Nullable Tile tile, Packing float8) {
    public record Tile(int rows, int columns) {}

    Encoding(TensorType type, @Nullable Tile tile) {
        this(type, tile, Packing.FLOAT8);
    }

    /** The type of the weights that are not quantised. */
    public static Encoding plain(ModelConfig config) {
        return new Encoding(
                switch (config.text("dtype", config.text("torch_dtype", "bfloat16"))) {
                    case "float32" -> TensorType.F32;
                    case "float16" -> TensorType.F16;
                    default -> TensorType.BF16;
                },
                null);
    }
}
