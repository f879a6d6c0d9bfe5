package dev.headgate.runtime.cpu;

import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.cpu.simd.Panels;
import dev.headgate.runtime.cpu.simd.Simd;
import java.util.function.IntFunction;

/**
 * One thread's paged attention with an online softmax.
 *
 * <p>Keys are taken in blocks fixed by absolute position, and a key that a query may not see adds an exact zero. So a
 * query's result does not depend on which other queries share its tile. Each segment of keys has a softmax of its
 * own, and they are joined in order, so threads can share one long sequence and still give those bits.
 */
final class Attention {
    /** Tokens per task. Their queries share each block of keys while it is in the first-level cache. */
    static final int TASK_TOKENS = 16;

    private static final int BLOCK_TOKENS = 4 * KvShape.PAGE_TOKENS;
    static final int SEGMENT_TOKENS = 4 * BLOCK_TOKENS;

    /** One KV head's queries of {@code tokens} consecutive rows, the first at {@code position}. */
    record Queries(int firstRow, int tokens, int position, int[] pages, int head) {
        int segments() {
            return Math.ceilDiv(position + tokens, SEGMENT_TOKENS);
        }
    }

    private final int group;
    private final int headSize;
    private final int stride;
    private final float scale;
    private final float[] queries;
    private final RunningSoftmax total;
    private final RunningSoftmax part;
    private final float[] scores = new float[Panels.TILE_ROWS * Panels.IN_STRIDE];

    /** @param group query heads per KV head */
    Attention(KvShape shape, int group) {
        int rows = Simd.roundUp(TASK_TOKENS * group, Panels.TILE_ROWS);
        this.group = group;
        this.headSize = shape.headSize();
        this.stride = shape.paddedHeadSize();
        this.scale = (float) (Rows.LOG2_E / Math.sqrt(headSize));
        this.queries = new float[rows * Panels.IN_STRIDE];
        this.total = new RunningSoftmax(rows, stride);
        this.part = new RunningSoftmax(rows, stride);
    }

    void run(CpuActivations qkv, Queries task, KvPanels cache, CpuActivations out) {
        load(qkv, task);
        join(task, segment -> attend(task, segment, cache, part), out);
    }

    /** Leaves one segment's share of the result in {@code into}, for {@link #join}. */
    void runSegment(CpuActivations qkv, Queries task, int segment, KvPanels cache, RunningSoftmax into) {
        load(qkv, task);
        attend(task, segment, cache, into);
    }

    void join(Queries task, IntFunction<RunningSoftmax> segments, CpuActivations out) {
        int rows = task.tokens() * group;
        total.clear(rows);
        for (int segment = 0; segment < task.segments(); segment++) {
            RunningSoftmax next = segments.apply(segment);
            for (int row = 0; row < rows; row++) {
                total.absorb(row, next);
            }
        }
        for (int row = 0; row < rows; row++) {
            total.finish(row, out.values, at(out, task, row), headSize);
        }
    }

    private void load(CpuActivations qkv, Queries task) {
        for (int row = 0; row < task.tokens() * group; row++) {
            Rows.scale(qkv.values, at(qkv, task, row), scale, queries, row * Panels.IN_STRIDE, headSize);
        }
    }

    private RunningSoftmax attend(Queries task, int segment, KvPanels cache, RunningSoftmax softmax) {
        int rows = task.tokens() * group;
        int end = Math.min(task.position() + task.tokens(), (segment + 1) * SEGMENT_TOKENS);
        softmax.clear(rows);
        for (int block = segment * SEGMENT_TOKENS; block < end; block += BLOCK_TOKENS) {
            for (int tile = 0; tile < rows; tile += Panels.TILE_ROWS) {
                int tileRows = Math.min(Panels.TILE_ROWS, rows - tile);
                int keys = visibleKeys(task.position(), tile + tileRows - 1, block);
                if (keys == 0) {
                    continue;
                }
                score(tile, task.pages(), block, keys, cache, task.head());
                for (int row = tile; row < tile + tileRows; row++) {
                    softmax.weigh(
                            row,
                            scores,
                            (row - tile) * Panels.IN_STRIDE,
                            visibleKeys(task.position(), row, block),
                            Simd.roundUp(keys, Simd.LANES));
                }
                gather(tile, task.pages(), block, keys, cache, task.head(), softmax);
            }
        }
        return softmax;
    }

    private int at(CpuActivations activations, Queries task, int row) {
        return (task.firstRow() + row / group) * activations.stride + (task.head() * group + row % group) * headSize;
    }

    private int visibleKeys(int position, int row, int block) {
        return Math.clamp(position + row / group + 1 - block, 0, BLOCK_TOKENS);
    }

    private void score(int tile, int[] pages, int block, int keys, KvPanels cache, int head) {
        for (int key = 0; key < keys; key += KvShape.PAGE_TOKENS) {
            long panel = cache.keys(pages[(block + key) / KvShape.PAGE_TOKENS], head);
            Panels.tile(
                    cache.shape.type(),
                    queries,
                    tile * Panels.IN_STRIDE,
                    panel,
                    headSize,
                    scores,
                    key,
                    Panels.IN_STRIDE,
                    false);
        }
    }

    private void gather(int tile, int[] pages, int block, int keys, KvPanels cache, int head, RunningSoftmax softmax) {
        for (int key = 0; key < keys; key += KvShape.PAGE_TOKENS) {
            int slot = pages[(block + key) / KvShape.PAGE_TOKENS];
            int depth = Math.min(KvShape.PAGE_TOKENS, keys - key);
            for (int channel = 0; channel < stride; channel += Panels.COLUMNS) {
                Panels.tile(
                        cache.shape.type(),
                        scores,
                        key,
                        cache.values(slot, head, channel),
                        depth,
                        softmax.outputs,
                        tile * stride + channel,
                        stride,
                        true);
            }
        }
    }
}
