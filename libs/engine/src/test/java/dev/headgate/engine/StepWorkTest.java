package dev.headgate.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.engine.cache.Background;
import dev.headgate.engine.cache.Tiers;
import dev.headgate.engine.grammar.Grammars;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.runtime.ElementType;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.Executor;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What is done once for a step, and what is kept off the engine's thread. The test plays the other threads. */
class StepWorkTest {
    private final TestEngine test = new TestEngine("llama", ElementType.FLOAT32, 1, 256, 100);
    private final Queue<Runnable> tasks = new ArrayDeque<>();
    private final Background background = new StoppedClock(tasks::add);

    @AfterEach
    void close() {
        test.close();
    }

    private void restart(MemorySegment hostTier) {
        test.restartWith(new Tiers(background, hostTier, false, null, _ -> {}), Grammars.without(512));
    }

    private void runEverything() {
        do {
            for (Runnable task; (task = tasks.poll()) != null; ) {
                task.run();
            }
            test.runUntilIdle();
        } while (!tasks.isEmpty());
    }

    private static Generation request(int seed, int length) {
        return TestEngine.generation(
                new SplittableRandom(seed).ints(length, 0, 512).toArray(), 3, Sampling.greedy(3));
    }

    @Test
    void theTokensOfAllSequencesArePostedTogether() {
        Executor loop = tasks::add;
        List<JobEvent> events = new ArrayList<>();
        for (int seed = 0; seed < 5; seed++) {
            test.engine.submit(Job.Generate.locally(request(seed, 4)), loop, events::add);
        }
        test.engine.step();
        tasks.clear();

        test.engine.step();
        tasks.remove().run();

        assertThat(tasks).isEmpty();
        assertThat(events).hasSize(5).allMatch(JobEvent.Emitted.class::isInstance);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aLargeHitIsCheckedOnAnotherThreadBeforeItIsUsed(boolean damaged) {
        restart(MemorySegment.NULL);
        Generation request = request(1, 3000);
        List<String> cold = test.generate(request).bits();
        if (damaged) {
            test.pool().set(ValueLayout.JAVA_FLOAT, 0, 77);
        }

        TestEngine.Run again = test.submit(Job.Generate.locally(request));
        test.runUntilIdle();
        assertThat(again.events).isEmpty();
        runEverything();

        assertThat(again.bits()).isEqualTo(cold);
        assertThat(again.cachedTokens()).isEqualTo(damaged ? 0 : 2976);
        assertThat(test.engine.totals().damagedPages()).isEqualTo(damaged ? 1 : 0);
    }

    @Test
    void aSequenceThatLeavesDuringItsCheckFreesItsPages() {
        restart(MemorySegment.NULL);
        test.generate(request(1, 3000));
        TestEngine.Run again = test.submit(Job.Generate.locally(request(1, 3000)));
        test.runUntilIdle();
        tasks.remove().run();

        again.ticket.close();
        runEverything();

        assertThat(test.engine.load().pagesInUse()).isZero();
        assertThat(again.tokens).isEmpty();
    }

    @Test
    void aPromptThatWaitsForItsTurnDoesNotHoldBackTheLoadBehindIt() {
        restart(Arena.ofAuto().allocate(16 << 20));
        test.generate(request(1, 200));
        runEverything();
        var _ = test.engine.cache().flush(Tier.DEVICE);

        TestEngine.Run first = test.submit(new Job.Lend(request(2, 1000), null));
        TestEngine.Run cold = test.submit(new Job.Lend(request(3, 300), null));
        TestEngine.Run warm = test.submit(new Job.Lend(request(1, 200), null));
        test.engine.step();

        assertThat(cold.events).isEmpty();
        assertThat(test.engine.load().waitingRequests()).isOne();
        runEverything();
        assertThat(warm.cachedTokens()).isEqualTo(192);
        assertThat(first.ticket.checksums(0))
                .as("kept from its sealing, for the transfer")
                .isNotEmpty();
    }
}
