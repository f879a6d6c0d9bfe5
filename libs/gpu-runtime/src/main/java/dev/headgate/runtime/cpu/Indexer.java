package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.cpu.simd.PackedPanels;
import dev.headgate.runtime.cpu.simd.Panels;
import dev.headgate.runtime.cpu.simd.Simd;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import jdk.incubator.vector.FloatVector;

/** One thread's scoring of keys for a few tokens, which share each panel while it is in the first-level cache. */
final class Indexer {
    static final int TASK_TOKENS = 4;

    private final SparsePool cache;
    private final int heads;
    private final int paddedHeads;
    private final int keySize;
    private final long widened;
    private final float[] queries;
    private final float[] weights;
    private final float[] products = new float[Panels.TILE_ROWS * Panels.COLUMNS];
    private final float[] scores = new float[Panels.COLUMNS];
    private final List<TopK> best;

    Indexer(SparsePool cache, NativeMemory memory, int heads, int count) {
        this.cache = cache;
        this.heads = heads;
        this.paddedHeads = Simd.roundUp(heads, Panels.TILE_ROWS);
        this.keySize = cache.shape.keySize();
        this.widened =
                memory.allocate(SparseShape.padded(keySize) * PackedPanels.LINE).address();
        this.queries = new float[TASK_TOKENS * paddedHeads * Panels.IN_STRIDE];
        this.weights = new float[TASK_TOKENS * paddedHeads];
        this.best = Stream.generate(() -> new TopK(count)).limit(TASK_TOKENS).toList();
    }

    TopK best(int token) {
        return best.get(token);
    }

    void prepare(CpuActivations allQueries, CpuActivations headWeights, int firstRow, int tokens) {
        for (int token = 0; token < tokens; token++) {
            int row = firstRow + token;
            for (int head = 0; head < heads; head++) {
                System.arraycopy(
                        allQueries.values,
                        row * allQueries.stride + head * keySize,
                        queries,
                        (token * paddedHeads + head) * Panels.IN_STRIDE,
                        keySize);
            }
            System.arraycopy(headWeights.values, row * headWeights.stride, weights, token * paddedHeads, heads);
            best.get(token).clear();
        }
    }

    /** Offers each token the keys that it sees in the panels from {@code firstPanel} up to {@code endPanel}. */
    void scan(Span span, SparseShape.Track track, int position, int tokens, int firstPanel, int endPanel) {
        ElementType type = cache.shape.keyType() == ElementType.BFLOAT16 ? ElementType.BFLOAT16 : ElementType.FLOAT32;
        for (int first = firstPanel * Panels.COLUMNS; first < endPanel * Panels.COLUMNS; first += Panels.COLUMNS) {
            long panel = readable(cache.keyPanel(span, track, first));
            for (int token = 0; token < tokens; token++) {
                score(type, panel, token);
                TopK chooser = best.get(token);
                if (chooser.wants(Rows.max(scores, 0, Panels.COLUMNS), first)) {
                    int visible = Math.min(Panels.COLUMNS, (position + token + 1) / track.ratio() - first);
                    for (int key = 0; key < visible; key++) {
                        chooser.offer(scores[key], first + key);
                    }
                }
            }
        }
    }

    private long readable(long panel) {
        if (cache.shape.keyType() != ElementType.FLOAT8_E4M3) {
            return panel;
        }
        for (int channel = 0; channel < keySize; channel += 4) {
            PackedPanels.widenFloat8(
                    panel + channel / 4 * PackedPanels.LINE,
                    Panels.COLUMNS,
                    cache.keyScales(panel),
                    widened + channel * PackedPanels.LINE);
        }
        return widened;
    }

    private void score(ElementType type, long panel, int token) {
        Arrays.fill(scores, 0);
        for (int head = token * paddedHeads; head < (token + 1) * paddedHeads; head += Panels.TILE_ROWS) {
            Panels.tile(type, queries, head * Panels.IN_STRIDE, panel, keySize, products, 0, Panels.COLUMNS, false);
            for (int row = 0; row < Panels.TILE_ROWS; row++) {
                addPositive(products, row * Panels.COLUMNS, weights[head + row], scores);
            }
        }
    }

    private static void addPositive(float[] products, int at, float weight, float[] scores) {
        for (int key = 0; key < Panels.COLUMNS; key += LANES) {
            // A negative float is a negative int too, and this maximum has no NaN to look out for.
            FloatVector.fromArray(FLOATS, products, at + key)
                    .reinterpretAsInts()
                    .max(0)
                    .reinterpretAsFloats()
                    .fma(FloatVector.broadcast(FLOATS, weight), FloatVector.fromArray(FLOATS, scores, key))
                    .intoArray(scores, key);
        }
    }
}
