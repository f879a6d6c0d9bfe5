package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.Span;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.assertj.core.data.Offset;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Both attention kernels against sums in double precision, on ragged lengths and shuffled pages among NaN. */
class AttentionTest {
    private static final int PAGES = 64;
    private static final int MAX_ROWS = 128;
    private static final int LAYER = 1;

    /** The first position and the count of each span. The longer rows' keys are split. */
    private static final int[][][] STEPS = {{{290, 1}}, {{0, 1}, {31, 1}, {32, 1}, {0, 67}, {61, 9}, {200, 1}, {127, 2}}
    };

    private final Random random = new Random(1);

    @ParameterizedTest
    @CsvSource({
        "BFLOAT16, BFLOAT16, 128, 4, 0.012",
        "BFLOAT16, FLOAT8_E4M3, 64, 7, 0.012",
        "BFLOAT16, BFLOAT16, 256, 1, 0.012",
        "BFLOAT16, FLOAT32, 150, 2, 0.012",
        "BFLOAT16, BFLOAT16, 6, 3, 0.012",
        "FLOAT32, FLOAT32, 80, 5, 0.00001"
    })
    void matchesTheDefinition(ElementType type, ElementType cacheType, int headSize, int group, float tolerance) {
        var kv = new KvShape(2, 2, headSize, cacheType);
        var gpu = new InstrumentedCuda(Gpus.open());

        try (var rig = new AttentionRig(gpu.cuda, type, kv, group, PAGES, MAX_ROWS)) {
            for (int[][] step : STEPS) {
                MemorySegment pool = host(rig.pool).fill((byte) 0xff);
                List<Span> spans = spans(step);
                spans.forEach(span -> fill(pool, kv, span));
                MemorySegment qkv = host(rig.qkv);
                LongStream.range(0, qkv.byteSize() / type.bytes()).forEach(i -> type.set(qkv, i, 2 * gaussian()));
                rig.pool.write(new long[] {0}, pool);
                rig.qkv.write(new long[] {0}, qkv);

                rig.attend(rig.writer.write(spans, 0), LAYER);
                gpu.cuda.synchronize(rig.stream);
                MemorySegment out = host(rig.out);
                rig.out.read(new long[] {0}, out);

                long row = 0;
                for (Span span : spans) {
                    for (int position = span.from(); position < span.end(); position++, row++) {
                        for (int head = 0; head < 2 * group; head++) {
                            float[] query = read(qkv, type, (row * 2 * (group + 2) + head) * headSize, headSize);
                            assertThat(read(out, type, (row * 2 * group + head) * headSize, headSize))
                                    .as("position %d of %d, head %d", position, span.end(), head)
                                    .containsExactly(
                                            expected(query, pool, kv, span, head / group, position),
                                            Offset.offset(tolerance));
                        }
                    }
                }
            }
        }
        assertThat(gpu.calls).containsEntry("attend_rows", 2).containsEntry("merge_splits", 2);
        assertThat(gpu.calls.containsKey("attend_tiles")).isEqualTo(type == ElementType.BFLOAT16);
    }

    private List<Span> spans(int[][] step) {
        List<Integer> slots = new ArrayList<>(IntStream.range(0, PAGES).boxed().toList());
        Collections.shuffle(slots, random);
        return Arrays.stream(step)
                .map(span -> new Span(
                        new int[span[0] + span[1]],
                        span[0],
                        span[1],
                        IntStream.range(0, Math.ceilDiv(span[0] + span[1], KvShape.PAGE_TOKENS))
                                .map(_ -> slots.removeLast())
                                .toArray(),
                        -1,
                        null))
                .toList();
    }

    private void fill(MemorySegment pool, KvShape kv, Span span) {
        for (int position = 0; position < span.end(); position++) {
            for (int panel = 0; panel < 4; panel++) {
                for (int channel = 0; channel < kv.paddedHeadSize(); channel++) {
                    // Exact in bfloat16, to which the tensor cores round a wider cache.
                    float value = Math.round(64 * Math.clamp(gaussian(), -2, 2)) / 64f;
                    kv.type()
                            .set(
                                    pool,
                                    index(kv, span, panel / 2, panel % 2, position) + channel,
                                    channel < kv.headSize() ? value : 0);
                }
            }
        }
    }

    private static float[] expected(
            float[] query, MemorySegment pool, KvShape kv, Span span, int kvHead, int position) {
        double[] sums = new double[query.length];
        double total = 0;
        for (int seen = 0; seen <= position; seen++) {
            float[] key = read(pool, kv.type(), index(kv, span, kvHead, 0, seen), query.length);
            float[] value = read(pool, kv.type(), index(kv, span, kvHead, 1, seen), query.length);
            double weight = Math.exp(IntStream.range(0, query.length)
                            .mapToDouble(i -> (double) query[i] * key[i])
                            .sum()
                    / Math.sqrt(query.length));
            total += weight;
            Arrays.setAll(sums, i -> sums[i] + weight * value[i]);
        }
        float[] result = new float[query.length];
        for (int i = 0; i < result.length; i++) {
            result[i] = (float) (sums[i] / total);
        }
        return result;
    }

    private static long index(KvShape kv, Span span, int kvHead, int half, int position) {
        long panel =
                (((long) span.pages()[position / KvShape.PAGE_TOKENS] * kv.kvHeads() + kvHead) * kv.layers() + LAYER)
                                * 2
                        + half;
        return (panel * KvShape.PAGE_TOKENS + position % KvShape.PAGE_TOKENS) * kv.paddedHeadSize();
    }

    private static float[] read(MemorySegment values, ElementType type, long first, int count) {
        float[] floats = new float[count];
        for (int i = 0; i < count; i++) {
            floats[i] = type.get(values, first + i);
        }
        return floats;
    }

    private static MemorySegment host(CudaMemory memory) {
        return MemorySegment.ofArray(new byte[(int) memory.bytes()]);
    }

    private float gaussian() {
        return (float) random.nextGaussian();
    }
}
