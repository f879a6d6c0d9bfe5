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

    /** Two levels of this many cover the most pieces that a row can have. */
    private static final int MERGED_PIECES = 16;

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
        long partials = builder.scratch("candidates", (long) KeyPieces.MOST_PARTIAL * chosen.width() * Long.BYTES);
        long keys = pages + track.pageOffset();
        // A piece must have more keys than it keeps, or it would only add to the merge.
        KeyPieces.Reach reach = builder.cutting(
                new KeyPieces.Reach(0, track.ratio(), Integer.MAX_VALUE, Math.max(WIDE_THREADS, 2 * chosen.width())));
        KernelSource source = KernelSource.indexer(builder.type, shape, heads, chosen.width());
        Context.Kernel together = builder.context.kernel(source, "select_keys_together");
        Context.Kernel select = builder.context.kernel(source, "select_keys");
        Context.Kernel merge = builder.context.kernel(source, "merge_keys");
        builder.add(metadata -> {
            if (metadata.rows() > wantedBlocks) {
                int blocks = Math.ceilDiv(metadata.rows(), KernelSource.rowsSharingKeys(chosen.width()));
                together.launch(
                        wide(blocks),
                        builder.stream,
                        metadata.rowsAt(),
                        metadata.rows(),
                        metadata.tablesAt(),
                        from,
                        weights,
                        keys,
                        track.ratio(),
                        to);
                return;
            }
            long pieces = metadata.piecesAt(reach);
            select.launch(
                    wide(metadata.pieces()),
                    builder.stream,
                    metadata.rowsAt(),
                    pieces,
                    metadata.tablesAt(),
                    from,
                    weights,
                    keys,
                    track.ratio(),
                    partials,
                    to);
            merge.launch(wide(metadata.partialPieces()), builder.stream, pieces, 1, partials, to);
            merge.launch(wide(metadata.partialPieces()), builder.stream, pieces, MERGED_PIECES, partials, to);
        });
    }

    private static Cuda.Grid wide(int blocks) {
        return new Cuda.Grid(blocks, 1, 1, WIDE_THREADS);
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
        long partials = builder.scratch("partials", (long) KeyPieces.MOST_PARTIAL * heads * (size + 2) * Float.BYTES);
        KeyPieces.Reach reach = builder.cutting(KeyPieces.Reach.of(
                shape.window(), ratio, !compressed ? 0 : chosen == null ? Integer.MAX_VALUE : count));
        KernelSource source = KernelSource.sparseAttention(builder.type, shape, heads);
        Context.Kernel attend = builder.context.kernel(source, "attend_entries");
        Context.Kernel merge = builder.context.kernel(source, "merge_entries");
        int tiles = Math.ceilDiv(heads, TILE_HEADS);

        // A warp for each slice of the channels, as the kernel cuts them.
        int threads = Context.WARP * Math.ceilDiv(size, Context.WARP * Math.ceilDiv(size, 4 * Context.WARP));

        eachRow("stage_entries", size, _ -> new long[] {fresh, staged});
        builder.add(metadata -> {
            attend.launch(
                    new Cuda.Grid(metadata.pieces(), tiles, 1, threads),
                    builder.stream,
                    metadata.rowsAt(),
                    metadata.piecesAt(reach),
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
            if (PagedAttention.usesTensorCores(builder.type)) {
                merge.launch(
                        new Cuda.Grid(metadata.partialPieces(), heads, 1, threads),
                        builder.stream,
                        metadata.piecesAt(reach),
                        partials,
                        to);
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
