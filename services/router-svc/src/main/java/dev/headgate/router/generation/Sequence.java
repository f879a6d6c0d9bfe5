package dev.headgate.router.generation;

import com.carrotsearch.hppc.IntArrayList;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.placement.Job;
import dev.headgate.router.placement.Ledger;
import dev.headgate.router.placement.PrefixMatches;
import dev.headgate.router.request.Deadline;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Passthrough;
import dev.headgate.router.request.Tenant;
import dev.headgate.router.request.Usage;
import dev.headgate.router.workers.Worker;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One choice of a request, across its attempts. It holds all that another worker needs to go on. */
final class Sequence implements Job {
    sealed interface State {
        /** Outside the queue, while its tenant has as many choices under way as it may. */
        record Held() implements State {}

        /** It has its place in the queue, but others pass it until the first choice of its prompt has a token. */
        record AwaitingPrompt() implements State {}

        record Queued() implements State {}

        record Running(Attempt attempt) implements State {}

        record Ended() implements State {}
    }

    private final Request request;
    private final int choice;
    private final long serial;
    private final Timeline timeline;
    private final Failover failover = new Failover();
    private final PrefixMatches matches = new PrefixMatches(this);
    private final IntArrayList emitted = new IntArrayList();
    private final List<Token> scored = new ArrayList<>();
    private State state = new State.Held();
    private Generation generation;
    private @Nullable TokenChain chain;
    private int promptTokens;
    private boolean promptDone;
    private PromptWork prompt = new PromptWork(false, 0, 0, 0);

    /** Set once the last token is out, even if its attempt fails before saying so. */
    private @Nullable FinishReason finish;

    /** @param repeated how much repeats an earlier prompt, whether or not that was still cached */
    private record PromptWork(boolean begun, int computed, int cached, int repeated) {}

    Sequence(Request request, int choice, long serial, Generation generation, Timeline timeline) {
        this.request = request;
        this.choice = choice;
        this.serial = serial;
        this.generation = generation;
        this.promptTokens = generation.promptIds().length;
        this.timeline = timeline;
    }

    Request request() {
        return request;
    }

    int choice() {
        return choice;
    }

    Timeline timeline() {
        return timeline;
    }

    Failover failover() {
        return failover;
    }

    State state() {
        return state;
    }

    /** Only the dispatcher calls this. */
    void moveTo(State next) {
        boolean legal = switch (state) {
            case State.Held _ -> !(next instanceof State.Running);
            case State.AwaitingPrompt _, State.Running _ -> next instanceof State.Queued || next instanceof State.Ended;
            case State.Queued _ -> next instanceof State.Running || next instanceof State.Ended;
            case State.Ended _ -> false;
        };
        if (!legal) {
            throw new IllegalStateException(generation.requestId() + " cannot go from " + state + " to " + next);
        }
        request.onMove(state, next);
        state = next;
    }

    Outcome.Stage stage() {
        return state instanceof State.Running(Attempt attempt) ? attempt.stage() : Outcome.Stage.QUEUED;
    }

    @Override
    public boolean computesPrompt() {
        return request.siblingsOf(this).getFirst() == this;
    }

    void lookUpPrefix(Ledger ledger) {
        if (computesPrompt()) {
            matches.refresh(ledger);
        }
        if (choice > 0) {
            matches.expectAfter(request.sequences().get(choice - 1), ledger);
        }
    }

    /** Whether its prompt is cached by now, or never will be for its sake. */
    boolean isPastPrompt() {
        return promptDone || !emitted.isEmpty() || state instanceof State.Ended;
    }

    @Nullable
    FinishReason finish() {
        return finish;
    }

    int promptTokens() {
        return promptTokens;
    }

    int computedTokens() {
        return prompt.computed();
    }

    int cachedTokens() {
        return prompt.cached();
    }

    int repeatedTokens() {
        return Math.max(prompt.repeated(), prompt.cached());
    }

    /** A worker can come back with a smaller pool than the one from which an omitted {@code max_tokens} was taken. */
    void limitTo(Worker decode) {
        int most = decode.capacity().maxSequenceTokens() - generation.promptIds().length;
        if (!fits(decode) && most > emitted.size()) {
            generation = generation.limitedTo(most);
        }
    }

    Generation nextAttempt() {
        Generation next =
                generation.resumed(failover.countAttempt(), passthrough() == null ? emitted.toArray() : new int[0]);
        // Only computed tokens are scored, so it must not find what an earlier attempt left in a cache.
        return next.scoresPrompt() && next.attempt() > 0 ? next.within("attempt " + next.attempt()) : next;
    }

    /** @param tokens with their logprobs, of which an earlier attempt may have sent some */
    void onProgress(int computedTokens, List<Token> tokens) {
        prompt = new PromptWork(true, prompt.computed() + computedTokens, prompt.cached(), prompt.repeated());
        for (Token token : tokens) {
            if (token.index() == scored.size() + 1) {
                scored.add(token);
            }
        }
    }

    void markRepeated(int tokens) {
        prompt = new PromptWork(true, prompt.computed(), prompt.cached(), tokens);
    }

    /** Passes on the next token, and drops one that the client has already. False if a token is missing before it. */
    boolean deliver(Token token, int cachedInThisAttempt, long nowNanos) {
        if (token.index() != emitted.size() || finish != null) {
            return token.index() < emitted.size();
        }
        if (emitted.isEmpty()) {
            prompt = new PromptWork(true, prompt.computed(), cachedInThisAttempt, 0);
            request.onToken(nowNanos);
            if (generation.scoresPrompt()) {
                request.tell(new Generator.PromptScored(choice, List.copyOf(scored)));
            }
        }
        emitted.add(token.id());
        finish = passthrough() == null ? generation.finishAt(token) : null;
        request.tell(new Generator.NextToken(choice, token, prompt.cached()));
        return true;
    }

    void onPromptDone() {
        promptDone = true;
        request.onUnseenToken();
    }

    /** Takes another engine's count for the truth. Returns how many of its tokens were not seen one by one. */
    int count(Usage usage) {
        int unseen = Math.max(0, usage.completionTokens() - emitted.size());
        emitted.resize(emitted.size() + unseen);
        promptTokens = usage.promptTokens();
        prompt = new PromptWork(
                true, prompt.computed(), usage.cachedPromptTokens(), Math.min(prompt.repeated(), promptTokens));
        request.tell(new Generator.Counted(new Usage(promptTokens, prompt.cached(), emitted.size())));
        return unseen;
    }

    /** Only the engine knows why a passthrough has ended. */
    void finishAsTold(FinishReason reason) {
        finish = passthrough() == null ? finish : reason;
    }

    @Override
    public @Nullable Passthrough passthrough() {
        return request.passthrough();
    }

    @Override
    public Generation generation() {
        return generation;
    }

    @Override
    public Tenant tenant() {
        return request.tenant();
    }

    @Override
    public long serial() {
        return serial;
    }

    @Override
    public double age(long nowNanos) {
        return request.age(nowNanos);
    }

    @Override
    public Deadline deadline() {
        return choice == 0 ? request.deadline() : Deadline.NONE;
    }

    @Override
    public boolean refusable() {
        return choice == 0 && request.refusable();
    }

    @Override
    public boolean begun() {
        return prompt.begun();
    }

    @Override
    public boolean localOnly() {
        return failover.localOnly();
    }

    @Override
    public int emittedTokens() {
        return emitted.size();
    }

    @Override
    public TokenChain chain(int pageTokens) {
        if (chain == null || chain.pageTokens() != pageTokens || chain.length() != knownTokens()) {
            chain = new TokenChain(pageTokens, generation.scope(), generation.promptIds(), emitted.toArray());
        }
        return chain;
    }

    @Override
    public PrefixMatches matches() {
        return matches;
    }
}
