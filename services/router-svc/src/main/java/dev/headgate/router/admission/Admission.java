package dev.headgate.router.admission;

import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.net.Loop;
import dev.headgate.router.placement.Booking;
import dev.headgate.router.placement.Job;
import dev.headgate.router.placement.Ledger;
import dev.headgate.router.placement.Obstacles;
import dev.headgate.router.placement.Placement;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestTrace;
import dev.headgate.router.request.Seconds;
import dev.headgate.router.request.Tenant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** Decides who may join the queue, and finds those who can no longer be served in time. */
public final class Admission {
    /** Every forecast books each queued choice, so their number is bounded as well as that of the requests. */
    private static final int MOST_QUEUED_CHOICES = 4096;

    /**
     * The state of the queue, as of one forecast.
     *
     * @param late those whose deadline is out of reach. Where that is enforced, the figures hold only if there are none.
     * @param queuedSeconds for how long the queue will keep the cluster busy
     * @param worstWaitSeconds the longest that a queued request will have waited when its prefill begins
     */
    public record Review(List<Job> late, double queuedSeconds, double worstWaitSeconds) {}

    private final Loop loop;
    private final Policy policy;
    private final FairQueue<?> queue;
    private final Ledger ledger;
    private final OutputLengths outputs;
    private final DeadlineCheck deadlines;
    private volatile double backlogSeconds;

    public Admission(
            Loop loop,
            Policy policy,
            FairQueue<?> queue,
            Ledger ledger,
            OutputLengths outputs,
            RandomGenerator random) {
        this.loop = loop;
        this.policy = policy;
        this.queue = queue;
        this.ledger = ledger;
        this.outputs = outputs;
        this.deadlines = new DeadlineCheck(random, loop.nanoTime());
    }

    /** How long a prompt that joined the end of the queue now would wait. Any thread may ask. */
    public double backlogSeconds() {
        return backlogSeconds;
    }

    /** Whether the tenant asks for no more than its share, while another asks for more than its own. */
    public boolean isCrowdedOut(Tenant tenant) {
        return deadlines.isCrowdedOut(tenant, loop.nanoTime());
    }

    /**
     * Judges a request whose first choice has just taken its place in the queue.
     *
     * @param choices all of them, in order
     * @param placement where the first can start at once, if anywhere
     * @param queuedRequests itself included
     */
    public Decision decide(List<? extends Job> choices, @Nullable Placement placement, int queuedRequests) {
        long now = loop.nanoTime();
        Job first = choices.getFirst();
        var forecast = new Forecast(ledger, queue, outputs, now);
        int promptsAhead = forecast.bookUpTo(first);
        // A short first prompt may pass the queue, but the rest of its request cannot.
        double restWaits = choices.size() > 1 ? forecast.backlog() : 0;
        Forecast.Estimate estimate = forecast.book(first).delayed(ledger.peers().unreportedSeconds());
        if (placement != null) {
            estimate = estimate.placed(
                    ledger.secondsBefore(placement, now),
                    first.prefillSeconds(placement.promptWorker(), placement.reuse()));
        }
        double laterSeconds = choices.stream()
                .skip(1)
                .filter(Job::computesPrompt)
                .mapToDouble(forecast::clusterSeconds)
                .sum();
        Forecast.Estimate whole = estimate.delayed(Math.max(0, restWaits - estimate.queued()));
        var prediction = new Decision.Prediction(
                Seconds.toDuration(first.age(now) + estimate.firstToken()),
                RequestTrace.Ahead.of(
                        whole.queued(),
                        promptsAhead,
                        requireNonNullElse(new Obstacles(ledger).forAll(), forecast.bottleneck())),
                estimate.own(),
                estimate.clusterSeconds() + laterSeconds);

        boolean idle = placement != null && ledger.pendingTokens(placement.promptWorker()) == 0 && restWaits == 0;
        Optional<EndReason.Failed> tooLate = policy.mode() == Policy.Mode.OFF
                ? Optional.empty()
                : deadlines.onArrival(
                        first, whole, laterSeconds, idle, 1 + ledger.peers().count(), now);
        boolean waits = placement == null || (choices.size() > 1 && queuedRequests > 1);
        Decision decision = tooLate.isPresent() && policy.mode() == Policy.Mode.ENFORCE
                ? new Decision.Refuse(prediction, tooLate.get())
                : withinBounds(
                        new Decision.Admit(prediction, tooLate.isPresent(), null), choices, waits ? queuedRequests : 0);
        // A burst must show at once, and not only at the next review.
        backlogSeconds =
                Math.max(backlogSeconds, whole.queued() + (decision instanceof Decision.Admit ? laterSeconds : 0));
        return decision;
    }

    /** Both bounds go by the fair order, so that one tenant cannot fill the queue against the others. */
    private Decision withinBounds(Decision.Admit admit, List<? extends Job> choices, int queuedRequests) {
        Decision.Prediction prediction = admit.prediction();
        double wait = prediction.ahead().seconds();
        if (choices.size() > 1 && queue.countThrough(choices) > MOST_QUEUED_CHOICES) {
            return new Decision.Refuse(prediction, deadlines.queueFull(MOST_QUEUED_CHOICES + " choices", wait));
        }
        if (queuedRequests <= policy.maxQueuedRequests()) {
            return admit;
        }
        EndReason.Failed full = deadlines.queueFull(policy.maxQueuedRequests() + " requests", wait);
        Job last = queue.lastRefusable();
        return last.equals(choices.getFirst())
                ? new Decision.Refuse(prediction, full)
                : new Decision.Admit(prediction, admit.wouldRefuse(), new Decision.Displaced(last, full));
    }

    /** Refreshes the backlog, and finds those whose deadline has gone out of reach. */
    public Review review() {
        List<Job> late = new ArrayList<>();
        if (ledger.decoders().isEmpty()) {
            backlogSeconds = 0;
            return new Review(late, 0, 0);
        }
        long now = loop.nanoTime();
        for (Booking running : ledger.all()) {
            if (isLate(running.job(), 0, running.calibrated(now) ? running.secondsAfterNextChunk() : 0)) {
                late.add(running.job());
            }
        }
        var forecast = new Forecast(ledger, queue, outputs, now);
        double worstWait = 0;
        for (Job job : queue) {
            // The time of one that is refused goes to those behind it, so the forecast would no longer hold.
            if (!late.isEmpty() && policy.mode() == Policy.Mode.ENFORCE) {
                break;
            }
            Forecast.Estimate estimate = forecast.book(job);
            if (job.refusable() && !job.begun()) {
                worstWait = Math.max(worstWait, job.age(now) + estimate.queued());
            }
            if (isLate(job, estimate.queued(), estimate.own())) {
                late.add(job);
                backlogSeconds = Math.max(backlogSeconds, estimate.queued());
            }
        }
        if (late.isEmpty() || policy.mode() != Policy.Mode.ENFORCE) {
            backlogSeconds = forecast.backlog();
        }
        return new Review(late, forecast.bookedSeconds(), worstWait);
    }

    /** What to tell a request that was admitted, and will miss its deadline. */
    public EndReason.Failed missed(Job first) {
        return ledger.promptWorkers().stream()
                .map(first::prefillSeconds)
                .min(Comparator.naturalOrder())
                .map(own -> deadlines.missed(first, own, backlogSeconds))
                .orElse(EndReason.NO_WORKER);
    }

    private boolean isLate(Job job, double queued, double own) {
        return policy.mode() != Policy.Mode.OFF
                && job.refusable()
                && DeadlineCheck.hopeless(job, queued, own, loop.nanoTime());
    }
}
