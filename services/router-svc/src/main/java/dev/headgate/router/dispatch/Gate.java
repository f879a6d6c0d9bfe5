package dev.headgate.router.dispatch;

import dev.headgate.protocol.net.Loop;
import dev.headgate.router.fleet.WorkerLink;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Queue;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** Decides who may join the queue, and who can no longer stay in it. */
final class Gate {
    /** Ends a request that the gate has turned away. */
    interface Refuser {
        void refuse(Request request, Ending.Failed refusal);
    }

    /** How long another router's admissions can stay unknown here: its sweep, then the worker's report. */
    private static final Duration NEWS_DELAY = Duration.ofMillis(250);

    private record Admitted(long nanos, double clusterSeconds) {}

    private final Loop loop;
    private final Policy policy;
    private final FairQueue queue;
    private final Ledger ledger;
    private final OutputLengths outputs;
    private final Admission admission;
    private final Refuser refuser;
    private final Queue<Admitted> lately = new ArrayDeque<>();
    private double queuedSeconds;
    private volatile double backlogSeconds;

    Gate(
            Loop loop,
            Policy policy,
            FairQueue queue,
            Ledger ledger,
            OutputLengths outputs,
            RandomGenerator random,
            Refuser refuser) {
        this.loop = loop;
        this.policy = policy;
        this.queue = queue;
        this.ledger = ledger;
        this.outputs = outputs;
        this.admission = new Admission(random, loop.nanoTime());
        this.refuser = refuser;
    }

    /** Any thread may ask. */
    double backlogSeconds() {
        return backlogSeconds;
    }

    /** For how long the queue will keep the cluster busy, as of the last review. */
    double queuedSeconds() {
        return queuedSeconds;
    }

    /**
     * Admits or refuses a request that has just taken its place in the queue.
     *
     * @param placement where it can start at once, if anywhere
     */
    void judge(Request request, @Nullable Placement placement) {
        long now = loop.nanoTime();
        if (rivals() > 0 && admission.isCrowdedOut(request.tenant(), now)) {
            // It passes the flood in this router's queue, and must not wait for the same flood in another's.
            request.seniority = ledger.promptWorkers().stream()
                    .mapToDouble(worker -> worker.rivalsQueued().oldestAge())
                    .max()
                    .orElse(0);
        }
        Forecast.Estimate estimate = estimate(request, placement, now);
        request.predicted = Seconds.toDuration(request.age(now) + estimate.firstToken());
        if (policy.mode() != Policy.Mode.OFF && !request.follows) {
            boolean idle = placement != null && ledger.pendingTokens(placement.promptWorker()) == 0;
            admission
                    .onArrival(request, estimate, idle, 1 + rivals(), now)
                    .ifPresent(refusal -> refuse(request, refusal));
        }
        if (!request.ended && placement == null && queue.size() > policy.maxQueuedRequests()) {
            // The last in fair order goes, so that one tenant cannot fill the queue against the others.
            refuser.refuse(queue.last(), admission.queueFull(policy.maxQueuedRequests(), estimate.queued()));
        }
        request.admitted = !request.ended;
        if (request.admitted && rivals() > 0) {
            lately.add(new Admitted(now, estimate.clusterSeconds()));
        }
        if (request.admitted && policy.mode() != Policy.Mode.OFF && Double.isFinite(request.deadline.firstToken())) {
            request.cutoff = loop.schedule(
                    Seconds.toDuration(Math.max(0, request.deadline.cutoff() - request.age(now))),
                    () -> refuseLate(request));
        }
    }

    private Forecast.Estimate estimate(Request request, @Nullable Placement placement, long now) {
        var forecast = new Forecast(ledger, queue, outputs, now);
        int before = ledger.promptWorkers().stream()
                .mapToInt(worker -> ledger.promptsOn(worker).size())
                .sum();
        for (Request ahead : queue) {
            if (ahead == request) {
                break;
            }
            forecast.book(ahead);
            before++;
        }
        Forecast.Estimate estimate = forecast.book(request).delayed(unheardSeconds(now));
        if (placement != null) {
            WorkerLink worker = placement.promptWorker();
            estimate = estimate.placed(
                    placement.overtakes() ? secondsToOvertake(worker) : ledger.pendingSeconds(worker, now),
                    request.prefillSeconds(worker, placement.reuse()));
        }
        request.ahead = new Journey.Ahead(estimate.queued(), before, forecast.bottleneck());
        request.expectedWait = estimate.queued();
        // A burst must show at once, and not only at the next review.
        backlogSeconds = Math.max(backlogSeconds, estimate.queued());
        return estimate;
    }

    /** A burst reaches all routers at once, so each rival is taken to have just admitted as much as this one. */
    private double unheardSeconds(long now) {
        while (!lately.isEmpty() && now - lately.element().nanos() > NEWS_DELAY.toNanos()) {
            lately.remove();
        }
        return rivals() * lately.stream().mapToDouble(Admitted::clusterSeconds).sum();
    }

    private int rivals() {
        return ledger.decoders().stream()
                .mapToInt(decode -> decode.rivals().routers())
                .max()
                .orElse(0);
    }

    /** The chunk that is running, and the prompts that are overtaking already. */
    private double secondsToOvertake(WorkerLink worker) {
        return ledger.promptsOn(worker).stream()
                .mapToDouble(attempt -> attempt.pendingSeconds()
                        - (attempt.placement.overtakes() ? 0 : attempt.secondsAfterNextChunk()))
                .sum();
    }

    /** Refreshes the backlog, and refuses those whose deadline has gone out of reach. */
    void review(Collection<Request> active) {
        if (ledger.decoders().isEmpty()) {
            backlogSeconds = 0;
            return;
        }
        long now = loop.nanoTime();
        for (Request request : List.copyOf(active)) {
            Attempt attempt = request.attempt;
            if (attempt != null && isLate(request, 0, attempt.calibrated(now) ? attempt.secondsAfterNextChunk() : 0)) {
                refuseLate(request);
            }
        }
        var forecast = new Forecast(ledger, queue, outputs, now);
        for (Request request : queue) {
            Forecast.Estimate estimate = forecast.book(request);
            request.expectedWait = estimate.queued();
            if (isLate(request, estimate.queued(), estimate.own())) {
                refuseLate(request);
                if (request.ended) {
                    backlogSeconds = Math.max(backlogSeconds, estimate.queued());
                    // Its time goes to those behind it, so the forecast no longer holds.
                    loop.execute(() -> review(active));
                    return;
                }
            }
        }
        backlogSeconds = forecast.backlog();
        queuedSeconds = forecast.bookedSeconds();
    }

    private boolean isLate(Request request, double queued, double own) {
        return policy.mode() != Policy.Mode.OFF
                && !request.follows
                && request.emittedTokens() == 0
                && Admission.hopeless(request, queued, own, loop.nanoTime());
    }

    private void refuseLate(Request request) {
        refuse(
                request,
                ledger.promptWorkers().stream()
                        .map(request::prefillSeconds)
                        .min(Comparator.naturalOrder())
                        .map(own -> admission.missed(request, own, backlogSeconds))
                        .orElse(Dispatcher.NO_WORKER));
    }

    private void refuse(Request request, Ending.Failed refusal) {
        if (policy.mode() == Policy.Mode.ENFORCE) {
            refuser.refuse(request, refusal);
        } else {
            request.wouldRefuse = true;
        }
    }
}
