package dev.headgate.runtime.cpu;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.cpu.product.PanelKernel;
import dev.headgate.runtime.cpu.simd.Panels;
import dev.headgate.runtime.cpu.simd.Simd;
import java.util.Arrays;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * One thread's paged attention with an online softmax.
 *
 * <p>Keys are taken in blocks fixed by absolute position, and a key that a query may not see adds an exact zero. So a
 * query's result does not depend on which other queries share its tile. Each segment of keys has a softmax of its
 * own, and they are joined in order, so threads can share one long sequence and still give those bits.
 */
final class Attention {
    /** Tokens per task. Their queries share each block of keys while it is in the first-level cache. */
    static final int TASK_TOKENS = 24;

    /** Their scores, queries and sums fit the first-level cache beside a page. */
    private static final int TILE_ROWS = 24;

    private static final int BLOCK_TOKENS = 4 * KvShape.PAGE_TOKENS;
    static final int SEGMENT_TOKENS = 4 * BLOCK_TOKENS;

    /** One KV head's queries of {@code tokens} consecutive rows, the first at {@code position}. */
    record Queries(int firstRow, int tokens, int position, Span span, int head, int window) {
        int firstSegment() {
            return Math.max(0, position + 1 - window) / SEGMENT_TOKENS;
        }

        int endSegment() {
            return Math.ceilDiv(position + tokens, SEGMENT_TOKENS);
        }

        long keys(KvPanels cache, int key) {
            return cache.keys(span, firstRow - (position - span.from()), key / KvShape.PAGE_TOKENS, head);
        }
    }

    private final int group;
    private final int headSize;
    private final int stride;
    private final float scale;
    /** For each run of {@link Panels#MAX_DEPTH} channels. */
    private final float[][] queries;

    private final RunningSoftmax total;
    private final RunningSoftmax part;
    private final float[] scores = new float[TILE_ROWS * Panels.IN_STRIDE];
    private final PanelKernel kernel;

    /** @param group query heads per KV head */
    Attention(KvShape shape, int group, PanelKernel kernel) {
        this.kernel = kernel;
        int rows = Simd.roundUp(TASK_TOKENS * group, Panels.TILE_ROWS);
        this.group = group;
        this.headSize = shape.headSize();
        this.stride = shape.paddedHeadSize();
        this.scale = (float) (Rows.LOG2_E / Math.sqrt(headSize));
        this.queries = new float[Math.ceilDiv(headSize, Panels.MAX_DEPTH)][rows * Panels.IN_STRIDE];
        this.total = new RunningSoftmax(rows, stride);
        this.part = new RunningSoftmax(rows, stride);
    }

    void run(CpuActivations qkv, Queries task, KvPanels cache, float @Nullable [] sinks, CpuActivations out) {
        load(qkv, task);
        join(task, segment -> attend(task, segment, cache, part), sinks, out);
    }

    /** Leaves one segment's share of the result in {@code into}, for {@link #join}. */
    void runSegment(CpuActivations qkv, Queries task, int segment, KvPanels cache, RunningSoftmax into) {
        load(qkv, task);
        attend(task, segment, cache, into);
    }

    void join(Queries task, IntFunction<RunningSoftmax> segments, float @Nullable [] sinks, CpuActivations out) {
        int rows = task.tokens() * group;
        total.clear(rows);
        for (int row = 0; sinks != null && row < rows; row++) {
            total.sink(row, sinks[task.head() * group + row % group] * Rows.LOG2_E);
        }
        for (int segment = task.firstSegment(); segment < task.endSegment(); segment++) {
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
            for (int first = 0; first < headSize; first += Panels.MAX_DEPTH) {
                Rows.scale(
                        qkv.values,
                        at(qkv, task, row) + first,
                        scale,
                        queries[first / Panels.MAX_DEPTH],
                        row * Panels.IN_STRIDE,
                        Math.min(Panels.MAX_DEPTH, headSize - first));
            }
        }
    }

    private RunningSoftmax attend(Queries task, int segment, KvPanels cache, RunningSoftmax softmax) {
        int rows = task.tokens() * group;
        int end = Math.min(task.position() + task.tokens(), (segment + 1) * SEGMENT_TOKENS);
        softmax.clear(rows);
        for (int block = segment * SEGMENT_TOKENS; block < end; block += BLOCK_TOKENS) {
            for (int tile = 0; tile < rows; tile += TILE_ROWS) {
                int tileRows = Math.min(TILE_ROWS, rows - tile);
                int keys = visibleKeys(task.position(), tile + tileRows - 1, block);
                // Pages that the window has left may no longer be there.
                int first = passedKeys(task, tile, block) / KvShape.PAGE_TOKENS * KvShape.PAGE_TOKENS;
                if (first >= keys) {
                    continue;
                }
                score(tile, tileRows, task, block, first, keys, cache);
                for (int row = tile; row < tile + tileRows; row++) {
                    int at = (row - tile) * Panels.IN_STRIDE;
                    int passed = passedKeys(task, row, block);
                    int visible = visibleKeys(task.position(), row, block);
                    Arrays.fill(scores, at, at + passed, Float.NEGATIVE_INFINITY);
                    softmax.weigh(row, scores, at, passed < visible ? visible : 0, Simd.roundUp(keys, Simd.LANES));
                }
                gather(tile, tileRows, task, block, first, keys, cache, softmax);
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

    /** How many of the block's first keys lie before the row's window. */
    private int passedKeys(Queries task, int row, int block) {
        return Math.clamp((long) task.position() + row / group + 1 - task.window() - block, 0, BLOCK_TOKENS);
    }

    private void score(int tile, int rows, Queries task, int block, int first, int keys, KvPanels cache) {
        ElementType type = cache.shape.type();
        for (int key = first; key < keys; key += KvShape.PAGE_TOKENS) {
            long panel = task.keys(cache, block + key);
            for (int channel = 0; channel < headSize; channel += Panels.MAX_DEPTH) {
                long lines = panel + channel * Panels.lineBytes(type);
                kernel.accumulate(
                        type,
                        queries[channel / Panels.MAX_DEPTH],
                        tile * Panels.IN_STRIDE,
                        rows,
                        lines,
                        Math.min(Panels.MAX_DEPTH, headSize - channel),
                        scores,
                        key,
                        Panels.IN_STRIDE,
                        channel > 0,
                        cache.values(panel, channel));
            }
        }
    }

    private void gather(
            int tile, int rows, Queries task, int block, int first, int keys, KvPanels cache, RunningSoftmax softmax) {
        ElementType type = cache.shape.type();
        for (int key = first; key < keys; key += KvShape.PAGE_TOKENS) {
            long page = task.keys(cache, block + key);
            int depth = Math.min(KvShape.PAGE_TOKENS, keys - key);
            int later = block + BLOCK_TOKENS + key;
            long upcoming = later < task.position() + task.tokens() ? task.keys(cache, later) : page;
            for (int channel = 0; channel < stride; channel += Panels.COLUMNS) {
                kernel.accumulate(
                        type,
                        scores,
                        key,
                        rows,
                        cache.values(page, channel),
                        depth,
                        softmax.outputs,
                        tile * stride + channel,
                        stride,
                        true,
                        upcoming + channel * Panels.lineBytes(type));
            }
        }
    }
}
