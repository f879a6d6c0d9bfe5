package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.Span;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

/** The last page of a pool whose offsets pass 32 bits, even counted in values, behaves as the first does. */
class LargePoolTest {
    private static final KvShape KV = new KvShape(2, 2, 64, ElementType.BFLOAT16);
    private static final int PAGES = (int) ((9L << 30) / KV.pageBytes());

    @Test
    void attentionCopiesAndChecksumsReachIt() {
        try (var rig = new AttentionRig(Gpus.open(), ElementType.BFLOAT16, KV, 2, PAGES, KvShape.PAGE_TOKENS)) {
            long last = (PAGES - 1) * KV.pageBytes();
            MemorySegment page = random(KV.pageBytes());
            rig.qkv.write(0, random(rig.qkv.bytes()));
            rig.pool.write(0, page);
            rig.pool.write(last, page);

            MemorySegment copied = MemorySegment.ofArray(new byte[(int) KV.pageBytes()]);
            rig.pool.read(last, copied);
            assertThat(copied.mismatch(page)).isEqualTo(-1);
            int[] checksums = rig.pool.checksums(new long[] {0, last}, new long[] {KV.pageBytes(), KV.pageBytes()});
            assertThat(checksums[1]).isEqualTo(checksums[0]);
            for (int rows : new int[] {KvShape.PAGE_TOKENS, 1}) {
                assertThat(attended(rig, PAGES - 1, rows))
                        .isEqualTo(attended(rig, 0, rows))
                        .isNotEqualTo(attended(rig, 1, rows));
            }
        }
    }

    private static byte[] attended(AttentionRig rig, int page, int rows) {
        var span = new Span(new int[KvShape.PAGE_TOKENS], KvShape.PAGE_TOKENS - rows, rows, new int[] {page}, -1, null);
        rig.attend(rig.writer.write(List.of(span), 0), 1);
        rig.context.cuda.synchronize(rig.stream);
        byte[] out = new byte[(int) rig.out.bytes()];
        rig.out.read(0, MemorySegment.ofArray(out));
        return out;
    }

    private static MemorySegment random(long bytes) {
        var random = new SplittableRandom(bytes);
        MemorySegment values = MemorySegment.ofArray(new byte[(int) bytes]);
        for (long i = 0; i < bytes / 2; i++) {
            ElementType.BFLOAT16.set(values, i, (float) random.nextGaussian());
        }
        return values;
    }
}
