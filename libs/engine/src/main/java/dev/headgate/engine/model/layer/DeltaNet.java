package dev.headgate.engine.model.layer;

import dev.headgate.engine.model.Dimension;
import dev.headgate.engine.model.RowRuns;
import dev.headgate.engine.model.Weights;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.runtime.DeltaShape;
import dev.headgate.runtime.DeltaState;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.MixerOperations;
import dev.headgate.runtime.Shard;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/**
 * A gated delta net, whose state does not grow with the context. Ranks divide its key heads.
 *
 * @param ofGguf whether its decays are stored exponentiated and its value heads tiled, as llama.cpp's converter leaves them
 */
public record DeltaNet(int keyHeads, int valueHeads, int keySize, int valueSize, int taps, boolean ofGguf)
        implements Sublayer {
    public static DeltaNet read(ModelConfig config, boolean ofGguf) {
        var net = new DeltaNet(
                config.parts("linear_num_key_heads"),
                config.parts("linear_num_value_heads"),
                config.upTo("linear_key_head_dim", DeltaShape.MAX_KEY_SIZE),
                config.upTo("linear_value_head_dim", DeltaShape.MAX_VALUE_SIZE),
                config.upTo("linear_conv_kernel_dim", DeltaShape.MAX_TAPS),
                ofGguf);
        if (net.valueHeads % net.keyHeads != 0 || net.valueSize % DeltaShape.VALUE_ALIGNMENT != 0 || net.taps < 2) {
            throw new ModelFileException(config.origin()
                    + ": linear_num_key_heads must divide linear_num_value_heads, linear_value_head_dim must be a multiple of "
                    + DeltaShape.VALUE_ALIGNMENT + ", and linear_conv_kernel_dim at least 2");
        }
        return net;
    }

    DeltaShape shape(int layers, Shard shard) {
        return new DeltaShape(
                layers, shard.size(keyHeads), shard.size(valueHeads), keySize, valueSize, taps, isTiled());
    }

    /** Tiled heads do not lie side by side in the output's inputs, so they cannot be divided. */
    int divisibleHeads() {
        return isTiled() ? 1 : keyHeads;
    }

    private boolean isTiled() {
        return ofGguf && valueHeads > keyHeads;
    }

    @Override
    public double activeWidth() {
        return 2.0 * keyHeads * keySize + 3.0 * valueHeads * valueSize;
    }

    @Override
    public List<Dimension> divided(int ranks) {
        return List.of();
    }

    @Override
    public Loaded load(Assembly assembly, String layer) {
        String prefix = layer + "linear_attn.";
        Shard shard = assembly.places().shard;
        DeltaState state = assembly.places().states();
        int index = assembly.places().nextState();
        boolean completesCache = assembly.places().allTaken();
        boolean repeatsNeighbour = assembly.rank().index() % (assembly.rank().count() / shard.count()) != 0;
        int width = valueHeads * valueSize;
        int channels = shape(1, Shard.WHOLE).channels();

        // Newer GGUFs have the four projections as two tensors.
        boolean merged = assembly.weights().has(prefix + "in_proj_qkvz.weight", false);
        List<Weights.Part> inputs = new ArrayList<>(
                merged
                        ? channelsOf(prefix + "in_proj_qkvz", channels + width, shard)
                        : channelsOf(prefix + "in_proj_qkv", channels, shard));
        inputs.add(
                merged
                        ? new Weights.Part(
                                prefix + "in_proj_qkvz", channels + width, shard, RowRuns.of(channels, width))
                        : new Weights.Part(prefix + "in_proj_z", width, shard));
        Linear input = assembly.linear(false, inputs.toArray(Weights.Part[]::new));
        Matrix rating = assembly.weights().has(prefix + "in_proj_ba.weight", false)
                ? assembly.small(
                        new Weights.Part(prefix + "in_proj_ba", 2 * valueHeads, shard, RowRuns.of(0, valueHeads)),
                        new Weights.Part(
                                prefix + "in_proj_ba", 2 * valueHeads, shard, RowRuns.of(valueHeads, valueHeads)))
                : assembly.small(
                        new Weights.Part(prefix + "in_proj_b", valueHeads, shard),
                        new Weights.Part(prefix + "in_proj_a", valueHeads, shard));
        MixerOperations.DeltaWeights constants = constants(assembly, prefix, channels, shard);
        Constants norm = assembly.weights()
                .constants(assembly.device(), ".weight", new Weights.Part(prefix + "norm", valueSize));
        Linear output = assembly.output(prefix + "out_proj", width, shard, false);

        Activations mixed = assembly.scratch("delta inputs", input.weights().outputs());
        Activations rates = assembly.scratch("delta rates", rating.outputs());
        Activations gated = assembly.scratch("attended", shard.size(width));
        Activations gatesAndOutputs = assembly.scratch("delta outputs", 2 * gated.width());
        return (operations, in, out) -> {
            input.apply(operations, in, mixed);
            operations.project(in, rating, null, rates);
            operations.mixers().deltaRule(mixed, rates, constants, state, index, gatesAndOutputs);
            if (completesCache) {
                operations.cacheIsComplete();
            }
            operations.normalizeHeads(
                    gatesAndOutputs,
                    gated.width(),
                    shard.size(valueHeads),
                    norm,
                    assembly.decoder().epsilon());
            operations.gatedSilu(gatesAndOutputs, gated);
            output.apply(operations, gated, out);
            if (repeatsNeighbour) {
                operations.rows().scale(out, 0);
            }
        };
    }

    private MixerOperations.DeltaWeights constants(Assembly assembly, String prefix, int channels, Shard shard) {
        Weights weights = assembly.weights();
        float[] all = weights.floats(prefix + "conv1d.weight", channels, taps);
        FloatBuffer held = FloatBuffer.allocate(shard.size(all.length));
        channelsOf("", channels, shard).forEach(part -> held.put(all, part.stored(0) * taps, part.held() * taps));
        float[] decays = weights.floats(prefix + (ofGguf ? "A" : "A_log"), valueHeads);
        return new MixerOperations.DeltaWeights(
                assembly.device().constants(held.array()),
                assembly.constants(
                        Arrays.copyOfRange(
                                decays, shard.first(valueHeads), shard.first(valueHeads) + shard.size(valueHeads)),
                        decay -> ofGguf ? decay : -StrictMath.exp(decay)),
                weights.constants(assembly.device(), "", new Weights.Part(prefix + "dt_bias", valueHeads, shard)));
    }

    /** A shard's queries, keys and values. */
    private List<Weights.Part> channelsOf(String module, int outputs, Shard shard) {
        int keyWidth = keyHeads * keySize;
        return Stream.of(
                        RowRuns.of(0, keyWidth),
                        RowRuns.of(keyWidth, keyWidth),
                        RowRuns.of(2 * keyWidth, valueHeads * valueSize))
                .map(rows -> new Weights.Part(module, outputs, shard, rows))
                .toList();
    }
}
