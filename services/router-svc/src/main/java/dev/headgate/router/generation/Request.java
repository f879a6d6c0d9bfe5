package dev.headgate.router.generation;

import dev.headgate.protocol.net.Cancellable;
import dev.headgate.router.admission.Decision;
import dev.headgate.router.placement.Obstacles;
import dev.headgate.router.request.Deadline;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Passthrough;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestTrace;
import dev.headgate.router.request.Seconds;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.ToDoubleFunction;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One client request from arrival to its end: the unit that is admitted, refused, drained and recorded. */
final class Request {
    sealed interface State {
        /** Admission has yet to decide. */
        record Arrived() implements State {}

        /** Admitted, and refused after all if {@code cutoff} fires before its first token. */
        record AwaitingToken(Cancellable cutoff) implements State {}

        /**
         * A token is out, so no part of it is refused any more.
         *
         * @param firstToken null if another engine keeps its tokens for a whole reply
         */
        record Generating(@Nullable Duration firstToken) implements State {}

        record Ended() implements State {}
    }

    private final GenerationRequest asked;
    private final Deadline deadline;
    private final long arrivedNanos;
    private final Consumer<Generator.Event> listener;
    private final List<Sequence> sequences;
    private final Map<Class<? extends Sequence.State>, Integer> counts = new HashMap<>();
    private State state = new State.Arrived();
    private Decision.@Nullable Prediction prediction;
    private boolean wouldRefuse;

    Request(
            GenerationRequest asked,
            Policy policy,
            long firstSerial,
            long nowNanos,
            Consumer<Generator.Event> listener) {
        this.asked = asked;
        this.deadline = Deadline.of(policy, asked.context());
        this.arrivedNanos = nowNanos - asked.context().elapsed().toNanos();
        this.listener = listener;
        this.sequences = IntStream.range(0, asked.choices())
                .mapToObj(choice -> new Sequence(
                        this,
                        choice,
                        firstSerial + choice,
                        asked.generationOf(choice)
                                .within(asked.context().tenant().cacheGroup()),
                        new Timeline(arrivedNanos)))
                .toList();
        counts.put(Sequence.State.Held.class, sequences.size());
    }

    String id() {
        return asked.id();
    }

    @Nullable
    Passthrough passthrough() {
        return asked.passthrough();
    }

    Tenant tenant() {
        return asked.context().tenant();
    }

    Deadline deadline() {
        return deadline;
    }

    double age(long nowNanos) {
        return Seconds.between(arrivedNanos, nowNanos);
    }

    State state() {
        return state;
    }

    /** One for each choice, in order. */
    List<Sequence> sequences() {
        return sequences;
    }

    /** The first choice of each prompt. */
    List<Sequence> prompts() {
        return sequences.stream().filter(Sequence::computesPrompt).toList();
    }

    /** All the choices of this one's prompt. The first computes it. */
    List<Sequence> siblingsOf(Sequence sequence) {
        int first = sequence.choice() - sequence.choice() % asked.choicesPerPrompt();
        return sequences.subList(first, first + asked.choicesPerPrompt());
    }

    void onMove(Sequence.State left, Sequence.State entered) {
        counts.merge(left.getClass(), -1, Integer::sum);
        counts.merge(entered.getClass(), 1, Integer::sum);
    }

    /** How many of its sequences are in this state. */
    int count(Class<? extends Sequence.State> state) {
        return counts.getOrDefault(state, 0);
    }

    /** The sequences that are queued or running. */
    int underWay() {
        return sequences.size() - count(Sequence.State.Held.class) - count(Sequence.State.Ended.class);
    }

    List<Sequence> held(long most) {
        return sequences.stream()
                .filter(sequence -> sequence.state() instanceof Sequence.State.Held)
                .limit(Math.min(most, count(Sequence.State.Held.class)))
                .toList();
    }

    Stream<Sequence> unfinished() {
        return sequences.stream().filter(sequence -> !(sequence.state() instanceof Sequence.State.Ended));
    }

    /** For how long the first of its choices that is ready to start has been in the queue. */
    double longestQueuedSeconds(long nowNanos) {
        return sequences.stream()
                .filter(sequence -> sequence.state() instanceof Sequence.State.Queued)
                .findFirst()
                .map(sequence -> Seconds.between(sequence.timeline().sinceNanos(), nowNanos))
                .orElse(0.0);
    }

    boolean refusable() {
        return state instanceof State.Arrived || state instanceof State.AwaitingToken;
    }

    void predict(Decision.Prediction onArrival) {
        prediction = onArrival;
    }

    void markWouldRefuse() {
        wouldRefuse = true;
    }

    void admit(Cancellable cutoff) {
        if (!(state instanceof State.Arrived)) {
            throw new IllegalStateException("request " + id() + " is admitted when " + state);
        }
        state = new State.AwaitingToken(cutoff);
    }

    void onToken(long nowNanos) {
        generate(Duration.ofNanos(nowNanos - arrivedNanos));
    }

    void onUnseenToken() {
        generate(null);
    }

    private void generate(@Nullable Duration firstToken) {
        if (state instanceof State.AwaitingToken(Cancellable cutoff)) {
            cutoff.cancel();
            state = new State.Generating(firstToken);
        }
    }

    /** Call while its sequences are still where they were. */
    Outcome end(EndReason reason, long nowNanos) {
        int attempts =
                sum(sequences, sequence -> Math.max(0, sequence.failover().attempts() - 1));
        var outcome = new Outcome(
                id(),
                tenant().name(),
                reason,
                state instanceof State.Arrived
                        ? Outcome.Stage.ARRIVAL
                        : unfinished().findFirst().orElseThrow().stage(),
                sum(prompts(), Sequence::promptTokens),
                sum(prompts(), Sequence::cachedTokens),
                sum(sequences, Sequence::computedTokens),
                sum(sequences, Sequence::emittedTokens),
                attempts + Math.min(1, sequences.getFirst().failover().attempts()),
                prediction == null ? null : prediction.firstToken(),
                wouldRefuse,
                state instanceof State.Generating(Duration firstToken) ? firstToken : null,
                Duration.ofNanos(nowNanos - arrivedNanos),
                trace(nowNanos),
                asked.model());
        if (state instanceof State.AwaitingToken(Cancellable cutoff)) {
            cutoff.cancel();
        }
        state = new State.Ended();
        return outcome;
    }

    void lookForObstacles(Obstacles obstacles) {
        for (Sequence sequence : sequences) {
            if (sequence.state() instanceof Sequence.State.Running(Attempt attempt)) {
                sequence.timeline()
                        .see(obstacles.onWorker(
                                attempt.booking, sequence.timeline().phase()));
            }
        }
    }

    void tell(Generator.Event event) {
        listener.accept(event);
    }

    RequestProgress progress(long nowNanos) {
        return new RequestProgress(
                id(),
                asked.model(),
                tenant().name(),
                asked.promptTokens(),
                sum(prompts(), Sequence::cachedTokens),
                sum(sequences, Sequence::emittedTokens),
                Duration.ofNanos(nowNanos - arrivedNanos),
                trace(nowNanos));
    }

    /** That of a choice which met a fault, or was long held up by decode, or else of the first, for which the others wait. */
    private RequestTrace trace(long nowNanos) {
        ToDoubleFunction<Sequence> heldUp =
                sequence -> sequence.timeline().secondsPutDownTo(Diagnosis.DECODE_KV_EXHAUSTED, nowNanos);
        Sequence telling = sequences.stream()
                .filter(sequence -> sequence.timeline().hasFault())
                .findFirst()
                .or(() -> sequences.stream()
                        .filter(sequence -> !refusable() && heldUp.applyAsDouble(sequence) >= 1)
                        .max(Comparator.comparingDouble(heldUp)))
                .orElse(sequences.getFirst());
        return new RequestTrace(
                telling.timeline().steps(nowNanos),
                prediction == null ? RequestTrace.Ahead.NOTHING : prediction.ahead(),
                deadline.nearest(),
                prediction == null ? 0 : prediction.ownSeconds(),
                sum(prompts(), Sequence::repeatedTokens));
    }

    private static int sum(List<Sequence> of, ToIntFunction<Sequence> part) {
        return of.stream().mapToInt(part).sum();
    }
}
