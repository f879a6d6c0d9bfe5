package dev.headgate.router.explain.recording;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headgate.protocol.message.Startup;
import dev.headgate.router.generation.QueueMonitor;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Obstacle;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.RequestTrace;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StateFolderTest {
    private static final int LENGTH = 10;

    @TempDir
    Path folder;

    /** Returns what a start finds, and then stores more. */
    @SafeVarargs
    private <T> List<T> start(Class<T> type, T... more) throws IOException {
        List<T> found = new ArrayList<>();
        try (var state = StateFolder.open(folder)) {
            Consumer<T> store = state.reel("reel", type, LENGTH, found::add);
            for (T record : more) {
                store.accept(record);
            }
        }
        return found;
    }

    @Test
    void keepsBetweenOneAndTwoReelsAcrossRestarts() throws IOException {
        for (int first = 0; first < 35; first += 7) {
            start(Integer.class, IntStream.range(first, first + 7).boxed().toArray(Integer[]::new));
        }

        assertThat(start(Integer.class))
                .isEqualTo(IntStream.range(20, 35).boxed().toList());
        assertThat(Files.getPosixFilePermissions(folder.resolve("reel.v1.jsonl")))
                .isEqualTo(PosixFilePermissions.fromString("rw-------"));
    }

    @Test
    void aTornOrForeignLineCostsOnlyItself() throws IOException {
        Files.write(
                folder.resolve("reel.v1.jsonl"),
                "1\nnull\n\u00ff\u0000\n2\n{\"half".getBytes(StandardCharsets.ISO_8859_1));
        start(Integer.class, 3);

        assertThat(start(Integer.class)).containsExactly(1, 2, 3);
    }

    @Test
    void everyPartOfASampleComesBack() throws IOException {
        var step =
                new RequestTrace.Step(Phase.QUEUED, 1, 2, 0, null, Diagnosis.WORKER_DOWN, Obstacle.STUCK_WORKER, null);
        var ended = new Tally(
                1,
                Map.of(),
                Map.of(),
                Map.of(),
                2,
                3,
                4,
                5,
                6,
                Map.of(Diagnosis.CANCELLED, List.of(1.5)),
                Map.of(Diagnosis.UNKNOWN, new Tally.Example("r", 7, 8, step, null)));
        var absence =
                new Absence("engine e", "engine", Absence.Kind.LOST, "gone", new Startup(Startup.Phase.LOAD, 40), 1, 0);
        var condition = new Condition(
                Diagnosis.WORKER_DOWN,
                true,
                List.of("m"),
                List.of(absence),
                9,
                true,
                13,
                new Condition.Intake(true, 10, 11),
                new QueueMonitor.Failures(12, "why"));
        var speedometer = new Speedometer();
        IntStream.rangeClosed(1, 100).forEach(millis -> speedometer.onTokenGap(millis * 1_000_000L));
        var backlog = new Sample.Backlog(1, 2, 3, 4, Diagnosis.PREFILL_BACKLOG, Obstacle.OTHER_PROMPTS, "m", true);
        var sample = new Sample(
                1,
                backlog,
                2,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
                null,
                Map.of(),
                ended,
                condition,
                new Setup(1, 2, 3, 4, 5, 6),
                speedometer.read(true));
        start(Sample.class, sample);

        assertThat(start(Sample.class)).containsExactly(sample);
        assertThat(sample.speed().tokenGaps().percentile(0.95)).isCloseTo(0.095, withinPercentage(5));
        assertThat(sample.speed().firstTokens().percentile(0.5)).isNull();
    }

    /** What users have stored must open in every later release, so these lines never change. */
    @Test
    void formatVersionOneOpens() throws IOException {
        Files.writeString(folder.resolve("reel.v1.jsonl"), """
                {"at_millis":1000,"backlog":{"seconds":66.0,"requests":19,"tokens":220815,"worst_wait_seconds":61.0,\
                "bottleneck":"prefill_backlog"},"deadline_seconds":30.0,"decode_pool_use":0.1,"decode_slot_use":0.2,"decode_streams":14,\
                "longest_transfer_seconds":0.3,"longest_preemption_seconds":0.4,"preemptions":1,"hand_over_failures":2,\
                "hand_over_failure":"why","down":{"worker":"gone"},"ended":{"served":3,"harm":{"prefill_backlog":{"refused":4,\
                "abandoned":5,"abandoned_early":6,"failed":7,"patience_seconds":8.0,"longest_wait_seconds":2.5}},\
                "endings":{"overloaded":4},"limits":{"a":9},"prompt_tokens":10,\
                "cached_tokens":11,"repeated_tokens":12,"wasted_tokens":13}}
                {"id":"r","tenant":"a","arrived_millis":1000,"seconds":2.0,"ending":"length","result":"SERVED",\
                "cause":"worker_down","prompt_tokens":3,"cached_tokens":4,"output_tokens":5,"predicted_seconds":0.5,\
                "first_token_seconds":null,"journey":{"steps":[{"stage":"decode_wait","start_seconds":0.1,"seconds":0.2,\
                "attempt":1,"worker":"w","suggests":"worker_down","fault":"why"}],"ahead":{"seconds":6.0,"requests":7,\
                "bottleneck":"decode_kv_exhausted"},"deadline_seconds":30.0,"repeated_tokens":8}}
                """);

        var ended = new Tally(
                3,
                Map.of(Diagnosis.PREFILL_BACKLOG, new Tally.Harm(4, 5, 6, 7, 8, 2.5)),
                Map.of("overloaded", 4),
                Map.of("a", 9),
                10,
                11,
                12,
                13,
                0,
                Map.of(),
                Map.of());
        var backlog = new Sample.Backlog(66, 19, 220_815, 61, Diagnosis.PREFILL_BACKLOG, null, null, false);
        assertThat(start(Sample.class))
                .containsExactly(new Sample(
                        1000,
                        backlog,
                        30,
                        0.1,
                        0.2,
                        14,
                        0.3,
                        0.4,
                        1,
                        2,
                        "why",
                        Map.of("worker", "gone"),
                        ended,
                        Condition.of(Map.of("worker", "gone")),
                        new Setup(30, 0, 0, 0, 0, 0),
                        Speed.NONE));
        var journey = new RequestTrace(
                List.of(new RequestTrace.Step(Phase.DECODE_WAIT, 0.1, 0.2, 1, "w", Diagnosis.WORKER_DOWN, null, "why")),
                new RequestTrace.Ahead(6, 7, Diagnosis.DECODE_KV_EXHAUSTED, null),
                30,
                0,
                8);
        assertThat(start(Flight.class))
                .containsExactly(new Flight(
                        "r",
                        "a",
                        1000,
                        2,
                        "length",
                        Flight.Result.SERVED,
                        Diagnosis.WORKER_DOWN,
                        3,
                        4,
                        5,
                        0.5,
                        null,
                        journey,
                        null));
    }
}
