package dev.headgate.engine.model;

import dev.headgate.engine.model.family.Families;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Program;
import java.util.Optional;

/** A model as its config describes it, before any weight is read. */
public interface Model {
    CacheLayout layout();

    int vocabulary();

    int contextLength();

    /** The longest context that may be asked for, which RoPE scaling can put above {@link #contextLength}. */
    default int maxContextLength() {
        return contextLength();
    }

    /** Whether its cache is in a format that only the GPU's kernels have. */
    boolean needsGpu();

    /** @throws ModelFileException if it is beyond the GPU's kernels */
    default void checkForGpu() {}

    /** Whether a checkpoint that matches the config may hold this tensor, though nothing loads it. */
    boolean spares(String tensor);

    /** The context at which a token's attention takes as much arithmetic as the rest of the model. */
    double attentionParityTokens();

    Weights weights(Checkpoint checkpoint);

    /** Why this many ranks cannot share the model, if they cannot. */
    Optional<String> indivisibleBy(int ranks);

    /** Loads the device's shard of the weights and records one step, whose share of {@code pool} is in {@code memory}. */
    Program compile(Device device, Weights weights, PoolShape pool, Device.Memory memory, int maxRows);

    /**
     * @param indexKeyType has no effect on a model without an indexer
     * @throws ModelFileException if Headgate cannot run this model as it was trained
     */
    static Model of(ModelConfig config, ElementType cacheType, ElementType indexKeyType) {
        return Families.read(config, cacheType, indexKeyType);
    }
}
