package dev.headgate.router.generation;

import dev.headgate.protocol.net.Loop;
import dev.headgate.router.request.Deadline;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.Policy;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.EnumMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What the dispatcher notes for those who watch it. It writes on the loop; any thread may use the public methods. */
public final class QueueMonitor {
    private static final int DEADLINES_KEPT = 31;
    private static final long BOTTLENECK_MEMORY_NANOS = Duration.ofSeconds(1).toNanos();

    /** Since the router's start. */
    public record Faults(
            long preemptions,
            long transferFailures,
            @Nullable String lastTransferFailure) {
        static final Faults NONE = new Faults(0, 0, null);

        Faults plus(Faults later) {
            return new Faults(
                    preemptions + later.preemptions,
                    transferFailures + later.transferFailures,
                    later.lastTransferFailure == null ? lastTransferFailure : later.lastTransferFailure);
        }
    }

    final BlockedTime blocked = new BlockedTime();

    private final Loop loop;
    private final double[] deadlines = new double[DEADLINES_KEPT];
    private int nextDeadline;
    private BlockedTime.Reading lastReading;
    private BlockedTime.Reading readingBefore;
    private long readNanos;
    private volatile QueueSnapshot snapshot;
    private volatile Faults faults = Faults.NONE;

    QueueMonitor(Loop loop, Policy policy) {
        this.loop = loop;
        this.snapshot = QueueSnapshot.idle(policy);
        Arrays.fill(deadlines, snapshot.deadlineSeconds());
        this.readNanos = loop.nanoTime();
        this.lastReading = blocked.read(readNanos);
        this.readingBefore = lastReading;
    }

    public QueueSnapshot snapshot() {
        return snapshot;
    }

    public Faults faults() {
        return faults;
    }

    void onArrival(Deadline deadline) {
        deadlines[nextDeadline] = deadline.nearest();
        nextDeadline = (nextDeadline + 1) % DEADLINES_KEPT;
    }

    void onPreemption() {
        faults = faults().plus(new Faults(1, 0, null));
    }

    void onTransferFailure(String reason) {
        faults = faults().plus(new Faults(0, 1, reason));
    }

    /** A request is at the stage of its first unfinished choice. */
    void take(Collection<Request> active, double worstQueuedWait) {
        long now = loop.nanoTime();
        Map<Phase, QueueSnapshot.Stage> stages = new EnumMap<>(Phase.class);
        int requests = 0;
        long tokens = 0;
        double worstWait = worstQueuedWait;
        for (Request request : active) {
            Timeline timeline = request.unfinished().findFirst().orElseThrow().timeline();
            stages.merge(
                    timeline.phase(), new QueueSnapshot.Stage(1, timeline.sinceNanos()), QueueSnapshot.Stage::plus);
            requests += request.prompts().stream().allMatch(Sequence::isPastPrompt) ? 0 : 1;
            for (Sequence prompt : request.prompts()) {
                if (!prompt.isPastPrompt()) {
                    tokens += prompt.state() instanceof Sequence.State.Running(Attempt attempt)
                            ? attempt.booking.pendingTokens()
                            : prompt.matches().uncachedTokens();
                }
            }
            if (request.refusable()) {
                worstWait = Math.max(worstWait, request.sequences().getFirst().begun() ? 0 : request.age(now));
            }
        }
        double[] sorted = deadlines.clone();
        Arrays.sort(sorted);
        snapshot = new QueueSnapshot(requests, tokens, worstWait, bottleneck(now), sorted[DEADLINES_KEPT / 2], stages);
    }

    private Diagnosis bottleneck(long now) {
        BlockedTime.Reading reading = blocked.read(now);
        if (now - readNanos >= BOTTLENECK_MEMORY_NANOS) {
            readingBefore = lastReading;
            lastReading = reading;
            readNanos = now;
        }
        return reading.mostSince(readingBefore);
    }
}
