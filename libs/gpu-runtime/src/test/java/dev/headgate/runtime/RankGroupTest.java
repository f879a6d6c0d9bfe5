package dev.headgate.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RankGroupTest {
    private final List<Collectives> ends = InProcessCollectives.connect(3);
    private final RankGroup group = new RankGroup(ends);

    @AfterEach
    void stop() {
        group.close();
    }

    @Test
    void sumsAndGathersReachEveryRank() {
        float[][] sums = new float[3][5000];
        float[][] runs = new float[3][3];
        Program program = group.compile(rank -> _ -> {
            for (int i = 0; i < sums[rank].length; i++) {
                sums[rank][i] = i * (rank + 1);
            }
            runs[rank][rank] = rank + 7;
            ends.get(rank).sum(MemorySegment.ofArray(sums[rank]), ElementType.FLOAT32, 0);
            ends.get(rank).gather(MemorySegment.ofArray(runs[rank]), 0);
            return () -> List.of(Sample.of(rank));
        });

        assertThat(program.launch(List.of()).await()).map(Sample::token).containsExactly(0);
        assertThat(List.of(runs)).allSatisfy(all -> assertThat(all).containsExactly(7, 8, 9));
        assertThat(List.of(sums)).allMatch(all -> IntStream.range(0, all.length).allMatch(i -> all[i] == 6 * i));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 2})
    void aFailedRankIsTheOneErrorAndFreesThoseThatWaitForIt(int failing) throws InterruptedException {
        var freed = new CountDownLatch(2);
        Program program = group.compile(rank -> _ -> {
            if (rank == failing) {
                throw new OutOfMemoryError("no memory");
            }
            try {
                ends.get(rank).sum(MemorySegment.ofArray(new float[1]), ElementType.FLOAT32, 0);
            } finally {
                freed.countDown();
            }
            return List::of;
        });

        for (int step = 0; step < 2; step++) {
            assertThatThrownBy(() -> program.launch(List.of()).await())
                    .isInstanceOf(RankFailure.class)
                    .hasMessage("rank " + failing + " of 3 failed: no memory");
        }
        assertThat(freed.await(30, TimeUnit.SECONDS)).isTrue();
    }

    @Test
    void aFailureIsReportedWhileAnotherRankHangs() {
        var hang = new CompletableFuture<Program>();

        assertThatThrownBy(() -> group.compile(rank -> {
                    if (rank == 1) {
                        throw new IllegalStateException("bad shard");
                    }
                    return hang.join();
                }))
                .hasMessage("rank 1 of 3 failed: bad shard");
        hang.cancel(false);
    }
}
