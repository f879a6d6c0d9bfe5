package dev.headgate.engine.model.layer;

import dev.headgate.engine.model.Dimension;
import dev.headgate.engine.model.Encoding;
import dev.headgate.engine.model.Weights;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.ExpertOperations;
import dev.headgate.runtime.Gating;
import dev.headgate.runtime.Operations;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Gated MLPs of which a softmax chooses a few for each token. A rank holds whole ones.
 *
 * @param module their name in a layer
 * @param countKey the key of their number in the config
 * @param rescaled whether a token's weights sum to one
 * @param biased whether the router and the experts have biases
 */
public record Experts(
        String module,
        String router,
        String countKey,
        int count,
        int perToken,
        int width,
        Gating gating,
        boolean rescaled,
        boolean biased)
        implements Sublayer {
    public interface Routed {
        /**
         * Adds this rank's part to {@code out}.
         *
         * @param routerInput what the choice is made from
         */
        void add(Operations operations, Activations routerInput, Activations in, Activations out);
    }

    /** As Qwen's configs give them. */
    public static Experts read(ModelConfig config, boolean rescaled) {
        String countKey = config.has("num_local_experts") ? "num_local_experts" : "num_experts";
        int count = config.parts(countKey);
        return new Experts(
                "mlp.experts.",
                "mlp.gate",
                countKey,
                count,
                config.upTo("num_experts_per_tok", count),
                config.width("moe_intermediate_size"),
                Gating.SILU,
                rescaled,
                false);
    }

    @Override
    public double activeWidth() {
        return 3.0 * perToken * width + count;
    }

    @Override
    public List<Dimension> divided(int ranks) {
        return List.of(new Dimension(countKey, count));
    }

    @Override
    public Loaded load(Assembly assembly, String layer) {
        Routed routed = load(assembly, layer, assembly.filled(count, 1));
        return (operations, in, out) -> {
            operations.rows().scale(out, 0);
            routed.add(operations, in, in, out);
        };
    }

    /** @param factors on each expert's weight */
    public Routed load(Assembly assembly, String layer, Constants factors) {
        Device device = assembly.device();
        Weights weights = assembly.weights();
        int hidden = assembly.decoder().hidden();
        var choosing = new Weights.Part(layer + router, count);
        Matrix chooser = assembly.small(choosing);
        var softmax = new ExpertOperations.Softmax(
                biased ? weights.constants(device, ".bias", choosing) : assembly.filled(count, 0), factors, rescaled);

        int first = assembly.rank().first(count);
        List<String> held = IntStream.range(first, first + assembly.rank().size(count))
                .mapToObj(expert -> layer + module + expert + ".")
                .toList();
        Encoding encoding = assembly.decoder().quantization().ofExperts();
        var experts = new ExpertOperations.Experts(
                first,
                weights.matrices(
                        device,
                        encoding,
                        Weights.Inputs.whole(hidden),
                        held.stream()
                                .map(expert -> List.of(
                                        new Weights.Part(expert + "gate_proj", width),
                                        new Weights.Part(expert + "up_proj", width)))
                                .toList()),
                weights.matrices(
                        device,
                        encoding,
                        Weights.Inputs.whole(width),
                        held.stream()
                                .map(expert -> List.of(new Weights.Part(expert + "down_proj", hidden)))
                                .toList()),
                gating,
                biased ? biases(assembly, layer + module, first, held.size()) : null);

        Activations logits = assembly.preciseScratch("router logits", count);
        Activations routes = assembly.preciseScratch("routes", 2 * perToken);
        var scratch = new ExpertOperations.Scratch(
                assembly.routedScratch("gate and up", perToken, 2 * width),
                assembly.routedScratch("gated", perToken, width),
                assembly.routedScratch("outputs", perToken, hidden));
        return (operations, routerInput, in, out) -> {
            operations.project(routerInput, chooser, null, logits);
            operations.experts().route(logits, softmax, routes);
            operations.experts().add(in, routes, experts, scratch, out);
        };
    }

    /** A GGUF has those of the gates and the ups apart, while safetensors alternate them. */
    private ExpertOperations.Biases biases(Assembly assembly, String prefix, int first, int held) {
        Weights weights = assembly.weights();
        float[] widening = new float[held * 2 * width];
        boolean apart = weights.has(prefix + "gate_proj_bias", false);
        for (int half = 0; half < 2; half++) {
            float[] stored = apart
                    ? weights.floats(prefix + (half == 0 ? "gate" : "up") + "_proj_bias", count, width)
                    : weights.floats(prefix + "gate_up_proj_bias", count, 2 * width);
            for (int i = 0; i < held * width; i++) {
                int own = first * width + i;
                widening[(2 * (i / width) + half) * width + i % width] = stored[apart ? own : 2 * own + half];
            }
        }
        int hidden = assembly.decoder().hidden();
        float[] narrowing = weights.floats(prefix + "down_proj_bias", count, hidden);
        return new ExpertOperations.Biases(
                assembly.device().constants(widening),
                assembly.device().constants(Arrays.copyOfRange(narrowing, first * hidden, (first + held) * hidden)));
    }
}
