package dev.headgate.engine.model.family;

import dev.headgate.engine.model.layer.Assembly;
import dev.headgate.engine.model.layer.DecoderLayer;
import dev.headgate.engine.model.layer.Sublayer;
import dev.headgate.engine.model.layer.Wiring;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Operations;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * Each sublayer has a norm before and after it, and each layer ends by scaling the stream.
 *
 * @param perLayerWidth of the embeddings that each layer has for itself; zero for none
 * @param logitCap infinite for none
 */
record GemmaWiring(int perLayerWidth, float logitCap) implements Wiring {
    private record Step(Constants before, Sublayer.Loaded sublayer, Constants after) {}

    private record Layer(Step mixer, Step mlp, Consumer<Operations> ownEmbedding, float factor) {}

    @Override
    public Loaded load(Assembly assembly, List<DecoderLayer> blocks) {
        PerLayerEmbeddings embeddings = perLayerWidth == 0 ? null : new PerLayerEmbeddings(assembly, perLayerWidth);
        List<Layer> layers = new ArrayList<>();
        for (int i = 0; i < blocks.size(); i++) {
            String prefix = Assembly.layer(i);
            layers.add(new Layer(
                    new Step(
                            assembly.norm(prefix + "input_layernorm"),
                            blocks.get(i).mixer().load(assembly, prefix),
                            assembly.norm(prefix + "post_attention_layernorm")),
                    new Step(
                            assembly.norm(prefix + "pre_feedforward_layernorm"),
                            blocks.get(i).mlp().load(assembly, prefix),
                            assembly.norm(prefix + "post_feedforward_layernorm")),
                    embeddings == null ? _ -> {} : embeddings.load(i),
                    assembly.weights().floats(prefix + "layer_scalar", 1)[0]));
        }
        Constants lastNorm = assembly.norm("model.norm");
        Activations normed = assembly.stream("normed");
        Activations update = assembly.stream("update");
        float epsilon = assembly.decoder().epsilon();
        return (operations, residual, head) -> {
            operations.rows().scale(residual, (float) Math.sqrt(residual.width()));
            if (embeddings != null) {
                embeddings.start(operations);
            }
            for (Layer layer : layers) {
                for (Step step : List.of(layer.mixer(), layer.mlp())) {
                    operations.addAndNormalize(residual, null, step.before(), epsilon, normed);
                    step.sublayer().apply(operations, normed, update);
                    operations.sumAcrossRanks(update);
                    operations.addAndNormalize(update, null, step.after(), epsilon, update);
                    operations.rows().add(update, 1, residual);
                }
                layer.ownEmbedding().accept(operations);
                operations.rows().scale(residual, layer.factor());
            }
            operations.addAndNormalize(residual, null, lastNorm, epsilon, normed);
            operations.sample(normed, head, logitCap);
        };
    }
}
