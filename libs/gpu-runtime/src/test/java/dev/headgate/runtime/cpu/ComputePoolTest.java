package dev.headgate.runtime.cpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Objects;
import java.util.concurrent.Phaser;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;

class ComputePoolTest {

    @Test
    void runsEveryTaskOnceAndSurvivesAFailure() {
        try (var pool = new ComputePool(3)) {
            assertThatThrownBy(() -> pool.run(8, (task, _) -> Objects.checkIndex(task, 7)))
                    .hasCauseInstanceOf(IndexOutOfBoundsException.class);

            var runs = new AtomicIntegerArray(50);
            for (int round = 0; round < 2_000; round++) {
                pool.run(runs.length(), (task, _) -> runs.incrementAndGet(task));
            }

            assertThat(runs).containsOnly(2_000);
        }
    }

    @Test
    void eachThreadBeginsWithItsOwnRunOfTasks() {
        try (var pool = new ComputePool(2)) {
            var threadOfTask = new AtomicIntegerArray(6);
            var inStep = new Phaser(2);

            pool.run(6, (task, thread) -> {
                threadOfTask.set(task, thread);
                inStep.arriveAndAwaitAdvance();
            });

            assertThat(threadOfTask).containsExactly(0, 0, 0, 1, 1, 1);
        }
    }

    @Test
    void helpersParkWhenIdleAndWakeForWork() {
        try (var pool = new ComputePool(2)) {
            var helper = new AtomicReference<Thread>();
            for (int round = 0; round < 2; round++) {
                // Neither task ends until both have begun, so the helper must take one.
                var begun = new Phaser(2);
                pool.run(2, (_, thread) -> {
                    if (thread == 1) {
                        helper.set(Thread.currentThread());
                    }
                    begun.arriveAndAwaitAdvance();
                });
                long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(30);
                while (helper.get().getState() != Thread.State.WAITING && System.nanoTime() < deadline) {
                    Thread.onSpinWait();
                }
                assertThat(helper.get().getState()).isEqualTo(Thread.State.WAITING);
            }
        }
    }
}
