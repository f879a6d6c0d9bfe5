package dev.headgate.router.placement;

import dev.headgate.router.workers.Fleet;
import dev.headgate.router.workers.Worker;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** What this router and its peers have placed on each worker, and what the workers have left. */
public final class Ledger {
    private final Fleet fleet;
    private final Peers peers;
    private final int maxRunningRequests;
    private final Set<Booking> all = new LinkedHashSet<>();
    private final Map<Worker, Set<Booking>> bookings = new HashMap<>();
    private final Map<Worker, Long> lastTurns = new HashMap<>();
    private long turns;

    public Ledger(Fleet fleet, Peers peers, int maxRunningRequests) {
        this.fleet = fleet;
        this.peers = peers;
        this.maxRunningRequests = maxRunningRequests;
    }

    public Peers peers() {
        return peers;
    }

    public void add(Booking booking) {
        all.add(booking);
        lastTurns.put(booking.placement().promptWorker(), ++turns);
        for (Worker worker : booking.placement().workers()) {
            bookings.computeIfAbsent(worker, _ -> new LinkedHashSet<>()).add(booking);
        }
    }

    public void remove(Booking booking) {
        all.remove(booking);
        for (Worker worker : booking.placement().workers()) {
            bookings.computeIfPresent(worker, (_, set) -> set.remove(booking) && set.isEmpty() ? null : set);
        }
    }

    /** Rises each time that the worker is given a prompt. */
    long lastTurn(Worker worker) {
        return lastTurns.getOrDefault(worker, 0L);
    }

    /** Whether the others have had more prompts since its last than taking turns would give them. */
    boolean hasMissedATurn(Worker worker) {
        return turns - lastTurn(worker) > lastTurns.size();
    }

    public void onDown(Worker worker) {
        lastTurns.remove(worker);
    }

    public void onDecodeReport(Worker decode) {
        on(decode).forEach(Booking::onDecodeReport);
    }

    public Set<Booking> all() {
        return Collections.unmodifiableSet(all);
    }

    /** This router's own. */
    public Set<Booking> on(Worker worker) {
        return bookings.getOrDefault(worker, Set.of());
    }

    public List<Worker> decoders() {
        return fleet.decoders();
    }

    /** The prefill workers whose pages this decode worker can use. */
    List<Worker> partnersOf(Worker decode) {
        List<Worker> compatible = fleet.compatibleWith(decode);
        return compatible.stream().allMatch(prefill -> prefill.health().permitted())
                ? compatible
                : compatible.stream()
                        .filter(prefill -> prefill.health().permitted())
                        .toList();
    }

    /** The decode workers, in groups that have the same partners. */
    Collection<List<Worker>> alike(List<Worker> decoders) {
        List<List<Worker>> groups = new ArrayList<>();
        IdentityHashMap<List<Worker>, List<Worker>> byPartners = new IdentityHashMap<>();
        for (Worker decode : decoders) {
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
    public List<Worker> promptWorkers() {
        List<Worker> workers = new ArrayList<>();
        for (List<Worker> group : alike(decoders())) {
            List<Worker> partners = partnersOf(group.getFirst());
            workers.addAll(partners.isEmpty() ? group : partners);
        }
        return workers;
    }

    /** This router's bookings whose prompts this worker has yet to finish. */
    public List<Booking> promptsOn(Worker worker) {
        return on(worker).stream()
                .filter(booking -> booking.placement().promptWorker().equals(worker) && booking.pendingTokens() > 0)
                .toList();
    }

    public long pendingTokens(Worker worker) {
        long tokens = peers.claimOn(worker).promptTokens();
        for (Booking booking : on(worker)) {
            tokens += booking.placement().promptWorker().equals(worker) ? booking.pendingTokens() : 0;
        }
        return tokens;
    }

    public double pendingSeconds(Worker worker, long nowNanos) {
        double seconds = peers.claimOn(worker).promptSeconds();
        double done = 0;
        for (Booking booking : promptsOn(worker)) {
            seconds += booking.pendingSeconds();
            done = Math.max(done, booking.secondsIntoChunk(nowNanos));
        }
        return seconds - done;
    }

    /** How long a job that starts now waits for its prompt's worker. One that overtakes waits for a chunk and its like. */
    public double secondsBefore(Placement placement, long nowNanos) {
        if (!placement.overtakes()) {
            return pendingSeconds(placement.promptWorker(), nowNanos);
        }
        return promptsOn(placement.promptWorker()).stream()
                .mapToDouble(booking -> booking.pendingSeconds()
                        - (booking.placement().overtakes() ? 0 : booking.secondsAfterNextChunk()))
                .sum();
    }

    int running(Worker worker) {
        return on(worker).size() + peers.claimOn(worker).requests();
    }

    public int maxRunning(Worker decode) {
        return Math.min(maxRunningRequests, decode.capacity().maxRunningRequests());
    }

    /** As the worker itself decides: any that it has preempted first, and a page for each running request to grow into. */
    boolean hasCapacity(Worker worker, Job job) {
        int running = running(worker);
        return running == 0
                || (running < maxRunning(worker)
                        && worker.report().load().waitingRequests() == 0
                        && pagesTaken(worker) + running + pages(worker, job)
                                <= worker.capacity().pagesTotal());
    }

    public long pagesBooked(Worker decode) {
        return peers.claimOn(decode).pages() + pages(decode, on(decode), _ -> true);
    }

    /** Our own sum counts a shared prefix once per job, and the worker's report lags; so the smaller is nearer. */
    public long pagesTaken(Worker decode) {
        long reported = decode.report().load().pagesInUse()
                + peers.claimOn(decode).unreportedPages()
                + pages(decode, on(decode), booking -> !booking.reported());
        return Math.min(pagesBooked(decode), reported);
    }

    public static long pages(Worker decode, Set<Booking> bookings, Predicate<Booking> counted) {
        long pages = 0;
        for (Booking booking : bookings) {
            pages += counted.test(booking) ? pages(decode, booking.job()) : 0;
        }
        return pages;
    }

    /** A decode step for all that it runs. */
    public double secondsPerToken(Worker decode) {
        double tokens =
                (double) peers.claimOn(decode).pages() * decode.capacity().pageTokens();
        for (Booking booking : on(decode)) {
            tokens += booking.job().knownTokens();
        }
        return decode.cost().decodeSeconds(running(decode), tokens);
    }

    static int pages(Worker worker, Job job) {
        return Math.ceilDiv(job.knownTokens(), worker.capacity().pageTokens());
    }
}
