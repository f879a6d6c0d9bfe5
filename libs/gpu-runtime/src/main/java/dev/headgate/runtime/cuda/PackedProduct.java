package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import java.util.List;

/** A product with packed weights, or with several adjacent matrices, and how it is cut into blocks. */
final class PackedProduct {
    static final int BATCH_ROWS = 64;

    private static final int THREADS = 128;
    private static final int WARP_OUTPUTS = 16;
    private static final int BLOCK_OUTPUTS = 4 * WARP_OUTPUTS;

    /** Also the outputs of one tile. */
    private static final int TILE_THREADS = 256;

    /** With fewer rows in the mean batch, the weights are nearly all that is read, and more blocks hide that better. */
    private static final int LEAST_TILED_ROWS = 16;

    private final long stream;
    private final int multiprocessors;
    private final int wantedBlocks;
    private final CudaMatrix first;
    private final int count;
    private final boolean tensorCores;
    private final Context.Kernel kernel;
    private final Context.Kernel tiled;
    private final Context.Kernel expansion;

    PackedProduct(RecordingBuilder builder, List<Device.Matrix> matrices, ElementType outType) {
        this.stream = builder.stream;
        this.multiprocessors = builder.context.cuda.card().multiprocessors();
        this.wantedBlocks = RecordingBuilder.wantedBlocks(builder.context);
        this.first = (CudaMatrix) matrices.getFirst();
        this.count = matrices.size();
        for (int i = 0; i < count; i++) {
            long offset = ((CudaMatrix) matrices.get(i)).address() - first.address();
            if (offset != (long) i * first.outputs() * rowBytes()) {
                throw new IllegalArgumentException("the matrices of one product must be made together");
            }
        }
        this.tensorCores = PagedAttention.usesTensorCores(builder.type) && first.inputs() % 8 == 0;
        KernelSource source = KernelSource.product(builder.type, first.stored(), outType, tensorCores);
        this.kernel = builder.context.kernel(source, "multiply");
        this.tiled = tensorCores ? builder.context.kernel(source, "multiply_tiles") : kernel;
        this.expansion = builder.context.kernel(source, "expand");
    }

    /** Writes the first matrix to {@code out}, in the type of the activations. */
    void expand(long out) {
        expansion.launch(
                new Cuda.Grid(first.outputs(), 1, 1, THREADS),
                stream,
                first.address(),
                rowBytes(),
                first.inputs(),
                out);
    }

    /** Each matrix takes its own run of every row's columns. */
    void launch(int rows, long in, long out) {
        launch(0, 0, Math.ceilDiv(rows, BATCH_ROWS), count, rows, 1, in, out);
    }

    /** Each batch names its matrix. A row of {@code in} serves {@code share} consecutive pairs. */
    void launchBatches(long batches, long order, int batchCount, int pairs, int share, long in, long out) {
        launch(batches, order, batchCount, 1, pairs, share, in, out);
    }

    private void launch(long batches, long order, int batchCount, int groups, int rows, int share, long in, long out) {
        boolean split = (long) Math.ceilDiv(first.outputs(), BLOCK_OUTPUTS) * batchCount * groups < wantedBlocks;
        int perBlock = !tensorCores ? THREADS : split ? WARP_OUTPUTS : BLOCK_OUTPUTS;
        int tiles = Math.ceilDiv(first.outputs(), TILE_THREADS);
        boolean inTiles = tensorCores
                && rows >= LEAST_TILED_ROWS * batchCount
                && (long) tiles * batchCount * groups >= multiprocessors;
        (inTiles ? tiled : kernel)
                .launch(
                        inTiles
                                ? new Cuda.Grid(tiles, batchCount, groups, TILE_THREADS)
                                : new Cuda.Grid(Math.ceilDiv(first.outputs(), perBlock), batchCount, groups, THREADS),
                        stream,
                        batches,
                        order,
                        rows,
                        share,
                        first.address(),
                        rowBytes(),
                        first.outputs(),
                        first.inputs(),
                        split ? 1 : 0,
                        in,
                        out);
    }

    private long rowBytes() {
        return first.stored().rowBytes(first.inputs());
    }
}
