package dev.headgate.engine.cache;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.cache.PrefixHash;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.SequencedSet;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class SlotPoolTest {
    private static final int SLOTS = 12;

    @Test
    void behavesLikeAMapInOrderOfLastUse() {
        Set<PrefixHash> heard = new HashSet<>();
        var pool = new SlotPool(
                SLOTS,
                (key, entered) ->
                        assertThat(entered ? heard.add(key) : heard.remove(key)).isTrue());
        SequencedSet<PrefixHash> expected = new LinkedHashSet<>();
        var random = new SplittableRandom(1);

        for (int turn = 0; turn < 5_000; turn++) {
            PrefixHash key = PrefixHash.EMPTY.within("key " + random.nextInt(2 * SLOTS));
            int slot = pool.find(key);
            assertThat(slot != SlotPool.NONE).isEqualTo(expected.contains(key));
            if (slot == SlotPool.NONE) {
                if (expected.size() == SLOTS) {
                    assertThat(pool.key(pool.victims(1)[0])).isEqualTo(expected.removeFirst());
                }
                slot = pool.allocate();
                pool.publish(slot, key, turn);
                pool.release(slot);
                expected.addLast(key);
            } else if (random.nextBoolean()) {
                pool.retain(slot);
                pool.release(slot);
                expected.addLast(key);
            } else {
                pool.forget(slot);
                expected.remove(key);
            }
            assertThat(IntStream.of(pool.byAge()).mapToObj(pool::key)).containsExactlyElementsOf(expected);
            assertThat(heard).isEqualTo(expected);
        }
    }

    @Test
    void keysThatShareTheirUpperHalfAreNeverConfused() {
        var pool = new SlotPool(2, (_, _) -> {});
        pool.publish(pool.allocate(), new PrefixHash(1, 1), 0);

        assertThat(pool.publish(pool.allocate(), new PrefixHash(1, 2), 0)).isFalse();
        assertThat(pool.find(new PrefixHash(1, 2))).isEqualTo(SlotPool.NONE);
    }
}
