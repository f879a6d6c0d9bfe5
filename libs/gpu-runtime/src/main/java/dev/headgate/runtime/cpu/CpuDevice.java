package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.Shard;
import dev.headgate.runtime.WeightFormat;
import dev.headgate.runtime.cpu.product.KernelSet;
import dev.headgate.runtime.cpu.simd.Simd;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** The host's cores. Activations are float32 whatever the weights are, and a launch returns when its work is done. */
public final class CpuDevice implements Device {
    /** Raised whenever a kernel's rounding or the arrangement of KV bytes changes. */
    private static final int NUMERICS_VERSION = 2;

    private final NativeMemory memory = new NativeMemory();
    private final KernelSet kernels;
    private final PackedWeights weights;
    private final ComputePool pool;
    private final MatrixProduct product;
    private final Collectives collectives;
    private boolean open = true;

    public CpuDevice(int threads) {
        this(threads, Collectives.alone());
    }

    /** One of several ranks, whose products never round their rows. */
    public CpuDevice(int threads, Collectives collectives) {
        this(threads, collectives, KernelSet.ofThisHost(false));
    }

    public CpuDevice(int threads, Collectives collectives, KernelSet kernels) {
        this.kernels = kernels;
        this.weights = new PackedWeights(kernels);
        this.collectives = collectives;
        this.pool = new ComputePool(threads);
        this.product = new MatrixProduct(pool, memory);
    }

    @Override
    public String description() {
        return "cpu (" + pool.threads() + " threads, " + Simd.FLOATS.vectorBitSize() + "-bit vectors)";
    }

    @Override
    public Shard rank() {
        return collectives.rank();
    }

    /** It depends on the formats of the matrices, so ask once they exist. */
    @Override
    public String numerics() {
        // Sums are split over the lanes, so their last bits depend on the width.
        return "cpu-" + NUMERICS_VERSION + "-" + Simd.FLOATS.vectorBitSize() + "bit" + kernels.numerics();
    }

    @Override
    public String kernels() {
        return kernels.name();
    }

    public PackedWeights weights() {
        return weights;
    }

    @Override
    public Matrix stack(int inputs, List<Band> bands) {
        return weights.add(inputs, bands);
    }

    @Override
    public List<Matrix> matrices(int count, int outputs, int inputs, WeightFormat format) {
        return Stream.generate(() -> stack(inputs, List.of(new Band(outputs, format))))
                .limit(count)
                .toList();
    }

    @Override
    public Constants constants(float[] values) {
        return new CpuConstants(values.clone());
    }

    @Override
    public Activations activations(int maxRows, int width) {
        return new CpuActivations(maxRows, width);
    }

    /** Experts run one at a time, so none has more rows than the step. */
    @Override
    public Activations routedActivations(int maxRows, int experts, int width) {
        return activations(maxRows, width);
    }

    @Override
    public CpuMemory allocate(long bytes) {
        return new CpuMemory(memory.allocate(bytes));
    }

    @Override
    public Program compile(int maxRows, Consumer<Operations> step) {
        var builder = new ProgramBuilder(pool, product, kernels.panelKernel(), memory, collectives, maxRows);
        step.accept(new Recorder(builder));
        return builder.program(() -> open);
    }

    @Override
    public void close() {
        open = false;
        pool.close();
        weights.close();
        memory.close();
    }
}
