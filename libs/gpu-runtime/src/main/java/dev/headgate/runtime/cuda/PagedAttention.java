package dev.headgate.runtime.cuda;

import static java.util.Objects.requireNonNull;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import org.jspecify.annotations.Nullable;

/** The kernels that touch one shape of cache, and how their work is cut into blocks. */
final class PagedAttention {
    /**
     * @param group query heads for each KV head
     * @param window zero for none
     * @param ringPages zero for a cache that keeps every page
     */
    record Shape(KvShape kv, int group, int window, int ringPages) {
        KeyPieces.Reach reach() {
            return KeyPieces.Reach.of(window == 0 ? Integer.MAX_VALUE : window, 0, 0);
        }

        /** Whether a head's channels take twice the usual registers. */
        boolean isWide() {
            return kv.paddedHeadSize() > 2 * WIDEST_UNSPLIT_HEAD;
        }
    }

    /** @param scratch where a ring's waiting pages are, in values from {@code pool} */
    record Place(long pool, long scratch, int layer) {}

    private static final int THREADS = 128;
    private static final int WIDEST_UNSPLIT_HEAD = 128;

    private final long stream;
    private final Shape shape;
    private final KvShape kv;
    private final int group;

    private final long partials;
    private final Context.Kernel rotate;
    private final Context.Kernel settle;
    private final Context.Kernel attendRows;
    private final Context.Kernel mergeSplits;
    private final Context.@Nullable Kernel attendTiles;

    PagedAttention(Context context, long stream, ElementType type, Shape shape) {
        this.stream = stream;
        this.shape = shape;
        this.kv = shape.kv();
        this.group = shape.group();
        this.partials = context.allocate(
                (long) KeyPieces.MOST_PARTIAL * kv.kvHeads() * group * (kv.headSize() + 2) * Float.BYTES);
        this.rotate = context.kernel(KernelSource.paged("rotate.cu", type, shape), "rotate_and_cache");
        this.settle = context.kernel(KernelSource.paged("rotate.cu", type, shape), "settle_window");
        KernelSource decode = KernelSource.paged("decode_attention.cu", type, shape);
        this.attendRows = context.kernel(decode, "attend_rows");
        this.mergeSplits = context.kernel(decode, "merge_splits");
        this.attendTiles = usesTensorCores(type)
                ? context.kernel(KernelSource.paged("prefill_attention.cu", type, shape), "attend_tiles")
                : null;
    }

    /** Tensor cores would round float32, so in that mode a prompt's rows take the decode kernel too. */
    static boolean usesTensorCores(ElementType type) {
        return type == ElementType.BFLOAT16;
    }

    void rotateAndCache(BatchMetadata metadata, long qkv, long angles, int pairs, Place place) {
        rotate.launch(
                new Cuda.Grid(metadata.rows(), kv.kvHeads(), 1, Context.threadsFor(kv.headSize(), 1)),
                stream,
                metadata.rowsAt(),
                metadata.tablesAt(),
                qkv,
                angles,
                pairs,
                place.pool(),
                place.scratch(),
                place.layer());
    }

    void settle(BatchMetadata metadata, Place place) {
        if (metadata.rows() > KvShape.PAGE_TOKENS) {
            settle.launch(
                    new Cuda.Grid(metadata.rows(), kv.kvHeads(), 1, Context.threadsFor(kv.headSize(), 1)),
                    stream,
                    metadata.rowsAt(),
                    metadata.tablesAt(),
                    place.pool(),
                    place.scratch(),
                    place.layer());
        }
    }

    void attend(BatchMetadata metadata, long qkv, Place place, long sinks, long out) {
        if (metadata.tiles() > 0) {
            int parts = shape.isWide() ? 4 : kv.paddedHeadSize() > WIDEST_UNSPLIT_HEAD ? 2 : 1;
            requireNonNull(attendTiles)
                    .launch(
                            new Cuda.Grid(metadata.tiles(), kv.kvHeads(), parts, THREADS),
                            stream,
                            metadata.rowsAt(),
                            metadata.tilesAt(),
                            metadata.tablesAt(),
                            qkv,
                            place.pool(),
                            place.scratch(),
                            place.layer(),
                            sinks,
                            out);
        }
        if (metadata.singles() == 0) {
            return;
        }
        int blocksPerRow = kv.kvHeads() * KernelSource.headSets(shape);

        attendRows.launch(
                new Cuda.Grid(metadata.pieces(), blocksPerRow, 1, THREADS),
                stream,
                metadata.rowsAt(),
                metadata.piecesAt(shape.reach()),
                metadata.tablesAt(),
                qkv,
                place.pool(),
                place.scratch(),
                place.layer(),
                sinks,
                partials,
                out);
        mergeSplits.launch(
                new Cuda.Grid(metadata.partialPieces(), kv.kvHeads() * group, 1, kv.paddedHeadSize()),
                stream,
                metadata.piecesAt(shape.reach()),
                partials,
                out);
    }
}
