package dev.headgate.router.generation;

import dev.headgate.protocol.net.Loop;
import dev.headgate.router.request.Deadline;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Obstacle;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.Policy;
import dev.headgate.router.workers.Worker;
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

    private static final long DEADLINE_MEMORY_NANOS = Duration.ofMinutes(1).toNanos();

    /** Since the router's start. */
    public record Faults(long preemptions, Failures transfers, Failures errors) {
        static final Faults NONE = new Faults(0, Failures.NONE, Failures.NONE);

        Faults plus(Faults later) {
            return new Faults(
                    preemptions + later.preemptions, transfers.plus(later.transfers), errors.plus(later.errors));
        }
    }

    /** Failed attempts of one kind, and the reason of the last. */
    public record Failures(long count, @Nullable String last) {
        public static final Failures NONE = new Failures(0, null);

        public Failures plus(Failures later) {
            return new Failures(count + later.count, later.last == null ? last : later.last);
        }

        public Failures since(Failures earlier) {
            return count == earlier.count ? NONE : new Failures(count - earlier.count, last);
        }
    }

    final BlockedTime blocked = new BlockedTime();

    private final Loop loop;
    private final QueueSnapshot idle;
    private final double[] deadlines = new double[DEADLINES_KEPT];
    private int nextDeadline;
    private BlockedTime.Reading lastReading;
    private BlockedTime.Reading readingBefore;
    private long readNanos;
    private volatile long arrivalNanos;
    private volatile QueueSnapshot snapshot;
    private volatile Faults faults = Faults.NONE;

    QueueMonitor(Loop loop, Policy policy) {
        this.loop = loop;
        this.idle = QueueSnapshot.idle(policy);
        this.snapshot = idle;
        Arrays.fill(deadlines, snapshot.deadlineSeconds());
        this.readNanos = loop.nanoTime();
        this.lastReading = blocked.read(readNanos);
        this.readingBefore = lastReading;
    }

    public QueueSnapshot snapshot() {
        QueueSnapshot last = snapshot;
        return last.stages().isEmpty() && isQuiet() ? idle : last;
    }

    private boolean isQuiet() {
        return loop.nanoTime() - arrivalNanos > DEADLINE_MEMORY_NANOS;
    }

    public Faults faults() {
        return faults;
    }

    void onArrival(Deadline deadline) {
        if (isQuiet()) {
            Arrays.fill(deadlines, idle.deadlineSeconds());
        }
        arrivalNanos = loop.nanoTime();
        deadlines[nextDeadline] = deadline.nearest();
        nextDeadline = (nextDeadline + 1) % DEADLINES_KEPT;
    }

    void onPreemption() {
        faults = faults().plus(new Faults(1, Failures.NONE, Failures.NONE));
    }

    void onFault(Fault fault, Worker decode) {
        if (fault.whileUp() == Diagnosis.TRANSFER_STALLED) {
            faults = faults().plus(
                            new Faults(0, new Failures(1, decode.health() + ": " + fault.reason()), Failures.NONE));
        } else if (fault.cause() == Diagnosis.WORKER_ERRORS) {
            String name = decode.health().toString();
            String reason = fault.reason().contains(name) ? fault.reason() : name + ": " + fault.reason();
            faults = faults().plus(new Faults(0, Failures.NONE, new Failures(1, reason)));
        }
    }

    /** A request is at the stage of its first unfinished choice. */
    void take(Collection<Request> active, double worstQueuedWait) {
        long now = loop.nanoTime();
        Map<Phase, QueueSnapshot.Stage> stages = new EnumMap<>(Phase.class);
        int requests = 0;
        long tokens = 0;
        double worstWait = worstQueuedWait;
        Obstacle obstacle = queueObstacle(now);
        Obstacle ofWorstWait = Obstacle.OTHER_PROMPTS;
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
            if (obstacle != null && obstacle.cause == Diagnosis.DECODE_KV_EXHAUSTED) {
                worstWait = Math.max(worstWait, request.longestQueuedSeconds(now));
            }
            if (request.refusable() && !request.sequences().getFirst().begun() && request.age(now) > worstWait) {
                Obstacle seen = timeline.obstacle();
                if (seen != null) {
                    worstWait = request.age(now);
                    ofWorstWait = seen;
                }
            }
        }
        double[] sorted = deadlines.clone();
        Arrays.sort(sorted);
        snapshot = new QueueSnapshot(
                requests,
                tokens,
                worstWait,
                obstacle == null ? ofWorstWait : obstacle,
                sorted[DEADLINES_KEPT / 2],
                stages);
    }

    private @Nullable Obstacle queueObstacle(long now) {
        BlockedTime.Reading reading = blocked.read(now);
        if (now - readNanos >= BOTTLENECK_MEMORY_NANOS) {
            readingBefore = lastReading;
            lastReading = reading;
            readNanos = now;
        }
        return reading.mostSince(readingBefore);
    }
}
