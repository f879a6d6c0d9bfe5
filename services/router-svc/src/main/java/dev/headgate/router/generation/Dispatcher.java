package dev.headgate.router.generation;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.admission.Admission;
import dev.headgate.router.admission.Decision;
import dev.headgate.router.admission.FairQueue;
import dev.headgate.router.admission.OutputLengths;
import dev.headgate.router.peers.PeerRouters;
import dev.headgate.router.placement.Job;
import dev.headgate.router.placement.Ledger;
import dev.headgate.router.placement.Obstacles;
import dev.headgate.router.placement.Placement;
import dev.headgate.router.placement.Placer;
import dev.headgate.router.request.Deadline;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Passthrough;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.Seconds;
import dev.headgate.router.request.Tenant;
import dev.headgate.router.workers.Fleet;
import dev.headgate.router.workers.Worker;
import java.time.Duration;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.jboss.logging.Logger;

/**
 * Takes each request from {@link #arrive} to {@link #end}: admit, queue, place, run. Only it, and the {@link Attempt}s that
 * it starts, change a request or a sequence, and all of it happens on one loop.
 */
public final class Dispatcher implements Generator {
    private static final Logger LOG = Logger.getLogger(Dispatcher.class);

    /** How long a request waits for a decode worker to come back, which is time enough for a restart. */
    private static final Duration OUTAGE_PATIENCE = Duration.ofSeconds(20);

    private static final Duration SWEEP_INTERVAL = Duration.ofMillis(100);

    /** Then the loop gets to its tokens and heartbeats, even if hundreds of choices are ready at once. */
    private static final int LAUNCHES_PER_TURN = 8;

    private final Loop loop;
    private final Inbox inbox;
    private final Policy policy;
    private final Consumer<Outcome> outcomes;
    private final Events events = new Events();
    private final FairQueue<Sequence> queue = new FairQueue<>();
    private final OutputLengths outputs = new OutputLengths();
    private final Map<String, Request> active = new LinkedHashMap<>();
    /** Those of the active requests that have a sequence on a worker. */
    private final Set<Request> running = new HashSet<>();

    private final AtomicLong serials = new AtomicLong();
    private final CompletableFuture<Void> drained = new CompletableFuture<>();
    private final RepeatedPrefixes repeats = new RepeatedPrefixes();
    private final QueueMonitor monitor;
    private final Fleet fleet;
    private final PeerRouters peers;
    private final Ledger ledger;
    private final Placer placer;
    private final Obstacles obstacles;
    private final Admission admission;
    private boolean dispatchPosted;
    private boolean sweepScheduled;
    private long lastDecodeNanos;
    private volatile int queuedRequests;
    private volatile int runningRequests;
    private volatile boolean draining;

    /** @param random for the jitter of retry times */
    public Dispatcher(Loop loop, Policy policy, RandomGenerator random, Consumer<Outcome> outcomes) {
        this.loop = loop;
        this.inbox = new Inbox(loop);
        this.policy = policy;
        this.outcomes = outcomes;
        this.monitor = new QueueMonitor(loop, policy);
        this.fleet = new Fleet(loop, events);
        this.peers = new PeerRouters(loop, fleet, queue, outputs);
        this.ledger = new Ledger(fleet, peers, policy.maxRunningRequests());
        this.placer = new Placer(ledger, policy.roundRobin());
        this.obstacles = new Obstacles(ledger);
        this.admission = new Admission(loop, policy, queue, ledger, outputs, random);
    }

    @Override
    public Handle start(GenerationRequest asked, Consumer<Event> listener) {
        var request = new Request(asked, policy, serials.getAndAdd(asked.choices()), loop.nanoTime(), listener);
        inbox.execute(() -> arrive(request));
        return new Handle() {
            @Override
            public void cancel(EndReason.Cause cause) {
                inbox.execute(() -> end(request, new EndReason.Failed(cause, "", null)));
            }

            @Override
            public void finishEarly(int choice) {
                inbox.execute(() -> finish(request.sequences().get(choice), FinishReason.STOP));
            }
        };
    }

    private void arrive(Request request) {
        if (draining || ledger.decoders().isEmpty()) {
            end(request, draining ? EndReason.SHUTTING_DOWN : EndReason.NO_WORKER);
            return;
        }
        dispatch();
        active.put(request.id(), request);
        monitor.onArrival(request.deadline());
        // It is judged in its place in the queue, which it leaves again if it is refused.
        enqueue(request);
        request.held(Tenant.UNLIMITED).forEach(sequence -> sequence.lookUpPrefix(ledger));
        Sequence first = request.sequences().getFirst();
        Placement placement = placer.placeOnArrival(first, requireNonNull(queue.head()), loop.nanoTime())
                .orElse(null);
        Decision decision = admission.decide(request.sequences(), placement, active.size() - running.size());
        request.predict(decision.prediction());
        switch (decision) {
            case Decision.Refuse refuse -> end(request, refuse.reason());
            case Decision.Admit admit -> {
                admit(request, admit);
                if (placement == null) {
                    placer.prefetch(first);
                } else {
                    launch(first, placement);
                }
            }
        }
        dispatch();
    }

    private void admit(Request request, Decision.Admit decision) {
        Deadline deadline = request.deadline();
        request.admit(
                policy.mode() == Policy.Mode.OFF || Double.isInfinite(deadline.firstToken())
                        ? () -> {}
                        : loop.schedule(
                                Seconds.toDuration(Math.max(0, deadline.cutoff() - request.age(loop.nanoTime()))),
                                () -> refuseLate(request)));
        peers.onAdmitted(decision.prediction().clusterSeconds());
        if (decision.wouldRefuse()) {
            request.markWouldRefuse();
        }
        Decision.Displaced displaced = decision.displaced();
        if (displaced != null) {
            end(requestOf(displaced.job()), displaced.reason());
        }
    }

    /** Queues as many of the held choices of this request's tenant as the tenant's limit allows. */
    private void enqueue(Request changed) {
        List<Sequence> released = ChoiceLimit.releasable(changed, active.values());
        // A tenant that passes a flood in this router's queue must not wait for the same flood in a peer's.
        double oldest = released.isEmpty() ? 0 : peers.oldestAge(ledger);
        double seniority = oldest > 0 && admission.isCrowdedOut(changed.tenant()) ? oldest : 0;
        for (Sequence sequence : released) {
            sequence.lookUpPrefix(ledger);
            sequence.timeline().enterQueue(monitor.blocked, loop);
            queue.add(sequence, sequence.matches().uncachedTokens() + outputs.remaining(sequence), seniority);
            if (sequence.computesPrompt()
                    || sequence.request().siblingsOf(sequence).getFirst().isPastPrompt()) {
                makeReady(sequence);
            } else {
                sequence.moveTo(new Sequence.State.AwaitingPrompt());
            }
        }
    }

    private void makeReady(Sequence sequence) {
        sequence.moveTo(new Sequence.State.Queued());
        queue.markReady(sequence);
    }

    /** Starts the head of the queue for as long as it has somewhere to go. */
    private void dispatch() {
        Sequence head = queue.head();
        for (int launched = 0; head != null; launched++, head = queue.head()) {
            if (launched == LAUNCHES_PER_TURN) {
                dispatchSoon();
                break;
            }
            Placement placement = placer.place(head, loop.nanoTime()).orElse(null);
            if (placement == null) {
                break;
            }
            launch(head, placement);
        }
        if (head == null) {
            peers.onQueueEmpty(ledger);
        }
        monitor.blocked.set(head == null ? null : obstacles.inQueue(head), loop.nanoTime());
        queuedRequests = active.size() - running.size();
        runningRequests = running.size();
        if (!active.isEmpty()) {
            sweepSoon();
        } else if (draining) {
            drained.complete(null);
        }
    }

    private void dispatchSoon() {
        if (!dispatchPosted) {
            dispatchPosted = true;
            loop.execute(() -> {
                dispatchPosted = false;
                dispatch();
            });
        }
    }

    private void launch(Sequence sequence, Placement placement) {
        queue.take(sequence);
        var attempt = new Attempt(sequence, placement, loop, events);
        sequence.moveTo(new Sequence.State.Running(attempt));
        running.add(sequence.request());
        ledger.add(attempt.booking);
        peers.post(ledger, placement.workers());
    }

    private void retry(Sequence sequence, String fault) {
        FinishReason finished = sequence.finish();
        Passthrough passthrough = sequence.passthrough();
        Optional<EndReason.Failed> verdict = sequence.failover().verdict(fault);
        if (finished != null) {
            finish(sequence, finished);
        } else if (passthrough != null && !passthrough.canMove()) {
            String message = "The reply broke off, and cannot safely be continued: " + fault;
            end(sequence.request(), new EndReason.Failed(EndReason.Cause.STREAM_BROKEN, message, null));
        } else if (verdict.isPresent()) {
            end(sequence.request(), verdict.get());
        } else {
            LOG.warnf(
                    "request %s moves after attempt %d: %s",
                    sequence.generation().requestId(), sequence.failover().attempts(), fault);
            withdraw(sequence);
            sequence.matches().refresh(ledger);
            sequence.timeline().enterQueue(monitor.blocked, loop);
            queue.addMoved(sequence);
            makeReady(sequence);
            afterChange(sequence.request());
        }
    }

    private void finish(Sequence sequence, FinishReason reason) {
        Request request = sequence.request();
        if (sequence.state() instanceof Sequence.State.Ended) {
            return;
        }
        request.tell(new ChoiceFinished(sequence.choice(), reason));
        if (request.count(Sequence.State.Ended.class) == request.sequences().size() - 1) {
            boolean stopped = request.sequences().stream()
                    .anyMatch(each -> each != sequence && each.finish() != FinishReason.LENGTH);
            end(request, new EndReason.Finished(stopped ? FinishReason.STOP : reason));
            return;
        }
        retire(sequence);
        // While its siblings run on, its timeline must not go on blaming the stage at which it ended.
        sequence.timeline().enter(Phase.DECODE, sequence.failover().attempts(), null, loop.nanoTime());
        readySiblings(sequence);
        afterChange(request);
    }

    private void end(Request request, EndReason reason) {
        if (request.state() instanceof Request.State.Ended) {
            return;
        }
        Outcome outcome = request.end(reason, loop.nanoTime());
        request.unfinished().forEach(this::retire);
        active.remove(request.id());
        afterChange(request);
        outcomes.accept(outcome);
        request.tell(new Ended(outcome));
    }

    private void retire(Sequence sequence) {
        withdraw(sequence);
        sequence.moveTo(new Sequence.State.Ended());
        outputs.onEnd(sequence, sequence.finish() == FinishReason.LENGTH);
    }

    private void withdraw(Sequence sequence) {
        switch (sequence.state()) {
            case Sequence.State.Queued _, Sequence.State.AwaitingPrompt _ -> queue.remove(sequence);
            case Sequence.State.Running(Attempt attempt) -> {
                attempt.close();
                ledger.remove(attempt.booking);
                peers.post(ledger, attempt.placement.workers());
            }
            case Sequence.State.Held _, Sequence.State.Ended _ -> {}
        }
    }

    /** A sequence of this request has left its worker or the queue, so another may take its place. */
    private void afterChange(Request request) {
        if (request.count(Sequence.State.Running.class) == 0) {
            running.remove(request);
        }
        enqueue(request);
        dispatchSoon();
    }

    /** A prompt's other choices start once it is cached, so that it is computed once. */
    private void readySiblings(Sequence sequence) {
        List<Sequence> siblings = sequence.request().siblingsOf(sequence);
        if (siblings.size() > 1 && sequence.computesPrompt()) {
            siblings.stream()
                    .filter(sibling -> sibling.state() instanceof Sequence.State.AwaitingPrompt)
                    .forEach(this::makeReady);
            dispatchSoon();
        }
    }

    private void sweepSoon() {
        if (!sweepScheduled) {
            sweepScheduled = true;
            loop.schedule(SWEEP_INTERVAL, () -> {
                sweepScheduled = false;
                sweep();
            });
        }
    }

    /** Time passes even where no message comes: deadlines near, and forecasts age. */
    private void sweep() {
        if (ledger.decoders().isEmpty() && loop.nanoTime() - lastDecodeNanos > OUTAGE_PATIENCE.toNanos()) {
            queue.forEach(sequence -> end(sequence.request(), EndReason.NO_WORKER));
        }
        Admission.Review review = admission.review();
        review.late().forEach(job -> refuseLate(requestOf(job)));
        if (!review.late().isEmpty() && policy.mode() == Policy.Mode.ENFORCE) {
            loop.execute(this::sweep);
            return;
        }
        dispatch();
        peers.postAll(ledger, review.queuedSeconds());
        running.forEach(request -> request.lookForObstacles(obstacles));
        monitor.take(active.values(), review.worstWaitSeconds());
        if (fleet.workers().stream().anyMatch(peers::havePromptsOn)) {
            sweepSoon();
        }
    }

    private void refuseLate(Request request) {
        if (policy.mode() == Policy.Mode.ENFORCE) {
            end(request, admission.missed(request.sequences().getFirst()));
        } else {
            request.markWouldRefuse();
        }
    }

    /** Only for a first choice, which has its request's id. */
    private Request requestOf(Job first) {
        return requireNonNull(active.get(first.generation().requestId()));
    }

    /** Refuses new requests, and completes once none is left. Those that outlast {@code grace} are ended. */
    public CompletionStage<Void> drain(Duration grace) {
        draining = true;
        loop.execute(() -> {
            loop.schedule(
                    grace,
                    () -> List.copyOf(active.values()).forEach(request -> end(request, EndReason.SHUTTING_DOWN)));
            dispatch();
        });
        return drained.minimalCompletionStage();
    }

    /** Call on the loop. */
    public Optional<RequestProgress> find(String requestId) {
        return Optional.ofNullable(active.get(requestId)).map(request -> request.progress(loop.nanoTime()));
    }

    /** Call on the loop. */
    Stream<String> requestIds() {
        return active.keySet().stream();
    }

    @Override
    public OptionalInt maxSequenceTokens() {
        return fleet.maxSequenceTokens();
    }

    public Fleet fleet() {
        return fleet;
    }

    public QueueMonitor monitor() {
        return monitor;
    }

    /** Those that have no choice on a worker. */
    public int queuedRequests() {
        return queuedRequests;
    }

    public int runningRequests() {
        return runningRequests;
    }

    /** How long a prompt that joined the end of the queue now would wait. */
    public double backlogSeconds() {
        return admission.backlogSeconds();
    }

    private final class Events implements Attempt.Listener, Fleet.Listener {
        @Override
        public void onProgress(Attempt attempt) {
            dispatch();
            peers.post(ledger, List.of(attempt.placement.promptWorker()));
        }

        @Override
        public void onToken(Attempt attempt) {
            Sequence sequence = attempt.sequence;
            outputs.onTokens(sequence, 1);
            if (attempt.tokens() == 1 && sequence.emittedTokens() == 1 && sequence.computesPrompt()) {
                sequence.markRepeated(repeats.see(sequence.generation()));
                readySiblings(sequence);
            }
            if (attempt.tokens() == 1 && sequence.passthrough() != null) {
                // No progress has announced this token, and the prompt's worker may be free now.
                dispatchSoon();
            }
        }

        @Override
        public void onUnseenTokens(Attempt attempt, int count) {
            outputs.onTokens(attempt.sequence, count);
        }

        @Override
        public void onPreempted() {
            monitor.onPreemption();
        }

        @Override
        public void onFinished(Attempt attempt, FinishReason reason) {
            finish(attempt.sequence, reason);
        }

        @Override
        public void onRejected(Attempt attempt, EndReason.Failed reason) {
            end(attempt.sequence.request(), reason);
        }

        @Override
        public void onFailure(Attempt attempt, Fault fault) {
            monitor.onFault(fault, attempt.placement.decode());
            attempt.sequence.timeline().fault(fault);
            retry(attempt.sequence, fault.reason());
        }

        @Override
        public void onReport(Worker worker) {
            if (worker.decodes() && worker.health().state() == LoadReport.State.READY) {
                lastDecodeNanos = loop.nanoTime();
                ledger.onDecodeReport(worker);
            }
            if (peers.havePromptsOn(worker)) {
                sweepSoon();
            }
            // A large fleet sends thousands of reports a second. The sweep catches what this test misses.
            Sequence head = queue.head();
            if (head == null || placer.mightPlace(head)) {
                dispatch();
            }
        }

        @Override
        public void onDown(Worker worker) {
            ledger.onDown(worker);
            for (Request request : List.copyOf(active.values())) {
                for (Sequence sequence : request.sequences()) {
                    if (sequence.state() instanceof Sequence.State.Running(Attempt attempt)) {
                        attempt.onWorkerDown(worker);
                    }
                }
            }
        }
    }
}
