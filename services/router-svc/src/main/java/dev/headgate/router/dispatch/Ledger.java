package dev.headgate.router.dispatch;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.fleet.Fleet;
import dev.headgate.router.fleet.WorkerLink;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** What this router and its rivals have placed on each worker, and what the workers have left. */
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

    /** This router's own. */
    Set<Attempt> on(WorkerLink worker) {
        return attempts.getOrDefault(worker, Set.of());
    }

    List<WorkerLink> decoders() {
        return fleet.ready(LoadReport.Role.DECODE);
    }

    /** The prefill workers whose pages this decode worker can use. */
    List<WorkerLink> partnersOf(WorkerLink decode) {
        List<WorkerLink> compatible = fleet.compatibleWith(decode);
        return compatible.stream().allMatch(WorkerLink::permitted)
                ? compatible
                : compatible.stream().filter(WorkerLink::permitted).toList();
    }

    /** The decode workers, in groups that have the same partners. */
    Collection<List<WorkerLink>> alike(List<WorkerLink> decoders) {
        List<List<WorkerLink>> groups = new ArrayList<>();
        IdentityHashMap<List<WorkerLink>, List<WorkerLink>> byPartners = new IdentityHashMap<>();
        for (WorkerLink decode : decoders) {
            byPartners
                    .computeIfAbsent(fleet.compatibleWith(decode), _ -> {
                        groups.add(new ArrayList<>());
                        return groups.getLast();
                    })
                    .add(decode);
        }
        return groups;
    }

    /** Those that compute prompts: the prefill workers, and each decode worker that has none. */
    List<WorkerLink> promptWorkers() {
        List<WorkerLink> workers = new ArrayList<>();
        for (List<WorkerLink> group : alike(decoders())) {
            List<WorkerLink> partners = partnersOf(group.getFirst());
            workers.addAll(partners.isEmpty() ? group : partners);
        }
        return workers;
    }

    /** Whether decode will compute the prompt itself, since it lacks so little. */
    static boolean isShort(Request request, WorkerLink decode) {
        return request.knownTokens() - request.prospects.at(decode).tokens() <= decode.localPrefillTokens();
    }

    /** This router's attempts whose prompts this worker has yet to finish. */
    List<Attempt> promptsOn(WorkerLink worker) {
        return on(worker).stream()
                .filter(attempt -> attempt.placement.promptWorker() == worker && attempt.pendingTokens() > 0)
                .toList();
    }

    long pendingTokens(WorkerLink worker) {
        long tokens = worker.rivals().claim().promptTokens();
        for (Attempt attempt : on(worker)) {
            tokens += attempt.placement.promptWorker() == worker ? attempt.pendingTokens() : 0;
        }
        return tokens;
    }

    double pendingSeconds(WorkerLink worker, long nowNanos) {
        double seconds = worker.rivals().claim().promptSeconds();
        double done = 0;
        for (Attempt attempt : promptsOn(worker)) {
            seconds += attempt.pendingSeconds();
            done = Math.max(done, attempt.secondsIntoChunk(nowNanos));
        }
        return seconds - done;
    }

    int running(WorkerLink worker) {
        return on(worker).size() + worker.rivals().claim().requests();
    }

    int maxRunning(WorkerLink decode) {
        return Math.min(maxRunningRequests, decode.capacity().maxRunningRequests());
    }

    /** As the worker itself decides: any that it has preempted first, and a page for each running request to grow into. */
    boolean hasRoom(WorkerLink worker, Request request) {
        int running = running(worker);
        return running == 0
                || (running < maxRunning(worker)
                        && worker.report().load().waitingRequests() == 0
                        && pagesTaken(worker) + running + pages(worker, request)
                                <= worker.capacity().pagesTotal());
    }

    long pagesBooked(WorkerLink decode) {
        return decode.rivals().claim().pages() + ownPages(decode, _ -> true);
    }

    long ownPages(WorkerLink decode, Predicate<Attempt> counted) {
        long pages = 0;
        for (Attempt attempt : on(decode)) {
            pages += counted.test(attempt) ? pages(decode, attempt.request) : 0;
        }
        return pages;
    }

    /** Our own sum counts a shared prefix once per request, and the worker's report lags; so the smaller is nearer. */
    long pagesTaken(WorkerLink decode) {
        long reported = decode.report().load().pagesInUse()
                + decode.rivals().claim().unreportedPages()
                + ownPages(decode, attempt -> !attempt.reported());
        return Math.min(pagesBooked(decode), reported);
    }

    /** A decode step for all that it runs. */
    double secondsPerToken(WorkerLink decode) {
        double tokens =
                (double) decode.rivals().claim().pages() * decode.capacity().pageTokens();
        for (Attempt attempt : on(decode)) {
            tokens += attempt.request.knownTokens();
        }
        return decode.cost().decodeSeconds(running(decode), tokens);
    }

    static int pages(WorkerLink worker, Request request) {
        return Math.ceilDiv(request.knownTokens(), worker.capacity().pageTokens());
    }
}
