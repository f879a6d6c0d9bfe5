package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.PoolBounds;
import java.util.List;

/** The attention kernels on their own, with a cache and queries that the caller fills. */
final class AttentionRig implements AutoCloseable {
    final Context context;
    final CopyStreams copyStreams;
    final long stream;
    final CudaMemory pool;
    final CudaMemory qkv;
    final CudaMemory out;
    final BatchWriter writer;
    private final PagedAttention kernels;

    AttentionRig(Cuda cuda, ElementType type, KvShape kv, int group, int pages, int maxRows) {
        context = new Context(cuda, Collectives.alone());
        copyStreams = new CopyStreams(context, _ -> {});
        stream = context.createStream();
        long headBytes = (long) maxRows * kv.kvHeads() * kv.headSize() * type.bytes();
        pool = new CudaMemory(context, copyStreams, pages * kv.pageBytes());
        qkv = new CudaMemory(context, copyStreams, (group + 2) * headBytes);
        out = new CudaMemory(context, copyStreams, group * headBytes);
        var shape = new PagedAttention.Shape(kv, group, 0, 0);
        kernels = new PagedAttention(context, stream, type, shape);
        int tiledGroup = PagedAttention.usesTensorCores(type) ? group : 0;
        writer = new BatchWriter(
                context,
                stream,
                new Recording(
                        List.of(),
                        maxRows,
                        1,
                        1,
                        new PoolBounds(KvShape.PAGE_TOKENS, pages, 0),
                        tiledGroup,
                        List.of(shape.reach()),
                        0));
    }

    void attend(BatchMetadata metadata, int layer) {
        kernels.attend(metadata, qkv.address, new PagedAttention.Place(pool.address, 0, layer), 0, out.address);
    }

    @Override
    public void close() {
        context.close();
    }
}
