package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.ExpertOperations;
import dev.headgate.runtime.Gating;
import dev.headgate.runtime.MixerOperations;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.PagedKv;
import dev.headgate.runtime.RowOperations;
import dev.headgate.runtime.Shard;
import dev.headgate.runtime.SparseKv;
import dev.headgate.runtime.SparseOperations;
import dev.headgate.runtime.StreamOperations;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Turns a model's operations into launches. It checks shapes and allocates now, so that a step does neither. */
final class Recorder implements Operations {
    /** Bounds the logits held at once, which are a row for each sequence of the whole vocabulary. */
    private static final int MAX_DRAWS = 256;

    /** The packed kernel expands a weight again for each 64 rows. Beyond this many, it is expanded once, for cuBLAS. */
    private static final int MAX_PACKED_ROWS = 256;

    private static final long MAX_EXPANDED_BYTES = 256 << 20;

    private static final int LOGITS_PER_THREAD = 32;

    private final RecordingBuilder builder;
    private final Context context;
    private final ElementType type;
    private final Shard rank;
    private final int maxDraws;

    /** One packed matrix at a time is written out here. It is allocated once the largest is known. */
    private long expanded;

    private long expandedBytes;

    private final long stream;
    private final long blas;
    private final long results;

    private final MixerRecorder mixers;
    private int vocabulary;

    Recorder(RecordingBuilder builder, long blas) {
        this.builder = builder;
        this.context = builder.context;
        this.type = builder.type;
        this.rank = context.collectives.rank();
        this.maxDraws = Math.min(builder.maxRows, MAX_DRAWS);
        this.stream = builder.stream;
        this.blas = blas;
        this.mixers = new MixerRecorder(builder);
        this.results = context.allocate(maxDraws * CudaProgram.RESULT_BYTES);
    }

    Recording finish() {
        expanded = expandedBytes == 0 ? 0 : context.allocate(expandedBytes);
        return new Recording(
                builder.launches(),
                builder.maxRows,
                maxDraws,
                vocabulary,
                builder.bounds(),
                mixers.largestGroup(),
                builder.reaches(),
                results);
    }

    @Override
    public void embed(Matrix table, Activations out) {
        long from = ownTable(table);
        long to = builder.own(out, table.inputs());
        int first = rank.first(vocabulary);
        builder.eachRow("embed", out.width(), metadata ->
                new long[] {metadata.rowsAt(), from, first, table.outputs(), out.width(), to});
        sumAcrossRanks(out);
    }

    @Override
    public void project(Activations in, Matrix weights, @Nullable Constants bias, Activations out) {
        var matrix = (CudaMatrix) weights;
        ElementType outType = bias == null ? ((CudaDevice.CudaActivations) out).type() : type;
        long from = builder.own(in, weights.inputs(), matrix.stored() instanceof ElementType stored ? stored : type, 1);
        long to = builder.own(out, weights.outputs(), outType, 1);
        if (matrix.stored() instanceof Packing) {
            projectPacked(matrix, from, to, outType);
        } else {
            builder.add(metadata -> multiply(weights, from, metadata.rows(), to, outType));
        }
        if (bias != null) {
            long offsets = RecordingBuilder.own(bias, out.width());
            builder.eachRow("add_bias", out.width(), _ -> new long[] {to, offsets, out.width()});
        }
    }

    private void projectPacked(CudaMatrix matrix, long from, long to, ElementType outType) {
        var product = new PackedProduct(builder, List.of(matrix), outType);
        long plainBytes = matrix.outputs() * type.rowBytes(matrix.inputs());
        boolean fits = plainBytes <= MAX_EXPANDED_BYTES;
        expandedBytes = Math.max(expandedBytes, fits ? plainBytes : 0);
        builder.add(metadata -> {
            if (fits && metadata.rows() > MAX_PACKED_ROWS) {
                product.expand(expanded);
                context.cuda.multiply(
                        blas,
                        new Cuda.Gemm(
                                matrix.outputs(), metadata.rows(), matrix.inputs(), expanded, from, type, to, outType));
            } else {
                product.launch(metadata.rows(), from, to);
            }
        });
    }

    @Override
    public void projectGroups(Activations in, List<Matrix> weights, Activations out) {
        long from = builder.own(in, weights.size() * weights.getFirst().inputs());
        long to = builder.own(out, weights.size() * weights.getFirst().outputs());
        var product = new PackedProduct(builder, weights, type);
        builder.add(metadata -> product.launch(metadata.rows(), from, to));
    }

    @Override
    public void addAndNormalize(
            Activations residual, @Nullable Activations update, Constants scale, float epsilon, Activations out) {
        int width = residual.width();
        long[] arguments = {
            builder.own(residual, width),
            update == null ? 0 : builder.own(update, width),
            RecordingBuilder.own(scale, width),
            Context.argument(epsilon),
            width,
            builder.own(out, width)
        };
        builder.eachRow("add_and_normalize", width, _ -> arguments);
    }

    @Override
    public void normalizeHeads(Activations values, int firstColumn, int heads, Constants scale, float epsilon) {
        int size = scale.length();
        Objects.checkFromIndexSize(firstColumn, heads * size, values.width());
        long[] arguments = {
            builder.own(values, values.width()),
            values.width(),
            firstColumn,
            heads,
            size,
            RecordingBuilder.own(scale, size),
            Context.argument(epsilon)
        };
        builder.eachRow("normalize_heads", heads * size, _ -> arguments);
    }

    @Override
    public void rotaryAngles(Constants frequencies, float amplitude, Activations out) {
        int count = frequencies.length();
        long from = RecordingBuilder.own(frequencies, count);
        long to = builder.own(out, 2 * count);
        builder.eachRow("rotary_angles", count, metadata ->
                new long[] {metadata.rowsAt(), from, count, Context.argument(amplitude), to});
    }

    @Override
    public void rotateAndCache(Activations qkv, Activations angles, PagedKv cache, int layer) {
        mixers.rotate(
                qkv, angles, new MixerOperations.Attention(cache, layer, MixerOperations.Attention.UNLIMITED), true);
    }

    @Override
    public void attend(Activations qkv, PagedKv cache, int layer, Activations out) {
        mixers.attend(qkv, new MixerOperations.Attention(cache, layer, MixerOperations.Attention.UNLIMITED), null, out);
    }

    @Override
    public void gatedSilu(Activations gateAndUp, float limit, Activations out) {
        rows().gate(gateAndUp, Gating.silu(limit), out);
    }

    @Override
    public void sumAcrossRanks(Activations partial) {
        long values = builder.own(partial, partial.width());
        long rowBytes = type.rowBytes(partial.width());
        if (rank.count() > 1) {
            builder.add(metadata -> context.collectives.queueTogether(
                    () -> context.collectives.sum(onDevice(values, metadata.rows() * rowBytes), type, stream)));
        }
    }

    @Override
    public RowOperations rows() {
        return new RowRecorder(builder);
    }

    @Override
    public MixerOperations mixers() {
        return mixers;
    }

    @Override
    public StreamOperations streams() {
        return new HyperConnectionRecorder(builder);
    }

    @Override
    public ExpertOperations experts() {
        return new ExpertRecorder(builder);
    }

    @Override
    public SparseOperations sparse(SparseKv cache) {
        return new SparseRecorder(builder, cache);
    }

    @Override
    public void sample(Activations hidden, Matrix head) {
        sample(hidden, head, Float.POSITIVE_INFINITY);
    }

    @Override
    public void sample(Activations hidden, Matrix head, float cap) {
        ownTable(head);
        int width = head.inputs();
        long from = builder.own(hidden, width);
        long lastRows = context.allocate((long) maxDraws * width * type.bytes());
        long logits = context.allocate((long) maxDraws * vocabulary * Float.BYTES);
        long weights = context.allocate((long) maxDraws * vocabulary * Float.BYTES);
        Context.Kernel select = context.kernel(KernelSource.rows(type), "select_rows");
        Context.Kernel join = context.kernel(KernelSource.rows(type), "join_ranks");
        Context.Kernel softCap = context.kernel(KernelSource.rows(type), "cap_logits");
        Context.Kernel sample = context.kernel(KernelSource.sampler(), "sample");
        builder.add(metadata -> {
            if (metadata.draws() > 0) {
                select.launch(
                        new Cuda.Grid(metadata.draws(), 1, 1, RecordingBuilder.threadsFor(width)),
                        stream,
                        from,
                        metadata.drawnRowsAt(),
                        width,
                        lastRows);
                if (rank.count() == 1) {
                    multiply(head, lastRows, metadata.draws(), logits, ElementType.FLOAT32);
                } else {
                    // The sampler's scratch is free until it runs.
                    long runBytes = (long) metadata.draws() * head.outputs() * Float.BYTES;
                    multiply(head, lastRows, metadata.draws(), weights + rank.index() * runBytes, ElementType.FLOAT32);
                    context.collectives.queueTogether(
                            () -> context.collectives.gather(onDevice(weights, rank.count() * runBytes), stream));
                    join.launch(
                            new Cuda.Grid(
                                    metadata.draws(), rank.count(), 1, RecordingBuilder.threadsFor(head.outputs())),
                            stream,
                            weights,
                            head.outputs(),
                            logits);
                }
                if (cap < Float.POSITIVE_INFINITY) {
                    softCap.launch(
                            new Cuda.Grid(metadata.draws(), 1, 1, RecordingBuilder.threadsFor(vocabulary)),
                            stream,
                            logits,
                            vocabulary,
                            Context.argument(cap));
                }
                sample.launch(
                        new Cuda.Grid(metadata.draws(), 1, 1, Context.threadsFor(vocabulary, LOGITS_PER_THREAD)),
                        stream,
                        metadata.drawsAt(),
                        metadata.tablesAt(),
                        logits,
                        vocabulary,
                        weights,
                        results);
            }
        });
    }

    @SuppressWarnings("restricted")
    private static MemorySegment onDevice(long address, long bytes) {
        return MemorySegment.ofAddress(address).reinterpret(bytes);
    }

    /** Row-major {@code [rows, n]} is column-major {@code [n, rows]}, so nothing needs transposing in memory. */
    private void multiply(Matrix weights, long in, int rows, long out, ElementType outType) {
        var matrix = (CudaMatrix) weights;
        context.cuda.multiply(
                blas,
                new Cuda.Gemm(
                        matrix.outputs(),
                        rows,
                        matrix.inputs(),
                        matrix.address(),
                        in,
                        (ElementType) matrix.stored(),
                        out,
                        outType));
    }

    /** Tokens index both the embeddings and the logits. */
    private long ownTable(Matrix table) {
        int tokens = rank.count() * table.outputs();
        if (vocabulary != 0 && vocabulary != tokens) {
            throw new IllegalArgumentException("the vocabulary has " + vocabulary + " tokens, not " + tokens);
        }
        vocabulary = tokens;
        return ((CudaMatrix) table).address();
    }
}
