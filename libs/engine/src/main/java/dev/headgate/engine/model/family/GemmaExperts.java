package dev.headgate.engine.model.family;

import dev.headgate.engine.model.Dimension;
import dev.headgate.engine.model.Weights;
import dev.headgate.engine.model.layer.Assembly;
import dev.headgate.engine.model.layer.Experts;
import dev.headgate.engine.model.layer.GatedMlp;
import dev.headgate.engine.model.layer.Sublayer;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import java.util.List;
import java.util.stream.Stream;

/** Gemma 4's MLP beside its experts, each with norms of its own. The experts read the stream itself. */
record GemmaExperts(GatedMlp mlp, Experts experts) implements Sublayer {
    @Override
    public double activeWidth() {
        return mlp.activeWidth() + experts.activeWidth();
    }

    @Override
    public List<Dimension> divided(int ranks) {
        return Stream.of(mlp, experts)
                .flatMap(part -> part.divided(ranks).stream())
                .toList();
    }

    @Override
    public Loaded load(Assembly assembly, String layer) {
        int hidden = assembly.decoder().hidden();
        float epsilon = assembly.decoder().epsilon();
        Weights weights = assembly.weights();
        Loaded dense = mlp.load(assembly, layer);
        Constants afterDense = assembly.norm(layer + "post_feedforward_layernorm_1");
        Constants beforeRouter =
                assembly.constants(weights.floats(layer + "router.scale", hidden), scale -> scale / Math.sqrt(hidden));
        Constants beforeExperts = assembly.norm(layer + "pre_feedforward_layernorm_2");
        Experts.Routed routed = experts.load(
                assembly,
                layer,
                assembly.device().constants(weights.floats(layer + "router.per_expert_scale", experts.count())));
        Constants afterExperts = assembly.norm(layer + "post_feedforward_layernorm_2");
        Activations residual = assembly.residual();
        Activations routerInput = assembly.stream("router input");
        Activations chosen = assembly.stream("experts' sum");
        boolean reports = assembly.device().rank().index() == 0;
        return (operations, in, out) -> {
            dense.apply(operations, in, out);
            operations.sumAcrossRanks(out);
            operations.addAndNormalize(out, null, afterDense, epsilon, out);

            operations.addAndNormalize(residual, null, beforeRouter, epsilon, routerInput);
            operations.addAndNormalize(residual, null, beforeExperts, epsilon, in);
            operations.rows().scale(chosen, 0);
            routed.add(operations, routerInput, in, chosen);
            operations.sumAcrossRanks(chosen);
            operations.addAndNormalize(chosen, null, afterExperts, epsilon, chosen);
            operations.rows().add(chosen, 1, out);
            // The norms needed whole sums, so every rank has the result, and only one may count it.
            if (!reports) {
                operations.rows().scale(out, 0);
            }
        };
    }
}
