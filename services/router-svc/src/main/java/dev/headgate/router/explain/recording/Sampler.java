package dev.headgate.router.explain.recording;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.generation.Pool;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.generation.QueueMonitor;
import dev.headgate.router.generation.QueueSnapshot;
import dev.headgate.router.generation.RequestProgress;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.Seconds;
import dev.headgate.router.workers.WorkerStatus;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns the dispatchers' state and counters into {@link Sample}s. Its owner synchronizes. */
public final class Sampler {
    public static final Duration INTERVAL = Duration.ofSeconds(1);

    /** A sample that is this late shows that the router itself was not at work. */
    private static final double STALL_SECONDS = 2;

    /** What fails this soon after a stall fails for it, since workers have hung up on the silent router. */
    private static final double STALL_AFTERMATH_SECONDS = 2;

    private static final long STANDSTILL_MEMORY_MILLIS = 50;

    private final Pools pools;
    private final Vitals vitals;
    private final Loop loop;
    private final RollCall rollCall;
    private QueueMonitor.Faults counted;
    private long turnedAway;
    private long diedAtMillis;
    private @Nullable Diagnosis standstill;
    private long standstillMillis;
    private Tally ended = Tally.EMPTY;

    /** Null until the router has been ready, since a start may keep its loop busy. */
    private @Nullable Long closedNanos;

    private double lastStallSeconds;
    private long lastStallEndNanos;

    /** By the end of a second in which clients left, the crowd that slowed them has gone. */
    private int lastStreams;

    /** What an earlier look at this second saw. It has been told, and so must be kept. */
    private @Nullable Sample glimpse;

    public Sampler(Pools pools, Vitals vitals, Loop loop, long nowMillis) {
        this.pools = pools;
        this.vitals = vitals;
        this.loop = loop;
        this.rollCall = new RollCall(pools, vitals, nowMillis);
        this.counted = pools.faults();
    }

    /** A run that is told to stop notes that in its last sample, though an earlier release did not. */
    public void follow(Sample lastOfEarlierRun) {
        boolean died = !lastOfEarlierRun.condition().draining()
                && lastOfEarlierRun.setup().routerSlots() > 0;
        diedAtMillis = died ? lastOfEarlierRun.atMillis() : 0;
    }

    /** Counts a request that has ended in the present sample. */
    public Flight add(Outcome outcome, long nowMillis) {

        Flight flight = Flight.of(
                outcome, Blame.of(outcome, stalledWithin(outcome.total()), () -> standstill(nowMillis)), nowMillis);
        ended = ended.plus(Tally.of(flight, outcome.computedTokens()));
        return flight;
    }

    public Flight preview(RequestProgress request, long nowMillis) {
        return Flight.of(
                request,
                stalledWithin(request.age()) ? Diagnosis.ROUTER_STALLED : Blame.forDelay(request.trace(), true),
                nowMillis);
    }

    /** An outage can refuse thousands of requests a second, and a roll call takes time. */
    private Diagnosis standstill(long nowMillis) {
        if (standstill == null || Math.abs(nowMillis - standstillMillis) > STANDSTILL_MEMORY_MILLIS) {
            standstill = requireNonNullElse(rollCall.take(nowMillis, false).standstill(), Diagnosis.WORKER_DOWN);
            standstillMillis = nowMillis;
        }
        return standstill;
    }

    private boolean stalledWithin(Duration life) {
        return stalledSeconds() > 0
                || (lastStallSeconds > 0
                        && Seconds.between(lastStallEndNanos, loop.nanoTime())
                                < Seconds.of(life) + STALL_AFTERMATH_SECONDS);
    }

    private double stalledSeconds() {
        double late = closedNanos == null ? 0 : Seconds.between(closedNanos, loop.nanoTime()) - Seconds.of(INTERVAL);
        // On average it began in the middle of the interval.
        return late >= STALL_SECONDS ? late + Seconds.of(INTERVAL) / 2 : 0;
    }

    /** @param close whether the next sample begins here */
    public Sample take(long nowMillis, boolean close) {
        Optional<Pool> busiest = pools.busiest();
        QueueSnapshot queue =
                busiest.map(pool -> pool.dispatcher().monitor().snapshot()).orElseGet(pools::snapshot);
        QueueMonitor.Faults faults = pools.faults();
        QueueMonitor.Failures transfers = faults.transfers().since(counted.transfers());
        List<WorkerStatus> workers =
                busiest.map(pool -> pool.fleet().snapshot()).orElse(List.of());
        int mostRunning = pools.policy().maxRunningRequests();
        int streams = decoders(workers)
                .mapToInt(report -> report.load().runningRequests())
                .max()
                .orElse(0);
        RollCall.Answer roll = rollCall.take(nowMillis, close);
        Condition.Intake intake = vitals.intake().get();
        var condition = new Condition(
                roll.standstill(),
                pools.draining(),
                roll.unserved(),
                roll.absent(),
                stalledSeconds(),
                stalledWithin(Duration.ZERO),
                diedAtMillis,
                new Condition.Intake(intake.full(), intake.heldBytes(), intake.turnedAway() - turnedAway),
                faults.errors().since(counted.errors()));
        var sample = new Sample(
                nowMillis,
                new Sample.Backlog(
                        busiest.map(pool -> pool.dispatcher().backlogSeconds()).orElse(0.0),
                        queue.backlogRequests(),
                        queue.backlogTokens(),
                        queue.worstWaitSeconds(),
                        queue.obstacle().cause,
                        queue.obstacle(),
                        busiest.map(Pool::model).orElse(null),
                        busiest.filter(Pool::relayed).isPresent()),
                queue.deadlineSeconds(),
                decodeUse(workers, LoadReport.Load::pagesInUse, LoadReport.Capacity::pagesTotal),
                decodeUse(
                        workers,
                        LoadReport.Load::runningRequests,
                        capacity -> Math.min(mostRunning, capacity.maxRunningRequests())),
                Math.max(streams, lastStreams),
                pools.oldestSeconds(Phase.TRANSFER),
                pools.oldestSeconds(Phase.PREEMPTED),
                faults.preemptions() - counted.preemptions(),
                transfers.count(),
                transfers.last(),
                condition.absentFor(Diagnosis.WORKER_DOWN).collect(Collectors.toMap(Absence::worker, Absence::reason)),
                ended,
                condition,
                setup(workers),
                vitals.speedometer().read(close));
        if (glimpse != null) {
            sample = sample.withPeaksOf(glimpse);
        }
        glimpse = close ? null : sample;
        if (close) {
            diedAtMillis = 0;
            counted = faults;
            turnedAway = intake.turnedAway();
            lastStreams = streams;
            ended = Tally.EMPTY;
            if (condition.stalledSeconds() > 0) {
                lastStallSeconds = condition.stalledSeconds();
                lastStallEndNanos = loop.nanoTime();
            }
            if (closedNanos != null || roll.standstill() != Diagnosis.STARTING) {
                closedNanos = loop.nanoTime();
            }
        }
        return sample;
    }

    private Setup setup(List<WorkerStatus> workers) {
        int decoders = (int) decoders(workers).count();
        return new Setup(
                pools.deadlineSeconds(),
                pools.policy().maxQueuedRequests(),
                pools.policy().maxRunningRequests(),
                decoders(workers)
                        .mapToInt(report -> requireNonNull(report.capacity()).maxRunningRequests())
                        .max()
                        .orElse(0),
                (int) workers.stream().filter(WorkerStatus::ready).count() - decoders,
                decoders);
    }

    private static double decodeUse(
            List<WorkerStatus> workers,
            ToIntFunction<LoadReport.Load> used,
            ToIntFunction<LoadReport.Capacity> available) {
        long total = decoders(workers)
                .mapToLong(report -> available.applyAsInt(requireNonNull(report.capacity())))
                .sum();
        return total == 0
                ? 0
                : decoders(workers)
                                .mapToDouble(report -> used.applyAsInt(report.load()))
                                .sum()
                        / total;
    }

    private static Stream<LoadReport> decoders(List<WorkerStatus> workers) {
        return workers.stream()
                .filter(worker -> worker.ready() && worker.role() == LoadReport.Role.DECODE)
                .map(worker -> requireNonNull(worker.report()));
    }
}
