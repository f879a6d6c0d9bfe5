package dev.headgate.protocol.transport;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Blocks between workers whose rank counts differ. */
@ParameterizedClass
@MethodSource("transports")
class ReslicingTest {
    private static final int HEADS = 12;
    private static final int HEAD_BYTES = 8 * 40;

    @Parameter
    String transport;

    @TempDir
    Path folder;

    static List<String> transports() {
        return TransportPair.NAMES;
    }

    @ParameterizedTest
    @CsvSource({"1, 4", "4, 1", "3, 4", "6, 4", "24, 2", "2, 24"})
    void eachRankGetsItsOwnHeads(int fromRanks, int toRanks) throws IOException {
        var layout =
                new CacheLayout(8, List.of(new CacheLayout.Group("kv", "bfloat16", HEADS, 1, HEAD_BYTES / 8)), null);
        try (var pools = new PoolPair(transport, new PoolShape(layout, 5, 0), fromRanks, toRanks, folder)) {
            pools.read(Block.Kind.PAGE, 3, 1).join();

            MemorySegment page = pools.from.block(Block.Kind.PAGE, 3);
            long held = (long) Math.max(1, HEADS / toRanks) * HEAD_BYTES;
            for (int rank = 0; rank < toRanks; rank++) {
                long firstHead = (long) rank * HEADS / toRanks;
                assertThat(pools.toRanks
                                .get(rank)
                                .asSlice(held, held)
                                .mismatch(page.asSlice(firstHead * HEAD_BYTES, held)))
                        .isEqualTo(-1);
            }
            assertThat(pools.to.checksums(Block.Kind.PAGE, 1))
                    .hasSize(HEADS)
                    .doesNotHaveDuplicates()
                    .isEqualTo(pools.from.checksums(Block.Kind.PAGE, 3));
            assertThat(pools.to.block(Block.Kind.PAGE, 2).toArray(ValueLayout.JAVA_BYTE))
                    .containsOnly(0);
        }
    }

    /** The sender's other ranks have no memory here, so only one copy can have been read. */
    @Test
    void aReplicatedCacheMovesOnceAndReachesEveryRank() throws IOException {
        var layout = new CacheLayout(
                8, List.of(new CacheLayout.Group("entries", "fp8", 1, 4, 64)), new CacheLayout.Tail("fp8", 1, 96));
        try (var pools = new PoolPair(transport, new PoolShape(layout, 2, 2), 2, 4, folder)) {
            pools.read(Block.Kind.TAIL, 0, 1).join();

            assertThat(pools.toRanks)
                    .allMatch(rank -> rank.asSlice(pools.to.offset(Block.Kind.TAIL, 1), 96)
                                    .mismatch(pools.from.block(Block.Kind.TAIL, 0))
                            < 0);
        }
    }
}
