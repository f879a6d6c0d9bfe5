package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.ExpertOperations;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.PagedKv;
import dev.headgate.runtime.Shard;
import dev.headgate.runtime.SparseKv;
import dev.headgate.runtime.SparseOperations;
import dev.headgate.runtime.StreamOperations;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Turns a model's operations into launches. It checks shapes and allocates now, so that a step does neither. */
final class Recorder implements Operations {
    /** Bounds the logits held at once, which are a row for each sequence of the whole vocabulary. */
    private static final int MAX_DRAWS = 256;

    private static final int LOGITS_PER_THREAD = 32;

    private final Script script;
    private final Context context;
    private final ElementType type;
    private final Shard rank;
    private final int maxDraws;
    private final long stream;
    private final long blas;
    private final long results;

    private @Nullable PagedAttention attention;
    private int vocabulary;

    Recorder(Script script, long blas) {
        this.script = script;
        this.context = script.context;
        this.type = script.type;
        this.rank = context.collectives.rank();
        this.maxDraws = Math.min(script.maxRows, MAX_DRAWS);
        this.stream = script.stream;
        this.blas = blas;
        this.results = context.allocate(maxDraws * CudaProgram.RESULT_BYTES);
    }

    Recording finish() {
        int group = attention != null && PagedAttention.usesTensorCores(type) ? attention.group() : 0;
        return new Recording(script.launches(), script.maxRows, maxDraws, vocabulary, script.bounds(), group, results);
    }

    @Override
    public void embed(Matrix table, Activations out) {
        long from = ownTable(table);
        long to = script.own(out, table.inputs());
        int first = rank.first(vocabulary);
        eachRow("embed", out.width(), pass ->
                new long[] {pass.rowsAt(), from, first, table.outputs(), out.width(), to});
        sumAcrossRanks(out);
    }

    @Override
    public void project(Activations in, Matrix weights, @Nullable Constants bias, Activations out) {
        var matrix = (CudaMatrix) weights;
        ElementType outType = bias == null ? ((CudaDevice.CudaActivations) out).type() : type;
        long from = script.own(in, weights.inputs(), matrix.stored() instanceof ElementType stored ? stored : type, 1);
        long to = script.own(out, weights.outputs(), outType, 1);
        if (matrix.stored() instanceof Packing) {
            var product = new Product(script, List.of(weights), outType);
            script.add(pass -> product.launch(pass.rows(), from, to));
        } else {
            script.add(pass -> multiply(weights, from, pass.rows(), to, outType));
        }
        if (bias != null) {
            long offsets = Script.own(bias, out.width());
            eachRow("add_bias", out.width(), _ -> new long[] {to, offsets, out.width()});
        }
    }

    @Override
    public void projectGroups(Activations in, List<Matrix> weights, Activations out) {
        long from = script.own(in, weights.size() * weights.getFirst().inputs());
        long to = script.own(out, weights.size() * weights.getFirst().outputs());
        var product = new Product(script, weights, type);
        script.add(pass -> product.launch(pass.rows(), from, to));
    }

    @Override
    public void addAndNormalize(
            Activations residual, @Nullable Activations update, Constants scale, float epsilon, Activations out) {
        int width = residual.width();
        long[] arguments = {
            script.own(residual, width),
            update == null ? 0 : script.own(update, width),
            Script.own(scale, width),
            Context.argument(epsilon),
            width,
            script.own(out, width)
        };
        eachRow("add_and_normalize", width, _ -> arguments);
    }

    @Override
    public void normalizeHeads(Activations values, int firstColumn, int heads, Constants scale, float epsilon) {
        int size = scale.length();
        Objects.checkFromIndexSize(firstColumn, heads * size, values.width());
        long[] arguments = {
            script.own(values, values.width()),
            values.width(),
            firstColumn,
            heads,
            size,
            Script.own(scale, size),
            Context.argument(epsilon)
        };
        eachRow("normalize_heads", heads * size, _ -> arguments);
    }

    @Override
    public void rotaryAngles(Constants frequencies, float amplitude, Activations out) {
        int count = frequencies.length();
        long from = Script.own(frequencies, count);
        long to = script.own(out, 2 * count);
        eachRow("rotary_angles", count, pass ->
                new long[] {pass.rowsAt(), from, count, Context.argument(amplitude), to});
    }

    @Override
    public void rotateAndCache(Activations qkv, Activations angles, PagedKv cache, int layer) {
        PagedAttention kernels = attention(qkv, cache, layer);
        long heads = script.own(qkv, qkv.width());
        long turns = script.own(angles, cache.shape().headSize());
        long pool = ((CudaMemory) cache.memory()).address;
        script.add(pass -> kernels.rotateAndCache(pass, heads, turns, pool, layer));
    }

    @Override
    public void attend(Activations qkv, PagedKv cache, int layer, Activations out) {
        PagedAttention kernels = attention(qkv, cache, layer);
        long from = script.own(qkv, qkv.width());
        long to = script.own(
                out, kernels.group() * cache.shape().kvHeads() * cache.shape().headSize());
        long pool = ((CudaMemory) cache.memory()).address;
        script.add(pass -> kernels.attend(pass, from, pool, layer, to));
    }

    @Override
    public void gatedSilu(Activations gateAndUp, float limit, Activations out) {
        script.gatedSilu(gateAndUp, limit, out, 1);
    }

    @Override
    public void sumAcrossRanks(Activations partial) {
        long values = script.own(partial, partial.width());
        long rowBytes = type.rowBytes(partial.width());
        if (rank.count() > 1) {
            script.add(pass -> context.collectives.sum(onDevice(values, pass.rows() * rowBytes), type, stream));
        }
    }

    @Override
    public StreamOperations streams() {
        return new StreamRecorder(script);
    }

    @Override
    public ExpertOperations experts() {
        return new ExpertRecorder(script);
    }

    @Override
    public SparseOperations sparse(SparseKv cache) {
        return new SparseRecorder(script, cache);
    }

    @Override
    public void sample(Activations hidden, Matrix head) {
        ownTable(head);
        int width = head.inputs();
        long from = script.own(hidden, width);
        long lastRows = context.allocate((long) maxDraws * width * type.bytes());
        long logits = context.allocate((long) maxDraws * vocabulary * Float.BYTES);
        long weights = context.allocate((long) maxDraws * vocabulary * Float.BYTES);
        Context.Kernel select = context.kernel(KernelSource.rows(type), "select_rows");
        Context.Kernel join = context.kernel(KernelSource.rows(type), "join_ranks");
        Context.Kernel sample = context.kernel(KernelSource.sampler(), "sample");
        script.add(pass -> {
            if (pass.draws() > 0) {
                select.launch(
                        new Cuda.Grid(pass.draws(), 1, 1, Script.threadsFor(width)),
                        stream,
                        from,
                        pass.drawnRowsAt(),
                        width,
                        lastRows);
                if (rank.count() == 1) {
                    multiply(head, lastRows, pass.draws(), logits, ElementType.FLOAT32);
                } else {
                    // The sampler's scratch is free until it runs.
                    long runBytes = (long) pass.draws() * head.outputs() * Float.BYTES;
                    multiply(head, lastRows, pass.draws(), weights + rank.index() * runBytes, ElementType.FLOAT32);
                    context.collectives.gather(onDevice(weights, rank.count() * runBytes), stream);
                    join.launch(
                            new Cuda.Grid(pass.draws(), rank.count(), 1, Script.threadsFor(head.outputs())),
                            stream,
                            weights,
                            head.outputs(),
                            logits);
                }
                sample.launch(
                        new Cuda.Grid(pass.draws(), 1, 1, Context.threadsFor(vocabulary, LOGITS_PER_THREAD)),
                        stream,
                        pass.drawsAt(),
                        pass.tablesAt(),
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

    private void eachRow(String name, int width, Function<Pass, long[]> arguments) {
        script.eachRow(KernelSource.rows(type), name, Script.threadsFor(width), arguments);
    }

    private PagedAttention attention(Activations qkv, PagedKv cache, int layer) {
        KvShape shape = cache.shape();
        int kvWidth = shape.kvHeads() * shape.headSize();
        int group = Math.max(1, qkv.width() / kvWidth - 2);
        script.own(qkv, (group + 2) * kvWidth);
        Objects.checkIndex(layer, shape.layers());
        Objects.checkFromIndexSize(
                0, cache.pages() * shape.pageBytes(), cache.memory().bytes());
        script.uses(cache.bounds());
        if (attention == null) {
            attention = new PagedAttention(context, stream, type, shape, group);
        } else if (!attention.serves(shape, group)) {
            throw new IllegalArgumentException("a step's layers must all have one shape of attention");
        }
        return attention;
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
