package dev.headgate.engine.model.layer;

import dev.headgate.engine.model.Dimension;
import dev.headgate.engine.model.RowRuns;
import dev.headgate.engine.model.Weights;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Gating;
import dev.headgate.runtime.Shard;
import java.util.List;

/**
 * Ranks divide its width.
 *
 * @param module its name in a layer
 * @param widthKey the key of its width in the config
 * @param fused whether one tensor has the rows of the gates, then those of the ups
 */
public record GatedMlp(String module, String widthKey, int width, Gating gating, boolean biased, boolean fused)
        implements Sublayer {
    public static GatedMlp read(ModelConfig config, boolean biased, boolean fused) {
        return new GatedMlp("mlp.", "intermediate_size", config.width("intermediate_size"), Gating.SILU, biased, fused);
    }

    @Override
    public double activeWidth() {
        return 3.0 * width;
    }

    @Override
    public List<Dimension> divided(int ranks) {
        return List.of(new Dimension(widthKey, width));
    }

    @Override
    public Loaded load(Assembly assembly, String layer) {
        String prefix = layer + module;
        Linear widening = assembly.linear(
                biased, half(prefix, "gate_proj", 0, assembly.rank()), half(prefix, "up_proj", width, assembly.rank()));
        Linear narrowing = assembly.output(prefix + "down_proj", width, assembly.rank(), biased);
        Activations gated = assembly.scratch("gated", assembly.rank().size(width));
        Activations gateAndUp = assembly.scratch("gate and up", 2 * gated.width());
        return (operations, in, out) -> {
            widening.apply(operations, in, gateAndUp);
            operations.rows().gate(gateAndUp, gating, gated);
            narrowing.apply(operations, gated, out);
        };
    }

    private Weights.Part half(String prefix, String name, int firstRow, Shard rank) {
        return fused
                ? new Weights.Part(prefix + "gate_up_proj", 2 * width, rank, RowRuns.of(firstRow, width))
                : new Weights.Part(prefix + name, width, rank);
    }
}
