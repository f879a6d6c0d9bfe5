package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.Shard;
import dev.headgate.runtime.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** An NVIDIA GPU. Weights that are not packed are converted to the compute type as they load, which activations have too. */
public final class CudaDevice implements Device {
    /** Raised whenever a kernel's rounding or the arrangement of KV bytes changes. */
    private static final int NUMERICS_VERSION = 1;

    /** What NVIDIA advises for its largest cards. */
    private static final long BLAS_WORKSPACE_BYTES = 32 << 20;

    record CudaConstants(long address, int length) implements Constants {}

    record CudaActivations(long address, int maxRows, int width, ElementType type) implements Activations {}

    private final Context context;
    private final ElementType type;
    private final int maxGraphBatch;
    private final CopyStreams copyStreams;
    private final long stream;
    private final long blas;

    /**
     * Takes over {@code cuda}, and closes it.
     *
     * @param maxGraphBatch decode steps of up to this many sequences are replayed as graphs
     * @param onFailure hears of an error outside a step, on whichever thread met it; the device is of no use after one
     */
    public CudaDevice(Cuda cuda, ElementType computeType, int maxGraphBatch, Consumer<CudaException> onFailure) {
        this(cuda, Collectives.alone(), computeType, maxGraphBatch, onFailure);
    }

    /** One of several ranks. It takes over its end of the collectives too. */
    public CudaDevice(
            Cuda cuda,
            Collectives collectives,
            ElementType computeType,
            int maxGraphBatch,
            Consumer<CudaException> onFailure) {
        if (computeType != ElementType.BFLOAT16 && computeType != ElementType.FLOAT32) {
            throw new IllegalArgumentException("CUDA computes in bfloat16 or float32");
        }
        this.context = new Context(cuda, collectives);
        this.type = computeType;
        this.maxGraphBatch = maxGraphBatch;
        this.copyStreams = new CopyStreams(context, onFailure);
        this.stream = context.createStream();
        this.blas = context.owned(
                cuda.createBlas(stream, context.allocate(BLAS_WORKSPACE_BYTES), BLAS_WORKSPACE_BYTES),
                cuda::destroyBlas);
    }

    @Override
    public String description() {
        Cuda.Card card = context.cuda.card();
        return "cuda (" + card.name() + ", sm_" + card.architecture() + ", " + typeName() + "; " + card.versions()
                + ")";
    }

    @Override
    public Shard rank() {
        return context.collectives.rank();
    }

    @Override
    public String kernels() {
        return "cuda";
    }

    @Override
    public String numerics() {
        return "cuda-" + NUMERICS_VERSION + "-" + typeName();
    }

    @Override
    public List<Matrix> matrices(int count, int outputs, int inputs, WeightFormat source) {
        return adjacent(count, outputs, inputs, source, source.onGpu(type));
    }

    @Override
    public Matrix stack(int inputs, List<Band> bands) {
        if (bands.stream().anyMatch(band -> band.format() instanceof Packing)) {
            return Device.super.stack(inputs, bands);
        }
        long bytes = bands.stream().mapToInt(Band::outputs).sum() * type.rowBytes(inputs);
        return new CudaMatrix(copyStreams, context.allocate(bytes), inputs, bands, type);
    }

    @Override
    public Matrix preciseMatrix(int outputs, int inputs, ElementType source) {
        return adjacent(1, outputs, inputs, source, ElementType.FLOAT32).getFirst();
    }

    private List<Matrix> adjacent(int count, int outputs, int inputs, WeightFormat source, WeightFormat stored) {
        long bytes = outputs * stored.rowBytes(inputs);
        long first = context.allocate(count * bytes);
        return IntStream.range(0, count)
                .<Matrix>mapToObj(i -> new CudaMatrix(
                        copyStreams, first + i * bytes, inputs, List.of(new Band(outputs, source)), stored))
                .toList();
    }

    @Override
    public Constants constants(float[] values) {
        long address = context.allocate((long) values.length * Float.BYTES);
        copyStreams.upload(address, ElementType.FLOAT32, MemorySegment.ofArray(values), ElementType.FLOAT32);
        return new CudaConstants(address, values.length);
    }

    @Override
    public Activations activations(int maxRows, int width) {
        return activations(maxRows, width, type);
    }

    @Override
    public Activations preciseActivations(int maxRows, int width) {
        return activations(maxRows, width, ElementType.FLOAT32);
    }

    private Activations activations(int maxRows, int width, ElementType held) {
        return new CudaActivations(context.allocate(maxRows * held.rowBytes(width)), maxRows, width, held);
    }

    @Override
    public CudaMemory allocate(long bytes) {
        return new CudaMemory(context, copyStreams, bytes);
    }

    /** Pinned host memory for copies of a pool's blocks. */
    public MemorySegment allocateHostCache(long bytes) {
        MemorySegment pinned = context.allocatePinned(bytes);
        shareHostCache(pinned);
        return pinned;
    }

    /** Takes another rank's host cache as this one's too. */
    public void shareHostCache(MemorySegment pinned) {
        context.usePinned(pinned);
    }

    @Override
    public Program compile(int maxRows, Consumer<Operations> step) {
        var recorder = new Recorder(new RecordingBuilder(context, type, maxRows, stream), blas);
        step.accept(recorder);
        return new CudaProgram(context, stream, recorder.finish(), maxGraphBatch);
    }

    @Override
    public void close() {
        context.close();
    }

    private String typeName() {
        return type.name().toLowerCase(Locale.ROOT);
    }
}
