package dev.headgate.engine.model.layer;

import dev.headgate.engine.model.Dimension;
import dev.headgate.engine.model.Weights;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Matrix;
import java.util.List;
import java.util.stream.Stream;

/** Routed experts, and one more that every token meets, weighted by a gate of its own. */
public record ExpertsWithShared(Experts routed, GatedMlp shared) implements Sublayer {
    @Override
    public double activeWidth() {
        return routed.activeWidth() + shared.activeWidth();
    }

    @Override
    public List<Dimension> divided(int ranks) {
        return Stream.of(routed, shared)
                .flatMap(part -> part.divided(ranks).stream())
                .toList();
    }

    @Override
    public Loaded load(Assembly assembly, String layer) {
        Loaded common = shared.load(assembly, layer);
        Matrix gate = assembly.small(new Weights.Part(layer + "mlp.shared_expert_gate", 1));
        Experts.Routed chosen = routed.load(assembly, layer, assembly.filled(routed.count(), 1));
        Activations weight = assembly.scratch("shared expert's gate", 1);
        return (operations, in, out) -> {
            common.apply(operations, in, out);
            operations.project(in, gate, null, weight);
            operations.rows().weighBySigmoid(weight, out);
            chosen.add(operations, in, in, out);
        };
    }
}
