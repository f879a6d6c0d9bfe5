package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.INTS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;
import static dev.headgate.runtime.cpu.simd.Simd.ORDER;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.PagedKv;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.cpu.product.KernelSet;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;

/**
 * Attention on one core, at SmolLM2-135M's shapes, beside that core's ceilings. An operation is a FLOP or a byte,
 * as each name begins, so that operations per nanosecond are GFLOP/s or GB/s.
 */
@State(Scope.Thread)
@Fork(1)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 4, time = 1)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
public class KernelBenchmark {
    private static final int INPUTS = 576;
    private static final int OUTPUTS = 3072;
    /** Enough matrices, and layers of keys, to come from memory and not from a cache. */
    private static final int LAYERS = 64;

    private static final int WEIGHTS = LAYERS * OUTPUTS * INPUTS;
    private static final int HEAD = 64;
    private static final int GROUP = 3;
    private static final int CONTEXT = 6144;
    private static final int KV_BYTES = LAYERS * CONTEXT * 2 * HEAD * 2;
    private static final int CHUNK = 512;
    private static final int CEILING_FLOPS = 3 << 24;

    private final NativeMemory memory = new NativeMemory();
    private final CpuActivations in = new CpuActivations(CHUNK, INPUTS);
    private final CpuActivations out = new CpuActivations(CHUNK, OUTPUTS);
    private final MemorySegment stream = memory.allocate(2L * WEIGHTS).fill((byte) 1);
    private final KvShape shape = new KvShape(LAYERS, 1, HEAD, ElementType.BFLOAT16);
    private final int[] pages =
            IntStream.range(0, CONTEXT / KvShape.PAGE_TOKENS).toArray();
    private final MemorySegment pool = memory.allocate(KV_BYTES).fill((byte) 0);
    private final PagedKv cache = new PagedKv(shape, pages.length, new CpuMemory(pool));
    private final Attention attention =
            new Attention(shape, GROUP, KernelSet.ofThisHost(true).panelKernel());

    @TearDown
    public void free() {
        memory.close();
    }

    /** Twelve independent sums that stay in registers. */
    @Benchmark
    @OperationsPerInvocation(CEILING_FLOPS)
    public void flopsCeiling() {
        for (int call = 0; call < CEILING_FLOPS / (12 * 2 * LANES * 1024); call++) {
            multiplyAndAdd(in.values, out.values);
        }
    }

    private static void multiplyAndAdd(float[] from, float[] to) {
        FloatVector x = FloatVector.fromArray(FLOATS, from, 0);
        FloatVector a = FloatVector.fromArray(FLOATS, to, 0 * LANES);
        FloatVector b = FloatVector.fromArray(FLOATS, to, 1 * LANES);
        FloatVector c = FloatVector.fromArray(FLOATS, to, 2 * LANES);
        FloatVector d = FloatVector.fromArray(FLOATS, to, 3 * LANES);
        FloatVector e = FloatVector.fromArray(FLOATS, to, 4 * LANES);
        FloatVector f = FloatVector.fromArray(FLOATS, to, 5 * LANES);
        FloatVector g = FloatVector.fromArray(FLOATS, to, 6 * LANES);
        FloatVector h = FloatVector.fromArray(FLOATS, to, 7 * LANES);
        FloatVector i = FloatVector.fromArray(FLOATS, to, 8 * LANES);
        FloatVector j = FloatVector.fromArray(FLOATS, to, 9 * LANES);
        FloatVector k = FloatVector.fromArray(FLOATS, to, 10 * LANES);
        FloatVector l = FloatVector.fromArray(FLOATS, to, 11 * LANES);
        for (int step = 0; step < 1024; step++) {
            a = x.fma(x, a);
            b = x.fma(x, b);
            c = x.fma(x, c);
            d = x.fma(x, d);
            e = x.fma(x, e);
            f = x.fma(x, f);
            g = x.fma(x, g);
            h = x.fma(x, h);
            i = x.fma(x, i);
            j = x.fma(x, j);
            k = x.fma(x, k);
            l = x.fma(x, l);
        }
        a.add(b)
                .add(c)
                .add(d)
                .add(e)
                .add(f)
                .add(g)
                .add(h)
                .add(i)
                .add(j)
                .add(k)
                .add(l)
                .intoArray(to, 0);
    }

    @Benchmark
    @OperationsPerInvocation(2 * 2 * HEAD * GROUP * Attention.TASK_TOKENS * CONTEXT)
    public void flopsAttentionOfAChunk() {
        attend(0, Attention.TASK_TOKENS);
    }

    /** One stream on the processor's own prefetching, which the native kernels' can pass a little. */
    @Benchmark
    @OperationsPerInvocation(2 * WEIGHTS)
    public void bytesCeiling() {
        IntStream.range(0, LAYERS).forEach(layer -> read(stream.address() + 2L * layer * OUTPUTS * INPUTS, out.values));
    }

    private static void read(long from, float[] to) {
        IntVector bits = IntVector.zero(INTS);
        for (int at = 0; at < 2 * OUTPUTS * INPUTS; at += 4 * LANES) {
            bits = bits.add(IntVector.fromMemorySegment(INTS, MEMORY, from + at, ORDER));
        }
        bits.reinterpretAsFloats().intoArray(to, 0);
    }

    @Benchmark
    @OperationsPerInvocation(KV_BYTES)
    public void bytesAttentionOfOneToken() {
        IntStream.range(0, LAYERS).forEach(layer -> attend(layer, 1));
    }

    private void attend(int layer, int tokens) {
        attention.run(
                in,
                new Attention.Queries(
                        0,
                        tokens,
                        CONTEXT - tokens,
                        new Span(new int[0], CONTEXT - tokens, tokens, pages, 0, null),
                        0,
                        Integer.MAX_VALUE),
                new KvPanels(cache, layer, 0),
                null,
                out);
    }
}
