package dev.headgate.router.explain.report;

import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.request.Diagnosis;
import java.util.Collections;
import java.util.Comparator;

/** Tells causes from symptoms, by when each began and ended. */
final class Symptoms {
    /** A hung worker's streams break up to this long before or after it is declared down. */
    private static final long DETECTION_MILLIS = 5_000;

    /** A queue that begins to grow this soon after a fault does is put down to the fault. */
    static final long AFTERMATH_MILLIS = 60_000;

    private Symptoms() {}

    /** @param root must not rank after the symptom */
    static boolean follows(Episode symptom, Episode root) {
        Diagnosis cause = root.cause();
        if (cause == symptom.cause()) {
            return false;
        }
        long delay = symptom.fromMillis() - root.fromMillis();
        return symptom.overlaps(root, DETECTION_MILLIS)
                && switch (symptom.cause()) {
                    case STARTING -> cause == Diagnosis.ROUTER_RESTARTED;
                    case WORKER_DOWN, NOT_SERVING ->
                        cause == Diagnosis.ROUTER_STALLED
                                && delay >= -Episodes.SAME_TIME_MILLIS
                                && endsWithin(DETECTION_MILLIS, symptom, root);
                    // Attempts that go on failing after the worker is back have a cause of their own.
                    case WORKER_ERRORS, TRANSFER_STALLED ->
                        cause.disrupts()
                                && cause != Diagnosis.WORKER_ERRORS
                                && (cause == Diagnosis.SHUTTING_DOWN
                                        ? delay >= -DETECTION_MILLIS
                                        : Math.abs(delay) <= DETECTION_MILLIS)
                                && endsWithin(DETECTION_MILLIS, symptom, root);
                    case PREFILL_BACKLOG, DECODE_KV_EXHAUSTED ->
                        cause.disrupts()
                                && delay
                                        >= -(cause == Diagnosis.WORKER_DOWN
                                                ? DETECTION_MILLIS
                                                : Episodes.SAME_TIME_MILLIS)
                                && delay <= AFTERMATH_MILLIS
                                && (endsWithin(AFTERMATH_MILLIS, symptom, root) || drainsAfter(root, symptom));
                    case DEADLINE_TOO_SHORT, CLIENT_TIMEOUTS, UNKNOWN ->
                        (cause.disrupts() || (cause.queues() && symptom.cause() != Diagnosis.DEADLINE_TOO_SHORT))
                                && delay >= -Episodes.GAP_MILLIS
                                && endsWithin(Episodes.GAP_MILLIS, symptom, root);
                    case ROUTER_RESTARTED,
                            ROUTER_STALLED,
                            SHUTTING_DOWN,
                            INTAKE_FULL,
                            TENANT_LIMITED,
                            CANCELLED,
                            REJECTED,
                            HEALTHY -> false;
                };
    }

    private static boolean endsWithin(long millis, Episode symptom, Episode root) {
        return symptom.toMillis() <= root.toMillis() + millis;
    }

    /** A busy cluster takes long to work off what a fault left. A queue that grows again has a cause of its own. */
    private static boolean drainsAfter(Episode fault, Episode queue) {
        Sample peak = Collections.max(
                queue.samples(),
                Comparator.comparingDouble(sample -> sample.backlog().seconds()));
        return peak.atMillis() <= fault.toMillis() + Episodes.GAP_MILLIS
                && queue.samples().getLast().backlog().seconds()
                        < peak.backlog().seconds();
    }
}
