package dev.headgate.engine.model.layer;

import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.runtime.KvShape;

/** The heads of grouped-query attention. */
public record Heads(int queries, int kv, int size) {
    /** @param defaultSize zero for the model's width over the heads */
    public static Heads read(ModelConfig config, int defaultSize) {
        int queries = config.parts("num_attention_heads");
        return read(
                config,
                "num_key_value_heads",
                queries,
                "head_dim",
                defaultSize > 0 ? defaultSize : config.width("hidden_size") / queries);
    }

    public static Heads read(ModelConfig config, String kvKey, int defaultKv, String sizeKey, int defaultSize) {
        return new Heads(
                        config.parts("num_attention_heads"),
                        config.positiveInt(kvKey, defaultKv),
                        config.positiveInt(sizeKey, defaultSize))
                .checked(config, kvKey);
    }

    public Heads checked(ModelConfig config, String kvKey) {
        if (queries % kv != 0) {
            throw new ModelFileException(config.origin() + ": " + kvKey + " (" + kv
                    + ") does not divide num_attention_heads (" + queries + ")");
        }
        if (size == 0 || size % 2 != 0 || size > KvShape.MAX_HEAD_SIZE) {
            throw new ModelFileException(config.origin() + ": the head size (" + size + ") must be even, from 2 to "
                    + KvShape.MAX_HEAD_SIZE);
        }
        return this;
    }

    int queryWidth() {
        return queries * size;
    }

    int kvWidth() {
        return kv * size;
    }
}
