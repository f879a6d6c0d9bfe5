package dev.headgate.router.dispatch;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.fleet.Fleet;
import dev.headgate.router.fleet.WorkerLink;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** What this router has placed on each worker, and what the workers have left. */
final class Ledger {
    private final Fleet fleet;
    private final int maxRunningRequests;
    private final Map<WorkerLink, Set<Attempt>> attempts = new HashMap<>();
    private final Map<WorkerLink, Long> lastTurns = new HashMap<>();
    private long turns;

    Ledger(Fleet fleet, int maxRunningRequests) {
        this.fleet = fleet;
        this.maxRunningRequests = maxRunningRequests;
    }

    void add(Attempt attempt) {
        lastTurns.put(attempt.placement.promptWorker(), ++turns);
        for (WorkerLink worker : attempt.placement.workers()) {
            attempts.computeIfAbsent(worker, _ -> new LinkedHashSet<>()).add(attempt);
        }
    }

    void remove(Attempt attempt) {
        for (WorkerLink worker : attempt.placement.workers()) {
            attempts.computeIfPresent(worker, (_, set) -> set.remove(attempt) && set.isEmpty() ? null : set);
        }
    }

    /** Rises each time that the worker is given a prompt. */
    long lastTurn(WorkerLink worker) {
        return lastTurns.getOrDefault(worker, 0L);
    }

    /** Whether the others have had more prompts since its last than taking turns would give them. */
    boolean hasMissedATurn(WorkerLink worker) {
        return turns - lastTurn(worker) > lastTurns.size();
    }

    void onDown(WorkerLink worker) {
        lastTurns.remove(worker);
    }

    Set<Attempt> on(WorkerLink worker) {
        return attempts.getOrDefault(worker, Set.of());
    }

    List<WorkerLink> decoders() {
        return fleet.ready(LoadReport.Role.DECODE);
    }

    /** The prefill workers whose pages this decode worker can use. */
    List<WorkerLink> partnersOf(WorkerLink decode) {
        return fleet.ready(LoadReport.Role.PREFILL).stream()
                .filter(WorkerLink::permitted)
                .filter(prefill -> prefill.capacity()
                        .fingerprint()
                        .equals(decode.capacity().fingerprint()))
                .toList();
    }

    /** Those that compute prompts: the prefill workers, and each decode worker that has none. */
    List<WorkerLink> promptWorkers() {
        return decoders().stream()
                .flatMap(decode -> {
                    List<WorkerLink> partners = partnersOf(decode);
                    return partners.isEmpty() ? Stream.of(decode) : partners.stream();
                })
                .distinct()
                .toList();
    }

    /** Whether decode will compute the prompt itself, since it lacks so little. */
    static boolean isShort(Request request, WorkerLink decode) {
        return request.knownTokens() - request.prospects.at(decode).tokens() <= decode.localPrefillTokens();
    }

    /** The attempts whose prompts this worker has yet to finish. */
    List<Attempt> promptsOn(WorkerLink worker) {
        return on(worker).stream()
                .filter(attempt -> attempt.placement.promptWorker() == worker && attempt.pendingTokens() > 0)
                .toList();
    }

    long pendingTokens(WorkerLink worker) {
        return promptsOn(worker).stream().mapToLong(Attempt::pendingTokens).sum();
    }

    double pendingSeconds(WorkerLink worker, long nowNanos) {
        double seconds = 0;
        double done = 0;
        for (Attempt attempt : promptsOn(worker)) {
            seconds += attempt.pendingSeconds();
            done = Math.max(done, attempt.secondsIntoChunk(nowNanos));
        }
        return seconds - done;
    }

    int maxRunning(WorkerLink decode) {
        return Math.min(maxRunningRequests, decode.capacity().maxRunningRequests());
    }

    /** As the worker itself decides: any that it has preempted first, and a page for each running request to grow into. */
    boolean hasRoom(WorkerLink worker, Request request) {
        int running = on(worker).size();
        return running == 0
                || (running < maxRunning(worker)
                        && worker.report().load().waitingRequests() == 0
                        && pagesTaken(worker) + running + pages(worker, request)
                                <= worker.capacity().pagesTotal());
    }

    long pagesBooked(WorkerLink decode) {
        return on(decode).stream()
                .mapToLong(attempt -> pages(decode, attempt.request))
                .sum();
    }

    /** Our own sum counts a shared prefix once per request, and the worker's report lags; so the smaller is nearer. */
    long pagesTaken(WorkerLink decode) {
        long reported = decode.report().load().pagesInUse();
        for (Attempt attempt : on(decode)) {
            reported += attempt.reported() ? 0 : pages(decode, attempt.request);
        }
        return Math.min(pagesBooked(decode), reported);
    }

    static int pages(WorkerLink worker, Request request) {
        return Math.ceilDiv(request.knownTokens(), worker.capacity().pageTokens());
    }
}
