package dev.headgate.engine.model;

import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.Shard;
import dev.headgate.runtime.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The memory that each rank takes for a model, beside its cache. It comes from the loader itself, run without reading a
 * weight, which so also checks every tensor's name, shape and type.
 *
 * @param unusedTensors those of the checkpoint that the config does not account for
 */
public record Footprint(long weightBytes, long scratchBytesPerToken, List<String> unusedTensors) {
    /** The CPU keeps weights as they are stored. */
    public static Footprint onCpu(Model model, Weights weights, int ranks) {
        return measure(model, weights, ranks, null);
    }

    /** A GPU converts those that are not packed to the type that it computes in. */
    public static Footprint onGpu(Model model, Weights weights, int ranks, ElementType computeType) {
        model.checkForGpu();
        return measure(model, weights, ranks, computeType);
    }

    /** The digest that loading the whole model would give, which no rank of several does. It reads every tensor. */
    public static String digest(Model model, Weights weights) {
        Weights read = weights.forDigest();
        new Tally(Shard.WHOLE, null).load(model, read);
        return read.digest();
    }

    private static Footprint measure(Model model, Weights weights, int ranks, @Nullable ElementType gpuType) {
        Weights outline = weights.outline();
        Tally tally = new Tally(Shard.WHOLE, gpuType).load(model, outline);
        List<String> unused =
                outline.unused().stream().filter(name -> !model.spares(name)).toList();
        if (ranks > 1) {
            // The first rank is the largest, by the biases that must be added once.
            tally = new Tally(new Shard(0, ranks), gpuType).load(model, outline);
        }
        return new Footprint(tally.weightBytes, tally.scratchBytes, unused);
    }

    /** A device that only adds up what it is asked for. */
    private static final class Tally implements Device {
        private record Nothing(int outputs, int inputs) implements Matrix {
            @Override
            public void write(int firstOutput, MemorySegment rows) {
                throw new IllegalStateException("an outline has no rows to write");
            }
        }

        private final Shard rank;
        private final @Nullable ElementType gpuType;
        private long weightBytes;
        private long scratchBytes;

        Tally(Shard rank, @Nullable ElementType gpuType) {
            this.rank = rank;
            this.gpuType = gpuType;
        }

        Tally load(Model model, Weights weights) {
            var pool = new PoolShape(model.layout(), 1, 1);
            model.compile(this, weights, pool, allocate(pool.bytes()), 1);
            return this;
        }

        @Override
        public Shard rank() {
            return rank;
        }

        @Override
        public String description() {
            return "tally";
        }

        @Override
        public String numerics() {
            return "none";
        }

        @Override
        public List<Matrix> matrices(int count, int outputs, int inputs, WeightFormat format) {
            return add(count, outputs, inputs, gpuType == null ? format : format.onGpu(gpuType));
        }

        @Override
        public Matrix stack(int inputs, List<Band> bands) {
            bands.forEach(band -> matrix(
                    band.outputs(),
                    inputs,
                    gpuType != null && band.format() instanceof BlockFormat ? gpuType : band.format()));
            return new Nothing(bands.stream().mapToInt(Band::outputs).sum(), inputs);
        }

        @Override
        public Matrix preciseMatrix(int outputs, int inputs, ElementType type) {
            return add(1, outputs, inputs, gpuType == null ? type : ElementType.FLOAT32)
                    .getFirst();
        }

        private List<Matrix> add(int count, int outputs, int inputs, WeightFormat held) {
            weightBytes += held.rowBytes(inputs) * outputs * count;
            return Collections.nCopies(count, new Nothing(outputs, inputs));
        }

        @Override
        public Constants constants(float[] values) {
            weightBytes += ElementType.FLOAT32.rowBytes(values.length);
            return () -> values.length;
        }

        @Override
        public Activations activations(int maxRows, int width) {
            scratchBytes +=
                    maxRows * requireNonNullElse(gpuType, ElementType.FLOAT32).rowBytes(width);
            return () -> width;
        }

        @Override
        public Activations preciseActivations(int maxRows, int width) {
            scratchBytes += maxRows * ElementType.FLOAT32.rowBytes(width);
            return () -> width;
        }

        @Override
        public Activations routedActivations(int maxRows, int experts, int width) {
            return activations(gpuType == null ? maxRows : maxRows * experts, width);
        }

        @Override
        public Memory allocate(long bytes) {
            return () -> bytes;
        }

        @Override
        public Program compile(int maxRows, Consumer<Operations> step) {
            return _ -> {
                throw new IllegalStateException("a tally runs nothing");
            };
        }

        @Override
        public void close() {}
    }
}
