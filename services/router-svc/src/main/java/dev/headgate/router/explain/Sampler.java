package dev.headgate.router.explain;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.generation.Dispatcher;
import dev.headgate.router.generation.QueueMonitor;
import dev.headgate.router.generation.QueueSnapshot;
import dev.headgate.router.request.Phase;
import dev.headgate.router.workers.WorkerStatus;
import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns the dispatcher's state and counters into {@link Sample}s. Its owner synchronizes. */
final class Sampler {
    /** A listed worker that has not even answered by now is not merely starting. */
    private static final long SILENCE_MILLIS = 30_000;

    private record Seen(long sinceMillis, int outages) {}

    private final Dispatcher dispatcher;
    private QueueMonitor.Faults counted;
    private Map<URI, Seen> seen = Map.of();
    private Tally ended = Tally.EMPTY;

    /** By the end of a second in which clients left, the crowd that slowed them has gone. */
    private int lastStreams;

    /** What an earlier look at this second saw. It has been told, and so must be kept. */
    private @Nullable Sample glimpse;

    Sampler(Dispatcher dispatcher) {
        this.dispatcher = dispatcher;
        this.counted = dispatcher.monitor().faults();
    }

    void add(Tally tally) {
        ended = ended.plus(tally);
    }

    /** @param close whether the next sample begins here */
    Sample take(long nowMillis, boolean close) {
        QueueMonitor monitor = dispatcher.monitor();
        QueueSnapshot queue = monitor.snapshot();
        QueueMonitor.Faults faults = monitor.faults();
        List<WorkerStatus> workers = dispatcher.fleet().snapshot();
        int mostRunning = dispatcher.policy().maxRunningRequests();
        long failures = faults.transferFailures() - counted.transferFailures();
        int streams = decoders(workers)
                .mapToInt(report -> report.load().runningRequests())
                .max()
                .orElse(0);
        var sample = new Sample(
                nowMillis,
                new Sample.Backlog(
                        dispatcher.backlogSeconds(),
                        queue.backlogRequests(),
                        queue.backlogTokens(),
                        queue.worstWaitSeconds(),
                        queue.bottleneck()),
                queue.deadlineSeconds(),
                decodeUse(workers, LoadReport.Load::pagesInUse, LoadReport.Capacity::pagesTotal),
                decodeUse(
                        workers,
                        LoadReport.Load::runningRequests,
                        capacity -> Math.min(mostRunning, capacity.maxRunningRequests())),
                Math.max(streams, lastStreams),
                monitor.oldestSeconds(Phase.TRANSFER),
                monitor.oldestSeconds(Phase.PREEMPTED),
                faults.preemptions() - counted.preemptions(),
                failures,
                failures == 0 ? null : faults.lastTransferFailure(),
                down(workers, nowMillis),
                ended);
        if (glimpse != null) {
            sample = sample.withPeaksOf(glimpse);
        }
        glimpse = close ? null : sample;
        if (close) {
            counted = faults;
            lastStreams = streams;
            ended = Tally.EMPTY;
            seen = workers.stream()
                    .collect(Collectors.toMap(
                            WorkerStatus::url,
                            worker -> new Seen(
                                    seen(worker, nowMillis).sinceMillis(),
                                    worker.outages().count())));
        }
        return sample;
    }

    private Map<String, String> down(List<WorkerStatus> workers, long nowMillis) {
        Map<String, String> down = new HashMap<>();
        for (WorkerStatus worker : workers) {
            Seen before = seen(worker, nowMillis);
            String name = worker.role().name().toLowerCase(Locale.ROOT) + " worker " + worker.url();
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
