package dev.headgate.engine.model;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.ExpertOperations;
import dev.headgate.runtime.ExpertOperations.Routing;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.Shard;
import java.util.List;
import java.util.stream.IntStream;

/**
 * DeepSeek-V4's MLP: one expert that all tokens share, and a few of many that are routed. A rank holds a shard of the
 * shared one's width, and whole routed ones.
 */
final class DeepseekExperts {
    record Layer(Matrix gate, Routing routing, ExpertOperations.Experts shared, ExpertOperations.Experts routed) {}

    private final DeepseekConfig config;
    private final DeepseekConfig.Experts sizes;
    private final Device device;
    private final Weights weights;
    private final Shard rank;
    private final Activations logits;
    private final Activations routes;
    private final ExpertOperations.Scratch scratch;
    private final Activations sharedGateAndUp;
    private final Activations sharedGated;

    DeepseekExperts(DeepseekConfig config, Device device, Weights weights, int maxRows) {
        this.config = config;
        this.sizes = config.experts();
        this.device = device;
        this.weights = weights;
        rank = device.rank();
        logits = device.preciseActivations(maxRows, sizes.count());
        routes = device.preciseActivations(maxRows, 2 * sizes.perToken());
        scratch = new ExpertOperations.Scratch(
                device.routedActivations(maxRows, sizes.perToken(), 2 * sizes.intermediate()),
                device.routedActivations(maxRows, sizes.perToken(), sizes.intermediate()),
                device.routedActivations(maxRows, sizes.perToken(), config.hidden()));
        boolean alone = rank.count() == 1;
        sharedGated = alone ? scratch.gated() : device.activations(maxRows, rank.size(sizes.intermediate()));
        sharedGateAndUp = alone ? scratch.gateAndUp() : device.activations(maxRows, 2 * sharedGated.width());
    }

    Layer layer(int index, String prefix) {
        int first = rank.first(sizes.count());
        return new Layer(
                weights.matrix(
                        device,
                        config.encodings().small(),
                        config.hidden(),
                        new Weights.Part(prefix + "gate", sizes.count())),
                sizes.byToken().get(index)
                        ? new Routing.ByToken(weights.indices(
                                device, prefix + "gate.tid2eid", config.vocabulary(), sizes.perToken(), sizes.count()))
                        : new Routing.Learned(weights.constants(device, prefix + "gate.bias", sizes.count())),
                load(config.encodings().large(), rank, 0, List.of(prefix + "shared_experts.")),
                load(
                        config.encodings().experts(),
                        Shard.WHOLE,
                        first,
                        IntStream.range(first, first + rank.size(sizes.count()))
                                .mapToObj(i -> prefix + "experts." + i + ".")
                                .toList()));
    }

    /** {@code out} is this rank's part of the sum. */
    void apply(Operations operations, Layer layer, Activations in, Activations out) {
        operations.project(in, layer.shared().gateAndUp().getFirst(), null, sharedGateAndUp);
        operations.gatedSilu(sharedGateAndUp, sizes.limit(), sharedGated);
        operations.project(sharedGated, layer.shared().down().getFirst(), null, out);

        operations.project(in, layer.gate(), null, logits);
        operations.experts().route(logits, layer.routing(), sizes.totalWeight(), routes);
        operations.experts().add(in, routes, layer.routed(), scratch, out);
    }

    private ExpertOperations.Experts load(Encoding encoding, Shard width, int first, List<String> experts) {
        int inner = sizes.intermediate();
        List<List<Weights.Part>> gateAndUp = experts.stream()
                .map(expert -> List.of(
                        new Weights.Part(expert + "w1", inner, width), new Weights.Part(expert + "w3", inner, width)))
                .toList();
        List<List<Weights.Part>> down = experts.stream()
                .map(expert -> List.of(new Weights.Part(expert + "w2", config.hidden())))
                .toList();
        return new ExpertOperations.Experts(
                first,
                weights.matrices(device, encoding, Weights.Inputs.whole(config.hidden()), gateAndUp),
                weights.matrices(device, encoding, new Weights.Inputs(inner, width), down),
                sizes.limit());
    }
}
