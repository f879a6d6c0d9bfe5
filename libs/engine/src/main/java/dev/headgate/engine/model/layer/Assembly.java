package dev.headgate.engine.model.layer;

import dev.headgate.engine.model.Rope;
import dev.headgate.engine.model.Weights;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.Shard;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.DoubleUnaryOperator;

/** One rank's model while it is loaded: its weights, the scratch that its layers share, and their places in the cache. */
public final class Assembly {
    private final Decoder decoder;
    private final Device device;
    private final Weights weights;
    private final int maxRows;
    private final CachePlan.Places places;
    private final Map<List<?>, Activations> scratch = new HashMap<>();
    private final Map<Rope, Activations> angles = new LinkedHashMap<>();
    private final List<Consumer<Operations>> prologue = new ArrayList<>();

    Assembly(Decoder decoder, Device device, Weights weights, int maxRows, CachePlan.Places places) {
        this.decoder = decoder;
        this.device = device;
        this.weights = weights;
        this.maxRows = maxRows;
        this.places = places;
    }

    public static String layer(int index) {
        return "model.layers." + index + ".";
    }

    public Decoder decoder() {
        return decoder;
    }

    public Device device() {
        return device;
    }

    public Weights weights() {
        return weights;
    }

    Shard rank() {
        return device.rank();
    }

    CachePlan.Places places() {
        return places;
    }

    public Activations residual() {
        return stream("residual");
    }

    /** Scratch of the model's width. */
    public Activations stream(String use) {
        return scratch(use, decoder.hidden());
    }

    /** The same for every layer that names this use and width. */
    public Activations scratch(String use, int width) {
        return scratch.computeIfAbsent(List.of(use, width), _ -> device.activations(maxRows, width));
    }

    Activations preciseScratch(String use, int width) {
        return scratch.computeIfAbsent(List.of(use, width), _ -> device.preciseActivations(maxRows, width));
    }

    Activations routedScratch(String use, int experts, int width) {
        return scratch.computeIfAbsent(
                List.of(use, width, experts), _ -> device.routedActivations(maxRows, experts, width));
    }

    /** Each step works them out once, for all layers with this RoPE. */
    Activations angles(Rope rope) {
        return angles.computeIfAbsent(rope, _ -> {
            Constants frequencies = device.constants(rope.frequencies());
            Activations out = device.activations(maxRows, 2 * frequencies.length());
            prologue.add(operations -> operations.rotaryAngles(frequencies, rope.amplitude(), out));
            return out;
        });
    }

    void recordPrologue(Operations operations) {
        prologue.forEach(step -> step.accept(operations));
    }

    /** A projection of the stream. */
    public Linear linear(boolean biased, Weights.Part... parts) {
        return linear(Weights.Inputs.whole(decoder.hidden()), biased, parts);
    }

    /** A projection back to the stream, from a shard of its inputs. The sum over the ranks must hold the bias once. */
    public Linear output(String module, int inputs, Shard shard, boolean biased) {
        return linear(
                new Weights.Inputs(inputs, shard),
                biased && rank().index() == 0,
                new Weights.Part(module, decoder.hidden()));
    }

    private Linear linear(Weights.Inputs inputs, boolean biased, Weights.Part... parts) {
        return new Linear(
                weights.matrix(device, decoder.quantization().of(parts[0].module()), inputs, parts),
                biased ? weights.constants(device, ".bias", parts) : null);
    }

    /** A small projection of the stream, which quantisers leave plain unless its tensors say otherwise. */
    Matrix small(Weights.Part... parts) {
        return weights.matrix(device, decoder.quantization().probablyPlain(), decoder.hidden(), parts);
    }

    /** A row for each token, of which this rank holds its shard. */
    public Matrix table(String module, int width) {
        return weights.matrix(
                device, decoder.quantization().plain(), width, new Weights.Part(module, decoder.vocabulary(), rank()));
    }

    public Constants norm(String module) {
        return norm(module, decoder.hidden(), 1);
    }

    /** With its weights times {@code factor}. */
    public Constants norm(String module, int width, float factor) {
        return constants(weights.floats(module + ".weight", width), weight -> (weight + decoder.normOffset()) * factor);
    }

    public Constants constants(float[] values, DoubleUnaryOperator change) {
        float[] changed = new float[values.length];
        for (int i = 0; i < values.length; i++) {
            changed[i] = (float) change.applyAsDouble(values[i]);
        }
        return device.constants(changed);
    }

    Constants filled(int length, float value) {
        return constants(new float[length], _ -> value);
    }
}
