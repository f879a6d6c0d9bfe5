package dev.headgate.engine.model.family;

import dev.headgate.engine.model.Weights;
import dev.headgate.engine.model.layer.Assembly;
import dev.headgate.engine.model.layer.Decoder;
import dev.headgate.engine.model.layer.Linear;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.Gating;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.RowOperations;
import dev.headgate.runtime.Shard;
import java.util.function.Consumer;

/** The small embeddings that each layer of Gemma 4's edge models adds to the stream, through a gate. */
final class PerLayerEmbeddings {
    private final Assembly assembly;
    private final int width;
    private final Matrix table;
    private final Linear projection;
    private final Constants norm;
    private final Activations looked;

    /** Every layer's, side by side. */
    private final Activations inputs;

    PerLayerEmbeddings(Assembly assembly, int width) {
        int all = assembly.decoder().layers() * width;
        this.assembly = assembly;
        this.width = width;
        this.table = assembly.table("model.embed_tokens_per_layer", all);
        this.projection = assembly.linear(false, new Weights.Part("model.per_layer_model_projection", all));
        this.norm = assembly.norm("model.per_layer_projection_norm", width, (float) Math.sqrt(0.5));
        this.looked = assembly.scratch("per-layer embeddings", all);
        this.inputs = assembly.scratch("per-layer inputs", all);
    }

    /** From the scaled embeddings in the stream. */
    void start(Operations operations) {
        Decoder decoder = assembly.decoder();
        projection.apply(operations, assembly.residual(), inputs);
        // The projection is to be divided by the root of the stream's width first, which only the epsilon can tell.
        operations.normalizeHeads(inputs, 0, decoder.layers(), norm, decoder.epsilon() * decoder.hidden());
        operations.embed(table, looked);
        operations.rows().add(looked, (float) Math.sqrt(width / 2.0), inputs);
    }

    Consumer<Operations> load(int layer) {
        String prefix = Assembly.layer(layer);
        Linear gate = assembly.linear(false, new Weights.Part(prefix + "per_layer_input_gate", width));
        Linear output = assembly.output(prefix + "per_layer_projection", width, Shard.WHOLE, false);
        Constants after = assembly.norm(prefix + "post_per_layer_input_norm");
        Activations gated = assembly.scratch("per-layer gate", width);
        Activations gateAndInput = assembly.scratch("per-layer gate and input", 2 * width);
        Activations update = assembly.stream("update");
        return operations -> {
            RowOperations rows = operations.rows();
            gate.apply(operations, assembly.residual(), gated);
            rows.copy(gated, 0, gateAndInput, 0, width);
            rows.copy(inputs, layer * width, gateAndInput, width, width);
            rows.gate(gateAndInput, Gating.GELU, gated);
            output.apply(operations, gated, update);
            operations.addAndNormalize(update, null, after, assembly.decoder().epsilon(), update);
            rows.add(update, 1, assembly.residual());
        };
    }
}
