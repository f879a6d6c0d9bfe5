package dev.headgate.router.explain;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.generation.Pool;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.generation.QueueMonitor;
import dev.headgate.router.generation.QueueSnapshot;
import dev.headgate.router.request.Phase;
import dev.headgate.router.workers.WorkerStatus;
import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns the dispatchers' state and counters into {@link Sample}s. Its owner synchronizes. */
final class Sampler {
    /** A listed worker that has not even answered by now is not merely starting. */
    private static final long SILENCE_MILLIS = 30_000;

    private record Seen(long sinceMillis, int outages) {}

    private final Pools pools;
    private final Supplier<List<WorkerStatus>> allWorkers;
    private QueueMonitor.Faults counted;
    private Map<URI, Seen> seen = Map.of();
    private Tally ended = Tally.EMPTY;

    /** By the end of a second in which clients left, the crowd that slowed them has gone. */
    private int lastStreams;

    /** What an earlier look at this second saw. It has been told, and so must be kept. */
    private @Nullable Sample glimpse;

    Sampler(Pools pools, Supplier<List<WorkerStatus>> allWorkers) {
        this.pools = pools;
        this.allWorkers = allWorkers;
        this.counted = pools.faults();
    }

    void add(Tally tally) {
        ended = ended.plus(tally);
    }

    /** @param close whether the next sample begins here */
    Sample take(long nowMillis, boolean close) {
        Optional<Pool> busiest = pools.busiest();
        QueueSnapshot queue =
                busiest.map(pool -> pool.dispatcher().monitor().snapshot()).orElseGet(pools::snapshot);
        QueueMonitor.Faults faults = pools.faults();
        List<WorkerStatus> workers =
                busiest.map(pool -> pool.fleet().snapshot()).orElse(List.of());
        List<WorkerStatus> all = allWorkers.get();
        int mostRunning = pools.policy().maxRunningRequests();
        long failures = faults.transferFailures() - counted.transferFailures();
        int streams = decoders(workers)
                .mapToInt(report -> report.load().runningRequests())
                .max()
                .orElse(0);
        var sample = new Sample(
                nowMillis,
                new Sample.Backlog(
                        busiest.map(pool -> pool.dispatcher().backlogSeconds()).orElse(0.0),
                        queue.backlogRequests(),
                        queue.backlogTokens(),
                        queue.worstWaitSeconds(),
                        queue.bottleneck(),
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
                failures,
                failures == 0 ? null : faults.lastTransferFailure(),
                down(all, nowMillis),
                ended);
        if (glimpse != null) {
            sample = sample.withPeaksOf(glimpse);
        }
        glimpse = close ? null : sample;
        if (close) {
            counted = faults;
            lastStreams = streams;
            ended = Tally.EMPTY;
            seen = all.stream()
                    .collect(Collectors.toMap(
                            WorkerStatus::url,
                            worker -> new Seen(
                                    seen(worker, nowMillis).sinceMillis(),
                                    worker.outages().count()),
                            // An engine is listed once for each of its models.
                            (one, other) -> one.outages() > other.outages() ? one : other));
        }
        return sample;
    }

    private Map<String, String> down(List<WorkerStatus> workers, long nowMillis) {
        Map<String, String> down = new HashMap<>();
        for (WorkerStatus worker : workers) {
            Seen before = seen(worker, nowMillis);
            String name = worker.kind().at(worker.url());
            WorkerStatus.Outages outages = worker.outages();
            if (outages.ongoing() || outages.count() > before.outages()) {
                down.put(name, outages.lastReason());
            } else if (worker.report() == null && nowMillis - before.sinceMillis() > SILENCE_MILLIS) {
                down.put(name, "it has never answered");
            }
        }
        return down;
    }

    private Seen seen(WorkerStatus worker, long nowMillis) {
        return seen.getOrDefault(worker.url(), new Seen(nowMillis, 0));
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
