package dev.headgate.router.explain.recording;

import dev.headgate.router.generation.QueueMonitor;
import dev.headgate.router.request.Diagnosis;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Whether the router and its workers were in service. It is stored as JSON.
 *
 * @param standstill why readiness failed, or a model had no worker; null if all could be served
 * @param unserved the models without a worker, if others had one
 * @param absent the gravest first, and not all of a large fleet's
 * @param stalledSeconds for which the router had done nothing before this sample
 * @param afterStall whether a stall has just ended, so that workers may only seem to be down
 * @param diedAtMillis the last sign of the run before, if this is the first sample after one that did not shut down; else 0
 * @param errors attempts that failed on a worker which was still in service
 */
public record Condition(
        @Nullable Diagnosis standstill,
        boolean draining,
        List<String> unserved,
        List<Absence> absent,
        double stalledSeconds,
        boolean afterStall,
        long diedAtMillis,
        Intake intake,
        QueueMonitor.Failures errors) {
    /** Bounds a sample. */
    public static final int MOST_ABSENT = 32;

    /**
     * @param full whether a body of the largest size would be refused
     * @param heldBytes by bodies that are arriving or waiting to be tokenized
     * @param turnedAway requests, at {@code --max-connections}
     */
    public record Intake(boolean full, long heldBytes, long turnedAway) {
        public static final Intake EMPTY = new Intake(false, 0, 0);
    }

    /** An earlier release noted only which workers were down. */
    static Condition of(Map<String, String> down) {
        List<Absence> absent = new TreeMap<>(down)
                .entrySet().stream()
                        .map(worker ->
                                new Absence(worker.getKey(), "", Absence.Kind.LOST, worker.getValue(), null, 0, 0))
                        .toList();
        return new Condition(null, false, List.of(), absent, 0, false, 0, Intake.EMPTY, QueueMonitor.Failures.NONE);
    }

    Condition withPeaksOf(Condition earlier) {
        var fullest = new Intake(
                intake.full(), Math.max(intake.heldBytes(), earlier.intake.heldBytes()), intake.turnedAway());
        return new Condition(
                standstill, draining, unserved, absent, stalledSeconds, afterStall, diedAtMillis, fullest, errors);
    }

    public Stream<Absence> absentFor(Diagnosis cause) {
        return absent.stream().filter(absence -> absence.kind().cause == cause);
    }
}
