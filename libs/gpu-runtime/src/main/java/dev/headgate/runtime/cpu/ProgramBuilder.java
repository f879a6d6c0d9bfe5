package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.PoolBounds;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.cpu.product.PanelKernel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The kernels of a step as they are recorded, which is the CPU's form of a captured graph, and what all recorders share. */
final class ProgramBuilder {
    /** Fewer rows of element-wise work are not worth waking another thread for. */
    private static final int ROWS_PER_TASK = 8;

    interface RowKernel {
        void run(Step step, int row, int thread);
    }

    final ComputePool pool;
    final MatrixProduct product;
    final PanelKernel panelKernel;
    final NativeMemory memory;
    final Collectives collectives;
    final int maxRows;

    private final List<Consumer<Step>> kernels = new ArrayList<>();
    /** What the latest layer has left to do, if anything. */
    private Consumer<Step> deferred = _ -> {};

    private final Map<List<?>, Object> shared = new HashMap<>();
    private final List<float[]> lanes;
    private PoolBounds bounds = PoolBounds.NONE;

    ProgramBuilder(
            ComputePool pool,
            MatrixProduct product,
            PanelKernel panelKernel,
            NativeMemory memory,
            Collectives collectives,
            int maxRows) {
        this.panelKernel = panelKernel;
        this.pool = pool;
        this.product = product;
        this.memory = memory;
        this.collectives = collectives;
        this.maxRows = maxRows;
        // Far larger than a vector, so that no two threads' scratch shares a cache line.
        this.lanes = perThread(() -> new float[64]);
    }

    Program program(BooleanSupplier deviceOpen) {
        return spans -> {
            if (!deviceOpen.getAsBoolean()) {
                throw new IllegalStateException("the device is closed");
            }
            var step = new Step(spans, maxRows, bounds);
            for (int i = 0; i < kernels.size() && !step.finished; i++) {
                kernels.get(i).accept(step);
            }
            deferred.accept(step);
            return () -> step.samples;
        };
    }

    void uses(PoolBounds cache) {
        bounds = bounds.and(cache);
    }

    void add(Consumer<Step> kernel) {
        kernels.add(kernel);
    }

    /** Runs what was deferred before. This one waits until another is, or until the step ends, even early. */
    void defer(Consumer<Step> kernel) {
        add(deferred);
        deferred = kernel;
    }

    void eachRow(RowKernel kernel) {
        add(step -> forRows(step, step.rows, kernel));
    }

    /** Runs at once, within a kernel. */
    void forRows(Step step, int rows, RowKernel kernel) {
        pool.run(Math.ceilDiv(rows, ROWS_PER_TASK), (task, thread) -> {
            for (int row = task * ROWS_PER_TASK; row < Math.min(rows, (task + 1) * ROWS_PER_TASK); row++) {
                kernel.run(step, row, thread);
            }
        });
    }

    /** A thread's scratch for the lanes of one vector. */
    float[] lanes(int thread) {
        return lanes.get(thread);
    }

    <T> List<T> perThread(Supplier<T> scratch) {
        return Stream.generate(scratch).limit(pool.threads()).toList();
    }

    /** Scratch that all layers share. The key names its use and its sizes. */
    @SuppressWarnings("unchecked")
    <T> T shared(List<?> key, Supplier<T> scratch) {
        return (T) shared.computeIfAbsent(key, _ -> scratch.get());
    }

    CpuActivations own(Device.Activations activations, int width) {
        var own = (CpuActivations) activations;
        if (own.width() != width || own.maxRows < maxRows) {
            throw new IllegalArgumentException(
                    "activations are " + own.maxRows + " x " + own.width() + ", not " + maxRows + " x " + width);
        }
        return own;
    }

    static float[] own(Device.Constants constants, int length) {
        if (constants.length() != length) {
            throw new IllegalArgumentException("constants have length " + constants.length() + ", not " + length);
        }
        return ((CpuConstants) constants).values();
    }
}
