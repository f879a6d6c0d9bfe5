package dev.headgate.engine.model.layer;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import java.util.ArrayList;
import java.util.List;

/** Llama's wiring: each sublayer reads the normalised stream, and adds to it. */
public record PreNorm() implements Wiring {
    private record Step(Constants norm, Sublayer.Loaded sublayer) {}

    @Override
    public Loaded load(Assembly assembly, List<DecoderLayer> blocks) {
        List<Step> steps = new ArrayList<>();
        for (int i = 0; i < blocks.size(); i++) {
            String layer = Assembly.layer(i);
            steps.add(new Step(
                    assembly.norm(layer + "input_layernorm"),
                    blocks.get(i).mixer().load(assembly, layer)));
            steps.add(new Step(
                    assembly.norm(layer + "post_attention_layernorm"),
                    blocks.get(i).mlp().load(assembly, layer)));
        }
        Constants lastNorm = assembly.norm("model.norm");
        Activations normed = assembly.stream("normed");
        Activations update = assembly.stream("update");
        float epsilon = assembly.decoder().epsilon();
        return (operations, residual, head) -> {
            Activations pending = null;
            for (Step step : steps) {
                operations.addAndNormalize(residual, pending, step.norm(), epsilon, normed);
                step.sublayer().apply(operations, normed, update);
                operations.sumAcrossRanks(update);
                pending = update;
            }
            operations.addAndNormalize(residual, pending, lastNorm, epsilon, normed);
            operations.sample(normed, head);
        };
    }
}
