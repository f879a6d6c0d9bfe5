package dev.headgate.router.dispatch;

import dev.headgate.protocol.net.Loop;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.EnumMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What the dispatcher notes for those who watch it. It writes on the loop; any thread may use the public methods. */
public final class Census {
    private static final int DEADLINES_KEPT = 31;
    private static final long BOTTLENECK_MEMORY_NANOS = Duration.ofSeconds(1).toNanos();

    /** Since the router's start. */
    public record Faults(
            long preemptions,
            long handOverFailures,
            @Nullable String lastHandOverFailure) {}

    final Holds holds = new Holds();

    private final Loop loop;
    private final double[] deadlines = new double[DEADLINES_KEPT];
    private int nextDeadline;
    private Holds.Reading lastReading;
    private Holds.Reading readingBefore;
    private long readNanos;
    private volatile Pressure pressure;
    private volatile Faults faults = new Faults(0, 0, null);

    Census(Loop loop, Policy policy) {
        this.loop = loop;
        Arrays.fill(deadlines, Deadline.of(policy, Terms.DEFAULT).nearest());
        this.readNanos = loop.nanoTime();
        this.lastReading = holds.read(readNanos);
        this.readingBefore = lastReading;
        this.pressure = new Pressure(0, 0, 0, Diagnosis.PREFILL_BACKLOG, deadlines[0], Map.of());
    }

    public Pressure pressure() {
        return pressure;
    }

    public Faults faults() {
        return faults;
    }

    public double oldestSeconds(Phase phase) {
        return pressure.oldestSeconds(phase, loop.nanoTime());
    }

    void onArrival(Request request) {
        deadlines[nextDeadline] = request.deadline.nearest();
        nextDeadline = (nextDeadline + 1) % DEADLINES_KEPT;
    }

    void onPreemption() {
        Faults before = faults;
        faults = new Faults(before.preemptions() + 1, before.handOverFailures(), before.lastHandOverFailure());
    }

    void onHandOverFailure(String reason) {
        Faults before = faults;
        faults = new Faults(before.preemptions(), before.handOverFailures() + 1, reason);
    }

    void take(Collection<Request> active) {
        long now = loop.nanoTime();
        Map<Phase, Pressure.Stage> stages = new EnumMap<>(Phase.class);
        int requests = 0;
        long tokens = 0;
        double worstWait = 0;
        for (Request request : active) {
            stages.merge(
                    request.timeline.phase(),
                    new Pressure.Stage(1, request.timeline.sinceNanos()),
                    (known, added) -> new Pressure.Stage(
                            known.requests() + 1,
                            added.oldestNanos() - known.oldestNanos() < 0 ? added.oldestNanos() : known.oldestNanos()));
            if (request.emittedTokens() == 0) {
                Attempt attempt = request.attempt;
                requests++;
                tokens += attempt == null ? request.uncachedTokens : attempt.pendingTokens();
                if (!request.started) {
                    worstWait = Math.max(worstWait, request.age(now) + (attempt == null ? request.expectedWait : 0));
                }
            }
        }
        double[] sorted = deadlines.clone();
        Arrays.sort(sorted);
        pressure = new Pressure(requests, tokens, worstWait, bottleneck(now), sorted[DEADLINES_KEPT / 2], stages);
    }

    private Diagnosis bottleneck(long now) {
        Holds.Reading reading = holds.read(now);
        if (now - readNanos >= BOTTLENECK_MEMORY_NANOS) {
            readingBefore = lastReading;
            lastReading = reading;
            readNanos = now;
        }
        return reading.mostSince(readingBefore);
    }
}
