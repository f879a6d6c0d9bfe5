package dev.headgate.router.dispatch;

import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.router.fleet.WorkerLink;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One request from arrival to ending, across its attempts. It holds all that another worker needs to go on. */
final class Request {
    Generation generation;
    final long serial;
    final Deadline deadline;
    final Failover failover = new Failover();
    final Timeline timeline;
    final boolean follows;
    private final Tenant tenant;
    private final long arrivedNanos;
    private final Generator.Observer observer;
    private int[] emitted = new int[0];
    private final List<Token> scored = new ArrayList<>();
    private int emittedCount;
    private int cachedTokens;
    private long firstTokenNanos;
    private @Nullable TokenChain chain;

    /** Null while it is queued. */
    @Nullable
    Attempt attempt;

    int attempts;

    Prospects prospects = Prospects.NONE;

    /** As predicted on arrival. */
    int uncachedTokens;

    Journey.Ahead ahead = Journey.Ahead.NOTHING;

    /** While it is queued, the seconds until its prefill should begin. */
    double expectedWait;

    /** Seconds that count as its age against other routers' requests, beyond those that it has waited. */
    double seniority;

    int repeatedTokens;

    /** Of its prompt, so far. */
    int computedTokens;

    /** Whether a worker has ever begun on its prompt. */
    boolean started;

    /** Whether its prompt is to be computed on decode, since handing it over has failed. */
    boolean localOnly;

    /** Set once the last token is out, even if its attempt fails before saying so. */
    @Nullable
    FinishReason finish;

    @Nullable
    Duration predicted;

    Cancellable cutoff = () -> {};
    boolean admitted;
    boolean wouldRefuse;
    boolean ended;

    Request(
            Generation generation,
            long serial,
            Terms terms,
            Policy policy,
            Generator.Observer observer,
            long nowNanos) {
        this.generation = generation.within(terms.tenant().cacheGroup());
        this.serial = serial;
        this.deadline = Deadline.of(policy, terms);
        this.tenant = terms.tenant();
        this.follows = terms.follows();
        this.observer = observer;
        this.arrivedNanos = nowNanos - terms.elapsed().toNanos();
        this.timeline = new Timeline(arrivedNanos);
    }

    String id() {
        return generation.requestId();
    }

    Tenant tenant() {
        return tenant;
    }

    double age(long nowNanos) {
        return Seconds.between(arrivedNanos, nowNanos);
    }

    /** The seconds from its arrival in which its first token is due, if its own prefill takes {@code own}. */
    double allowance(double own) {
        return Math.min(deadline.firstToken(), deadline.start() + own);
    }

    int emittedTokens() {
        return emittedCount;
    }

    int knownTokens() {
        return generation.promptIds().length + emittedCount;
    }

    /** Its known tokens, in this worker's pages. */
    TokenChain chain(WorkerLink worker) {
        int pageTokens = worker.capacity().pageTokens();
        if (chain == null || chain.pageTokens() != pageTokens || chain.length() != knownTokens()) {
            chain = new TokenChain(
                    pageTokens, generation.scope(), generation.promptIds(), Arrays.copyOf(emitted, emittedCount));
        }
        return chain;
    }

    Reuse reuseAt(WorkerLink promptWorker) {
        return prospects.expectedAt(promptWorker, knownTokens());
    }

    /** What it takes of a worker's time. Loads run beside the steps, so they are not counted. */
    double computeSeconds(WorkerLink promptWorker, Reuse reuse) {
        return promptWorker.cost().prefillSeconds(reuse.tokens(), knownTokens());
    }

    /** From its turn on that worker to its first token. */
    double prefillSeconds(WorkerLink promptWorker, Reuse reuse) {
        return reuse.loadSeconds() + computeSeconds(promptWorker, reuse);
    }

    double prefillSeconds(WorkerLink promptWorker) {
        return prefillSeconds(promptWorker, reuseAt(promptWorker));
    }

    boolean mayStopEarly() {
        return generation.stopTokenIds().length > 0;
    }

    boolean fits(WorkerLink decode) {
        return (long) generation.promptIds().length + generation.maxTokens()
                <= decode.capacity().maxSequenceTokens();
    }

    /** A worker can come back with a smaller pool than the one from which an omitted {@code max_tokens} was taken. */
    void limitTo(WorkerLink decode) {
        int room = decode.capacity().maxSequenceTokens() - generation.promptIds().length;
        if (!fits(decode) && room > emittedCount) {
            generation = generation.limitedTo(room);
        }
    }

    Generation nextAttempt() {
        Generation next = generation.resumed(attempts++, Arrays.copyOf(emitted, emittedCount));
        // Only computed tokens are scored, so it must not find what an earlier attempt left in a cache.
        return next.scoresPrompt() && next.attempt() > 0 ? next.within("attempt " + next.attempt()) : next;
    }

    /** Keeps those that are new. */
    void score(List<Token> tokens) {
        for (Token token : tokens) {
            if (token.index() == scored.size() + 1) {
                scored.add(token);
            }
        }
    }

    /** Passes on the next token, and drops one that the client has already. False if a token is missing before it. */
    boolean deliver(Token token, int cachedInThisAttempt, long nowNanos) {
        if (token.index() != emittedCount || finish != null) {
            return token.index() < emittedCount;
        }
        if (emittedCount == 0) {
            firstTokenNanos = nowNanos;
            cachedTokens = cachedInThisAttempt;
            cutoff.cancel();
            if (generation.scoresPrompt()) {
                observer.onPromptScored(List.copyOf(scored));
            }
        }
        if (emittedCount == emitted.length) {
            emitted = Arrays.copyOf(emitted, 2 * emittedCount + 16);
        }
        emitted[emittedCount++] = token.id();
        finish = generation.finishAt(token);
        observer.onToken(token, cachedTokens);
        return true;
    }

    void tell(Ending ending) {
        observer.onEnd(ending);
    }

    Outcome outcome(Ending ending, long nowNanos) {
        return new Outcome(
                id(),
                tenant.name(),
                ending,
                attempt != null ? attempt.stage() : admitted ? Outcome.Stage.QUEUED : Outcome.Stage.ARRIVAL,
                generation.promptIds().length,
                cachedTokens,
                computedTokens,
                emittedCount,
                attempts,
                predicted,
                wouldRefuse,
                emittedCount == 0 ? null : Duration.ofNanos(firstTokenNanos - arrivedNanos),
                Duration.ofNanos(nowNanos - arrivedNanos),
                journey(nowNanos));
    }

    Underway soFar(long nowNanos) {
        return new Underway(
                id(),
                tenant.name(),
                generation.promptIds().length,
                cachedTokens,
                emittedCount,
                Duration.ofNanos(nowNanos - arrivedNanos),
                journey(nowNanos));
    }

    private Journey journey(long nowNanos) {
        return new Journey(timeline.steps(nowNanos), ahead, deadline.nearest(), Math.max(repeatedTokens, cachedTokens));
    }
}
