package dev.headgate.runtime.cpu;

import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.WeightFormat;
import dev.headgate.runtime.cpu.product.KernelSet;
import dev.headgate.runtime.cpu.product.RandomMatrix;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;

/** Matrix products on one core, at SmolLM2-1.7B's width. Scores are billions of operations or weights a second. */
@State(Scope.Thread)
@Fork(1)
@Warmup(iterations = 1, time = 1)
@Measurement(iterations = 3, time = 1)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
public class ProductBenchmark {
    private static final int WIDTH = 2048;
    private static final int CHUNK = 128;
    /** Enough to come from memory and not from a cache. */
    private static final int MATRICES = 48;

    @Param({"Q4_K", "Q6_K", "Q8_0", "BFLOAT16"})
    public String format;

    private final NativeMemory memory = new NativeMemory();
    private final PackedWeights weights = new PackedWeights(KernelSet.ofThisHost(true));
    private final MatrixProduct product = new MatrixProduct(new ComputePool(1), memory);
    private final CpuActivations in = new CpuActivations(CHUNK, WIDTH);
    private final CpuActivations out = new CpuActivations(CHUNK, WIDTH);
    private List<CpuMatrix> matrices;

    @Setup
    public void fill() {
        WeightFormat type = format.contains("FLOAT") ? ElementType.valueOf(format) : BlockFormat.valueOf(format);
        matrices = Stream.generate(() -> weights.add(WIDTH, List.of(new Device.Band(WIDTH, type))))
                .limit(MATRICES)
                .toList();
        List<MemorySegment> rows = RandomMatrix.rows(type, WIDTH, WIDTH);
        for (int row = 0; row < WIDTH; row++) {
            matrices.getFirst().write(row, rows.get(row));
        }
        weights.contents().forEach(panels -> panels.copyFrom(weights.contents().getFirst()));
        Arrays.fill(in.values, 0.5f);
        product.reserve(CHUNK, matrices.getFirst());
    }

    @TearDown
    public void free() {
        weights.close();
        memory.close();
    }

    @Benchmark
    @OperationsPerInvocation(2 * CHUNK * WIDTH * WIDTH)
    public void opsOfAChunk() {
        product.run(in, CHUNK, matrices.getFirst(), out);
    }

    @Benchmark
    @OperationsPerInvocation(16 * MATRICES / 2 * WIDTH * WIDTH)
    public void opsOf16Rows() {
        matrices.subList(0, MATRICES / 4).forEach(matrix -> product.run(in, 16, matrix, out));
    }

    @Benchmark
    @OperationsPerInvocation(MATRICES * WIDTH * WIDTH)
    public void weightsOfOneRow() {
        matrices.forEach(matrix -> product.run(in, 1, matrix, out));
    }
}
