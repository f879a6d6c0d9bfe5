package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.SparseKv;
import dev.headgate.runtime.SparseOperations;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.SparseShape.Track;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The launches of sparse attention. Grids and scratch depend on the row count alone, never on the context. */
final class SparseRecorder implements SparseOperations {

    private static final int WIDE_THREADS = 256;
    private static final int TILE_HEADS = 16;
    private static final int MAX_KEY_SPLITS = 32;
    private static final int MAX_ENTRY_SPLITS = 16;

    private final RecordingBuilder builder;
    private final SparseShape shape;
    private final long pages;
    private final long states;
    private final int wantedBlocks;

    SparseRecorder(RecordingBuilder builder, SparseKv cache) {
        builder.uses(cache.bounds());
        this.builder = builder;
        this.shape = cache.shape();
        this.pages = ((CudaMemory) cache.memory()).address;
        this.states = pages + cache.firstTail();
        this.wantedBlocks = RecordingBuilder.wantedBlocks(builder.context);
    }

    @Override
    public void rotate(Activations heads, int headSize, Constants frequencies, boolean backwards) {
        int count = heads.width() / headSize;
        long values = builder.own(heads, count * headSize);
        long perToken = RecordingBuilder.own(frequencies, shape.ropeSize() / 2);
        eachRow("rotate_heads", count * shape.ropeSize() / 2, metadata ->
                new long[] {metadata.rowsAt(), values, count, headSize, perToken, backwards ? -1 : 1});
    }

    @Override
    public void compress(Activations valuesAndGates, Compressor compressor, Track track) {
        long in = builder.precise(valuesAndGates, 2 * track.inputWidth());
        long bias = RecordingBuilder.own(compressor.positionBias(), track.ratio() * track.inputWidth());
        long norm = RecordingBuilder.own(compressor.norm(), track.width());
        long frequencies = RecordingBuilder.own(compressor.frequencies(), shape.ropeSize() / 2);
        long open = states + track.tailOffset();
        eachRow("close_blocks", track.width(), metadata -> new long[] {
            metadata.rowsAt(),
            in,
            bias,
            track.ratio(),
            track.openBlocks(),
            track.width(),
            open,
            metadata.tablesAt(),
            pages + track.pageOffset(),
            track.keys() ? 1 : 0,
            norm,
            Context.argument(compressor.epsilon()),
            frequencies
        });
        eachRow("carry_blocks", track.width(), metadata ->
                new long[] {metadata.rowsAt(), in, bias, track.ratio(), track.openBlocks(), track.width(), open});
    }

    @Override
    public void select(Activations queries, Activations headWeights, int layer, Activations chosen) {
        if (chosen.width() > MAX_CHOSEN_ON_GPU) {
            throw new CudaException(
                    "an indexer can choose at most " + MAX_CHOSEN_ON_GPU + " entries on a GPU, not " + chosen.width());
        }
        Track track = shape.keys(layer);
        int heads = headWeights.width();
        long from = builder.own(queries, heads * shape.keySize());
        long weights = builder.precise(headWeights, heads);
        long to = builder.precise(chosen, chosen.width());
        long partials = builder.scratch("candidates", (long) wantedBlocks * chosen.width() * Long.BYTES);
        KernelSource source = KernelSource.indexer(builder.type, shape, heads, chosen.width());
        Context.Kernel select = builder.context.kernel(source, "select_keys");
        Context.Kernel merge = builder.context.kernel(source, "merge_keys");
        builder.add(metadata -> {
            int splits = Math.clamp(wantedBlocks / metadata.rows(), 1, MAX_KEY_SPLITS);
            select.launch(
                    new Cuda.Grid(metadata.rows(), splits, 1, WIDE_THREADS),
                    builder.stream,
                    metadata.rowsAt(),
                    metadata.tablesAt(),
                    from,
                    weights,
                    pages + track.pageOffset(),
                    track.ratio(),
                    partials,
                    to);
            if (splits > 1) {
                merge.launch(
                        new Cuda.Grid(metadata.rows(), 1, 1, WIDE_THREADS),
                        builder.stream,
                        metadata.rowsAt(),
                        track.ratio(),
                        partials,
                        splits,
                        to);
            }
        });
    }

    @Override
    public void attend(
            Activations queries,
            Activations entries,
            Constants sinks,
            int layer,
            @Nullable Activations chosen,
            Activations out) {
        int size = shape.headSize();
        int heads = sinks.length();
        long from = builder.own(queries, heads * size);
        long fresh = builder.own(entries, size);
        long logits = RecordingBuilder.own(sinks, heads);
        int count = chosen == null ? 0 : chosen.width();
        long picks = chosen == null ? 0 : builder.precise(chosen, count);
        long to = builder.own(out, heads * size);
        boolean compressed = shape.layers().get(layer) != SparseShape.Reach.WINDOW;
        int ratio = compressed ? shape.entries(layer).ratio() : 0;
        long track = compressed ? pages + shape.entries(layer).pageOffset() : 0;
        long window = states + shape.windowOffset(layer);
        long staged = builder.scratch("staged", (long) builder.maxRows * shape.entryBytes());
        // Entries are split only while rows * tiles * splits stays within the wanted blocks.
        long partials = builder.scratch("partials", (long) wantedBlocks * TILE_HEADS * (size + 2) * Float.BYTES);
        KernelSource source = KernelSource.sparseAttention(builder.type, shape, heads);
        Context.Kernel attend = builder.context.kernel(source, "attend_entries");
        Context.Kernel merge = builder.context.kernel(source, "merge_entries");
        int tiles = Math.ceilDiv(heads, TILE_HEADS);
        int maxSplits = PagedAttention.usesTensorCores(builder.type) ? MAX_ENTRY_SPLITS : 1;
        // A warp for each slice of the channels, as the kernel cuts them.
        int threads = Context.WARP * Math.ceilDiv(size, Context.WARP * Math.ceilDiv(size, 4 * Context.WARP));

        eachRow("stage_entries", size, _ -> new long[] {fresh, staged});
        builder.add(metadata -> {
            int splits = Math.clamp(wantedBlocks / ((long) metadata.rows() * tiles), 1, maxSplits);
            attend.launch(
                    new Cuda.Grid(metadata.rows(), tiles, splits, threads),
                    builder.stream,
                    metadata.rowsAt(),
                    metadata.tablesAt(),
                    staged,
                    window,
                    track,
                    ratio,
                    picks,
                    count,
                    from,
                    logits,
                    partials,
                    to);
            if (splits > 1) {
                merge.launch(
                        new Cuda.Grid(metadata.rows() * heads, 1, 1, threads), builder.stream, partials, splits, to);
            }
        });
        eachRow("keep_window", shape.entryBytes() / Long.BYTES, metadata ->
                new long[] {metadata.rowsAt(), staged, window});
    }

    private void eachRow(String name, int items, Function<BatchMetadata, long[]> arguments) {
        builder.eachRow(
                KernelSource.compress(builder.type, shape),
                name,
                Math.min(WIDE_THREADS, Context.threadsFor(items, 1)),
                arguments);
    }
}
