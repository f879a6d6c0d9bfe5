package dev.headgate.router.explain.recording;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Startup;
import dev.headgate.router.generation.Pool;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.workers.WorkerStatus;
import java.net.URI;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Finds the workers that are absent, and whether the router can serve without them. Its owner synchronizes. */
final class RollCall {
    /** A worker that has not even answered by now, after the router's start or its own shutdown, is not merely starting. */
    private static final long SILENCE_MILLIS = 30_000;

    /** See {@link Condition}. */
    record Answer(@Nullable Diagnosis standstill, List<String> unserved, List<Absence> absent) {}

    /** @param sinceMillis when it was listed, or last went down */
    private record Seen(long sinceMillis, int outages) {}

    private final Pools pools;
    private final Vitals vitals;
    private final long startMillis;
    private final Set<String> everServed = new HashSet<>();
    private Map<URI, Seen> seen = Map.of();

    RollCall(Pools pools, Vitals vitals, long nowMillis) {
        this.pools = pools;
        this.vitals = vitals;
        this.startMillis = nowMillis;
    }

    /** @param close whether an outage that is over has now been told */
    Answer take(long nowMillis, boolean close) {
        LoadReport.State readiness = vitals.readiness().get();
        Map<URI, Seen> nowSeen = new HashMap<>();
        List<WorkerStatus> unplaced = vitals.unplaced().get();
        List<Absence> absent = new ArrayList<>();
        List<Absence> awaited = new ArrayList<>(call(unplaced, nowMillis, nowSeen, absent));
        List<String> unserved = new ArrayList<>();
        boolean anyServed = false;
        for (Pool pool : pools.all()) {
            List<WorkerStatus> fleet = pool.fleet().snapshot();
            List<Absence> decoders = call(fleet, nowMillis, nowSeen, absent);
            if (pool.fleet().canServe()) {
                anyServed = true;
                everServed.add(pool.model());
            } else if (!fleet.isEmpty() || (!pool.relayed() && everServed.contains(pool.model()))) {
                unserved.add(pool.model());
                awaited.addAll(decoders);
            }
        }
        if (close) {
            seen = nowSeen;
        }
        Optional<Diagnosis> gravest =
                awaited.stream().map(absence -> absence.kind().cause).min(Comparator.naturalOrder());
        Diagnosis standstill = switch (readiness) {
            case DRAINING -> Diagnosis.SHUTTING_DOWN;
            case STARTING ->
                anyServed
                        ? Diagnosis.STARTING
                        : gravest.orElse(
                                nowMillis - startMillis > SILENCE_MILLIS ? Diagnosis.NOT_SERVING : Diagnosis.STARTING);
            case DOWN -> gravest.orElse(Diagnosis.NOT_SERVING);
            case READY -> unserved.isEmpty() ? null : gravest.orElse(Diagnosis.NOT_SERVING);
        };
        // An engine is listed once for each of its models.
        Set<String> named = new HashSet<>();
        return new Answer(
                standstill,
                readiness == LoadReport.State.READY ? unserved : List.of(),
                absent.stream()
                        .sorted(Comparator.comparing(Absence::kind))
                        .filter(absence -> named.add(absence.worker()))
                        .limit(Condition.MOST_ABSENT)
                        .toList());
    }

    /** Adds to {@code nowSeen} and {@code absent}, and returns the absent decode workers. */
    private List<Absence> call(List<WorkerStatus> fleet, long nowMillis, Map<URI, Seen> nowSeen, List<Absence> absent) {
        List<Absence> decoders = new ArrayList<>();
        Map<LoadReport.Role, Integer> listed = new EnumMap<>(LoadReport.Role.class);
        Map<LoadReport.Role, Integer> ready = new EnumMap<>(LoadReport.Role.class);
        for (WorkerStatus worker : fleet) {
            listed.merge(worker.role(), 1, Integer::sum);
            ready.merge(worker.role(), worker.ready() ? 1 : 0, Integer::sum);
        }
        for (WorkerStatus worker : fleet) {
            int outages = worker.outages().count();
            Seen before = seen.getOrDefault(worker.url(), new Seen(nowMillis, 0));
            boolean wentDown = outages > before.outages();
            Seen now = wentDown ? new Seen(nowMillis, outages) : before;
            nowSeen.merge(worker.url(), now, (one, other) -> one.outages() > other.outages() ? one : other);
            Absence.Kind kind = kindOf(worker, wentDown, nowMillis - now.sinceMillis() > SILENCE_MILLIS);
            if (kind != null) {

                absent.add(new Absence(
                        worker.kind().at(worker.url()),
                        worker.kind().noun(),
                        kind,
                        reason(worker, kind),
                        startup(worker),
                        listed.getOrDefault(worker.role(), 0) - 1,
                        ready.getOrDefault(worker.role(), 0) - (worker.ready() ? 1 : 0)));
                if (worker.role() == LoadReport.Role.DECODE) {
                    decoders.add(absent.getLast());
                }
            }
        }
        return decoders;
    }

    private static Absence.@Nullable Kind kindOf(WorkerStatus worker, boolean wentDown, boolean overdue) {
        LoadReport report = worker.report();
        if (worker.outages().ongoing() || wentDown) {
            return switch (worker.outages().lastKind()) {
                case LOST -> Absence.Kind.LOST;
                case STUCK -> Absence.Kind.STUCK;
                case REJECTED -> Absence.Kind.REJECTED;
                case STOPPED ->
                    worker.state() == LoadReport.State.STARTING
                            ? Absence.Kind.STARTING
                            : overdue ? Absence.Kind.STAYS_AWAY : Absence.Kind.LEAVING;
            };
        }
        if (report == null) {
            return overdue ? Absence.Kind.NEVER_ANSWERED : Absence.Kind.STARTING;
        }
        return switch (worker.state()) {
            case STARTING -> Absence.Kind.STARTING;
            // A prefill worker's breaker opens for failed KV transfers, which have a cause of their own.
            case READY ->
                report.stuckSeconds() > 0
                        ? Absence.Kind.STUCK
                        : worker.breakerOpen() && worker.role() == LoadReport.Role.DECODE ? Absence.Kind.FAILING : null;
            case DOWN -> Absence.Kind.DRAINED;
            case DRAINING ->
                worker.leaving()
                        ? Absence.Kind.LEAVING
                        : report.state() == LoadReport.State.READY ? Absence.Kind.DRAINED : Absence.Kind.LOST;
        };
    }

    private static String reason(WorkerStatus worker, Absence.Kind kind) {
        LoadReport report = worker.report();
        if (report == null) {
            return worker.problem();
        }
        if (worker.ready() && report.stuckSeconds() > 0) {
            return "it has computed nothing for " + report.stuckSeconds() + " s, though it has work and still answers";
        }
        if (worker.state() == LoadReport.State.DRAINING) {
            return kind == Absence.Kind.LOST ? "it fails the router's polls" : "";
        }
        return worker.outages().lastReason();
    }

    private static @Nullable Startup startup(WorkerStatus worker) {
        LoadReport report = worker.report();
        return report != null && worker.state() == LoadReport.State.STARTING ? report.startup() : null;
    }
}
