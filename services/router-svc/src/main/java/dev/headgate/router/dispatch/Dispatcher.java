package dev.headgate.router.dispatch;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Network;
import dev.headgate.router.fleet.Fleet;
import dev.headgate.router.fleet.WorkerLink;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** Owns the queue, and takes each request through its attempts to exactly one ending. */
public final class Dispatcher implements Generator {
    private static final Logger LOG = Logger.getLogger(Dispatcher.class);

    /** How long a request waits for a decode worker to come back, which is time enough for a restart. */
    private static final Duration OUTAGE_PATIENCE = Duration.ofSeconds(20);

    private static final Duration SWEEP_INTERVAL = Duration.ofMillis(100);

    static final Ending.Failed NO_WORKER =
            new Ending.Failed(Ending.Cause.NO_WORKER, "No decode worker is ready.", Duration.ofSeconds(1));
    private static final Ending.Failed SHUTTING_DOWN =
            new Ending.Failed(Ending.Cause.SHUTTING_DOWN, "The server is shutting down.", Duration.ofSeconds(1));

    private final Loop loop;
    private final Network network;
    private final Policy policy;
    private final Consumer<Outcome> outcomes;
    private final Events events = new Events();
    private final FairQueue queue = new FairQueue();
    private final OutputLengths outputs = new OutputLengths();
    private final Set<Request> active = new LinkedHashSet<>();
    private final AtomicLong serials = new AtomicLong();
    private final CompletableFuture<Void> drained = new CompletableFuture<>();
    private final Repeats repeats = new Repeats();
    private final Census census;
    private final Fleet fleet;
    private final Ledger ledger;
    private final Placer placer;
    private final Gate gate;
    private final Claims claims;
    private boolean sweepScheduled;
    /** Other routers have work on the workers, so the backlog changes even while this one has none. */
    private boolean othersBusy;

    private long lastDecodeNanos;
    private volatile int queuedRequests;
    private volatile int runningRequests;
    private volatile boolean draining;

    /** @param random for the router's name among others, and the jitter of retry times */
    public Dispatcher(Loop loop, Network network, Policy policy, RandomGenerator random, Consumer<Outcome> outcomes) {
        this.loop = loop;
        this.network = network;
        this.policy = policy;
        this.outcomes = outcomes;
        this.census = new Census(loop, policy);
        this.fleet = new Fleet(random.nextLong(), loop, network, events);
        this.ledger = new Ledger(fleet, policy.maxRunningRequests());
        this.placer = new Placer(ledger, policy.roundRobin());
        this.gate = new Gate(loop, policy, queue, ledger, outputs, random, this::end);
        this.claims = new Claims(loop, fleet, ledger, queue, outputs);
    }

    public Fleet fleet() {
        return fleet;
    }

    public Census census() {
        return census;
    }

    public Policy policy() {
        return policy;
    }

    /** Call on the loop. */
    public Optional<Underway> find(String requestId) {
        return active.stream()
                .filter(request -> request.id().equals(requestId))
                .findFirst()
                .map(request -> request.soFar(loop.nanoTime()));
    }

    public int queuedRequests() {
        return queuedRequests;
    }

    public int runningRequests() {
        return runningRequests;
    }

    /** How long a prompt that joined the end of the queue now would wait. */
    public double backlogSeconds() {
        return gate.backlogSeconds();
    }

    public boolean draining() {
        return draining;
    }

    /** Refuses new requests, and completes once none is left. Those that outlast {@code grace} are ended. */
    public CompletionStage<Void> drain(Duration grace) {
        draining = true;
        loop.execute(() -> {
            loop.schedule(grace, () -> List.copyOf(active).forEach(request -> end(request, SHUTTING_DOWN)));
            dispatch();
        });
        return drained.minimalCompletionStage();
    }

    @Override
    public OptionalInt maxSequenceTokens() {
        return fleet.maxSequenceTokens();
    }

    @Override
    public Handle start(Generation generation, Terms terms, Observer observer) {
        var request = new Request(generation, serials.getAndIncrement(), terms, policy, observer, loop.nanoTime());
        loop.execute(() -> arrive(request));
        return new Handle() {
            @Override
            public void cancel(Ending.Cause cause) {
                loop.execute(() -> endQuietly(request, new Ending.Failed(cause, "", null)));
            }

            @Override
            public void finishEarly() {
                loop.execute(() -> endQuietly(request, new Ending.Finished(FinishReason.STOP)));
            }
        };
    }

    private void arrive(Request request) {
        if (draining || ledger.decoders().isEmpty()) {
            end(request, draining ? SHUTTING_DOWN : NO_WORKER);
            return;
        }
        dispatch();
        active.add(request);
        request.prospects = Prospects.of(request, ledger);
        int cachedTokens = ledger.promptWorkers().stream()
                .mapToInt(worker -> request.reuseAt(worker).tokens())
                .max()
                .orElse(0);
        request.uncachedTokens = request.knownTokens() - cachedTokens;
        request.timeline.enterQueue(census.holds, loop);
        census.onArrival(request);
        queue.add(request, request.uncachedTokens + outputs.remaining(request));
        Request head = queue.first();
        long now = loop.nanoTime();
        Placement placement =
                (head == request ? placer.place(request, now) : placer.placeBefore(head, request, now)).orElse(null);
        gate.judge(request, placement);
        if (!request.ended && placement != null) {
            launch(request, placement);
        } else if (!request.ended) {
            placer.prefetch(request);
        }
        dispatch();
    }

    private void dispatch() {
        while (!queue.isEmpty()) {
            Placement placement = placer.place(queue.first(), loop.nanoTime()).orElse(null);
            if (placement == null) {
                break;
            }
            launch(queue.first(), placement);
        }
        if (queue.isEmpty()) {
            claims.onQueueEmpty();
        }
        census.holds.set(queue.isEmpty() ? Diagnosis.HEALTHY : placer.obstacle(queue.first()), loop.nanoTime());
        queuedRequests = queue.size();
        runningRequests = active.size() - queue.size();
        if (active.isEmpty() && draining) {
            drained.complete(null);
        } else if ((!active.isEmpty() || othersBusy) && !sweepScheduled) {
            sweepScheduled = true;
            loop.schedule(SWEEP_INTERVAL, this::sweep);
        }
    }

    private void launch(Request request, Placement placement) {
        queue.take(request);
        request.limitTo(placement.decode());
        placement.workers().forEach(WorkerLink::attempted);
        request.attempt = new Attempt(request, placement, loop, network, events);
        ledger.add(request.attempt);
        claims.renew(placement.workers());
    }

    private void sweep() {
        sweepScheduled = false;
        if (ledger.decoders().isEmpty() && loop.nanoTime() - lastDecodeNanos > OUTAGE_PATIENCE.toNanos()) {
            queue.forEach(request -> end(request, NO_WORKER));
        }
        othersBusy = fleet.workers().stream().anyMatch(Dispatcher::busyForOthers);
        gate.review(active);
        dispatch();
        claims.renewAll(gate.queuedSeconds());
        census.take(active);
    }

    private static boolean busyForOthers(WorkerLink worker) {
        return worker.state() == LoadReport.State.READY
                && worker.rivals().claim().promptTokens() > 0;
    }

    /** @param lender the prefill worker, if it was the hand-over that failed */
    private void retry(Attempt failed, String reason, @Nullable WorkerLink lender) {
        Request request = failed.request;
        request.timeline.fault(reason, lender);
        Ending ending = request.finish == null
                ? request.failover.verdict(request.attempts, reason).orElse(null)
                : new Ending.Finished(request.finish);
        if (ending != null) {
            end(request, ending);
            return;
        }
        LOG.warnf("request %s moves after attempt %d: %s", request.id(), request.attempts, reason);
        withdraw(request);
        request.prospects = Prospects.of(request, ledger);
        request.timeline.enterQueue(census.holds, loop);
        queue.addMoved(request);
        loop.execute(this::dispatch);
    }

    private void end(Request request, Ending ending) {
        if (endQuietly(request, ending)) {
            request.tell(ending);
        }
    }

    private boolean endQuietly(Request request, Ending ending) {
        if (request.ended) {
            return false;
        }
        request.ended = true;
        request.cutoff.cancel();
        Outcome outcome = request.outcome(ending, loop.nanoTime());
        withdraw(request);
        active.remove(request);
        outputs.onEnd(request, ending);
        outcomes.accept(outcome);
        loop.execute(this::dispatch);
        return true;
    }

    private void withdraw(Request request) {
        Attempt attempt = request.attempt;
        if (attempt == null) {
            queue.remove(request);
        } else {
            attempt.close();
            ledger.remove(attempt);
            claims.renew(attempt.placement.workers());
            request.attempt = null;
        }
    }

    private final class Events implements Attempt.Listener, WorkerLink.Listener {
        @Override
        public void onProgress(Attempt attempt) {
            dispatch();
            claims.renew(List.of(attempt.placement.promptWorker()));
        }

        @Override
        public void onToken(Attempt attempt) {
            outputs.onToken(attempt.request);
            if (attempt.tokens() == 1 && attempt.request.attempts == 1) {
                attempt.request.repeatedTokens = repeats.see(attempt.request.generation);
            }
            if (attempt.tokens() == 2) {
                attempt.placement.workers().forEach(WorkerLink::succeeded);
            }
            attempt.request.failover.onTokens(attempt.tokens());
        }

        @Override
        public void onPreempted() {
            census.onPreemption();
        }

        @Override
        public void onFinished(Attempt attempt) {
            if (!attempt.decoding()) {
                attempt.placement.workers().forEach(WorkerLink::succeeded);
            }
            end(attempt.request, new Ending.Finished(requireNonNull(attempt.request.finish)));
        }

        @Override
        public void onFailure(Attempt attempt, Failure failure) {
            Request request = attempt.request;
            Placement placement = attempt.placement;
            WorkerLink lender = null;
            switch (failure.cause()) {
                case INVALID_REQUEST -> {
                    end(request, new Ending.Failed(Ending.Cause.REJECTED_BY_WORKER, failure.message(), null));
                    return;
                }
                case GRAMMAR_FAILED -> {
                    end(request, new Ending.Failed(Ending.Cause.UNENFORCEABLE_SCHEMA, failure.message(), null));
                    return;
                }
                case UNAVAILABLE -> placement.decode().doubt();
                case ENGINE_FAILED -> {
                    placement.decode().failed();
                    request.failover.onEngineFailure();
                }
                case MISMATCH, PREFILL_LOST, KV_DAMAGED -> {
                    WorkerLink prefill = requireNonNullElse(placement.prefill(), placement.decode());
                    lender = prefill;
                    census.onHandOverFailure(placement.decode() + ": " + failure.message());
                    prefill.failed();
                    if (failure.cause() == Failure.Cause.PREFILL_LOST) {
                        blame(attempt, prefill);
                    }
                    request.localOnly = request.attempts >= 2;
                }
            }
            retry(attempt, failure.message(), lender);
        }

        @Override
        public void onLost(Attempt attempt, String reason) {
            WorkerLink decode = attempt.placement.decode();
            decode.failed();
            blame(attempt, decode);
            retry(attempt, "lost " + decode + ": " + reason, null);
        }

        @Override
        public void onReport(WorkerLink worker) {
            othersBusy |= busyForOthers(worker);
            if (worker.role() == LoadReport.Role.DECODE && worker.state() == LoadReport.State.READY) {
                lastDecodeNanos = loop.nanoTime();
                ledger.on(worker).forEach(Attempt::onDecodeReport);
            }
            // A large fleet sends thousands of reports a second. The sweep catches what this test misses.
            if (queue.isEmpty() || placer.mightPlace(queue.first())) {
                dispatch();
            }
        }

        @Override
        public void onDown(WorkerLink worker) {
            ledger.onDown(worker);
            for (Attempt attempt : List.copyOf(ledger.on(worker))) {
                if (worker.role() == LoadReport.Role.DECODE || !attempt.decoding()) {
                    blame(attempt, worker);
                    retry(attempt, worker + " went down", null);
                }
            }
        }

        /** A worker that the operator removed says nothing against its requests. */
        private void blame(Attempt attempt, WorkerLink lost) {
            if (!lost.removed()) {
                attempt.request.failover.onLoss(lost, attempt.stage() != Outcome.Stage.RESERVED);
            }
        }
    }
}
