package dev.headgate.router.peers;

import dev.headgate.protocol.message.Claim;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Rivals;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.admission.FairQueue;
import dev.headgate.router.admission.OutputLengths;
import dev.headgate.router.placement.Booking;
import dev.headgate.router.placement.Job;
import dev.headgate.router.placement.Ledger;
import dev.headgate.router.placement.Peers;
import dev.headgate.router.workers.ClaimBoard;
import dev.headgate.router.workers.Fleet;
import dev.headgate.router.workers.Worker;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Reads what the peer routers have claimed of each worker, and posts this router's claims for them. */
public final class PeerRouters implements Peers {
    /** A queue of prompts that are all cached takes no time, and must still get its turn. */
    private static final double LEAST_SECONDS = 1e-6;

    /** How long a peer's admissions can stay unknown here: its sweep, then the worker's report. */
    private static final Duration NEWS_DELAY = Duration.ofMillis(250);

    private record Admitted(long nanos, double clusterSeconds) {}

    private final Loop loop;
    private final Fleet fleet;
    private final FairQueue<?> queue;
    private final OutputLengths outputs;
    private final Queue<Admitted> lately = new ArrayDeque<>();
    private double queuedSeconds;
    private Set<Worker> awaited = Set.of();

    public PeerRouters(Loop loop, Fleet fleet, FairQueue<?> queue, OutputLengths outputs) {
        this.loop = loop;
        this.fleet = fleet;
        this.queue = queue;
        this.outputs = outputs;
    }

    @Override
    public int count() {
        return fleet.decoders().stream()
                .mapToInt(decode -> on(decode).routers())
                .max()
                .orElse(0);
    }

    @Override
    public Claim claimOn(Worker worker) {
        return on(worker).claim();
    }

    @Override
    public boolean haveTheTurn(Worker worker) {
        return on(worker).first();
    }

    @Override
    public boolean prefer(Worker worker) {
        return on(worker).favoured();
    }

    /** A burst reaches all routers at once, so each peer is taken to have just admitted as much as this one. */
    @Override
    public double unreportedSeconds() {
        while (!lately.isEmpty() && loop.nanoTime() - lately.element().nanos() > NEWS_DELAY.toNanos()) {
            lately.remove();
        }
        return count() * lately.stream().mapToDouble(Admitted::clusterSeconds).sum();
    }

    public void onAdmitted(double clusterSeconds) {
        if (count() > 0) {
            lately.add(new Admitted(loop.nanoTime(), clusterSeconds));
        }
    }

    /** If so, the backlog changes even while this router has no request. */
    public boolean havePromptsOn(Worker worker) {
        return worker.health().state() == LoadReport.State.READY
                && claimOn(worker).promptTokens() > 0;
    }

    /** The age of the oldest request in their queues. */
    public double oldestAge(Ledger ledger) {
        return ledger.promptWorkers().stream()
                .mapToDouble(worker -> claimOn(worker).queued().oldestAge())
                .max()
                .orElse(0);
    }

    /** @param seconds for how long the queue will keep the cluster busy */
    public void postAll(Ledger ledger, double seconds) {
        Job head = queue.head();
        queuedSeconds = Math.max(LEAST_SECONDS, seconds);
        awaited = head == null || count() == 0 ? Set.of() : wantedBy(head, ledger);
        post(ledger, fleet.workers());
    }

    /** A turn that this router no longer needs must not keep the others waiting. */
    public void onQueueEmpty(Ledger ledger) {
        if (!awaited.isEmpty()) {
            postAll(ledger, 0);
        }
    }

    public void post(Ledger ledger, Collection<Worker> workers) {
        Claim.Queued queued = null;
        for (Worker worker : workers) {
            ClaimBoard board =
                    worker.claimBoard().filter(ClaimBoard::wantsClaim).orElse(null);
            if (board != null) {
                queued = queued == null ? queued() : queued;
                board.post(placedOn(worker, ledger).with(awaited.contains(worker) ? queued : Claim.Queued.NONE));
            }
        }
    }

    private static Rivals on(Worker worker) {
        return worker.claimBoard().map(ClaimBoard::read).orElse(Rivals.NONE);
    }

    private static Set<Worker> wantedBy(Job head, Ledger ledger) {
        return Stream.concat(
                        ledger.promptWorkers().stream(),
                        ledger.decoders().stream().filter(decode -> head.localOnly() || head.isShortFor(decode)))
                .filter(worker -> worker.health().usable())
                .collect(Collectors.toSet());
    }

    private Claim.Queued queued() {
        var ages = Arrays.stream(queue.ages(loop.nanoTime())).summaryStatistics();
        return ages.getCount() == 0
                ? Claim.Queued.NONE
                : new Claim.Queued(queuedSeconds, ages.getMax(), ages.getAverage());
    }

    private Claim placedOn(Worker worker, Ledger ledger) {
        List<Booking> prompts = ledger.promptsOn(worker);
        Set<Booking> streams = worker.decodes() ? ledger.on(worker) : Set.of();
        double secondsPerToken = streams.isEmpty() ? 0 : ledger.secondsPerToken(worker);
        return new Claim(
                prompts.stream().mapToLong(Booking::pendingTokens).sum(),
                prompts.stream().mapToDouble(Booking::pendingSeconds).sum(),
                streams.size(),
                Ledger.pages(worker, streams, _ -> true),
                Ledger.pages(worker, streams, booking -> !booking.reported()),
                streams.stream()
                        .mapToDouble(booking ->
                                booking.pendingSeconds() + outputs.remaining(booking.job()) * secondsPerToken)
                        .sum(),
                Claim.Queued.NONE);
    }
}
