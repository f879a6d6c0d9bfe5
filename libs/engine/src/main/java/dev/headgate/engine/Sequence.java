package dev.headgate.engine;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.cache.Loader;
import dev.headgate.engine.cache.PagedCache;
import dev.headgate.engine.draft.Guesser;
import dev.headgate.engine.grammar.Grammars;
import dev.headgate.engine.grammar.Masks;
import dev.headgate.protocol.cache.Slots;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.protocol.message.Progress;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Steering;
import dev.headgate.protocol.message.Token;
import dev.headgate.runtime.Draw;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.Span;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One job inside the engine: its tokens, its lease and how far it has come. */
final class Sequence {

    enum Phase {
        /** Holds no pages: new, or preempted. */
        WAITING,
        /** Its prefix is on its way from the tiers behind the device. */
        LOADING,
        /** The cached pages that it took are being checked. */
        CHECKING,
        COMPUTING,
        /** A KV transfer is writing into its pages. */
        RECEIVING,
        /** A KV transfer is reading from its pages. */
        LENDING,
        ENDED
    }

    /** A bias that no logit outweighs. Unlike a mask, it cannot leave a grammar without a token. */
    private static final float LAST_RESORT = -1e9f;

    private static final int[] NO_DRAFT = {};

    final Job job;
    final long arrival;
    final TokenChain chain;
    final Consumer<JobEvent> listener;
    private final Masks masks;
    private Grammars.@Nullable Cursor cursor;

    /** For its next token, while it has a grammar and is computing. */
    private Masks.@Nullable Mask mask;

    Phase phase = Phase.WAITING;
    PagedCache.@Nullable Lease lease;

    Loader.@Nullable Load load;

    /** Since the last admission. */
    int loads;

    final Map<Tier, Integer> loadedTokens = new EnumMap<>(Tier.class);

    boolean preempted;

    @Nullable
    Guesser guesser;

    /** Guesses at the tokens that come next. */
    int[] draft = NO_DRAFT;

    /** Its lease's. Any thread may read those of the pages that it has been told are full. */
    volatile int[][] pageChecksums = {};

    /** Tokens whose KV exists. */
    int computed;

    /** Since the last admission: the tokens known then, and those of them that were cached. */
    int promptEnd;

    int cached;

    /**
     * Where this sequence leaves the cached ones. A recurrent state saved there serves the next that shares as much.
     */
    int branchPoint;

    Sequence(Job job, long arrival, int pageTokens, Masks masks, Consumer<JobEvent> listener) {
        this.job = job;
        this.masks = masks;
        this.arrival = arrival;
        this.chain = job.generation().chain(pageTokens);
        this.listener = listener;
    }

    PagedCache.Lease lease() {
        return requireNonNull(lease, "a sequence without pages was scheduled");
    }

    Loader.Sources sources() {
        return switch (job) {
            case Job.Lend lend -> new Loader.Sources(true, lend.borrower(), false);
            case Job.Generate generate ->
                new Loader.Sources(
                        generate.useDisk() || preempted, null, generate.localPrefillTokens() < chain.length());
        };
    }

    boolean overtakes() {
        return job.generation().overtakes();
    }

    boolean prefilling() {
        return phase == Phase.COMPUTING && computed < promptEnd;
    }

    int pendingTokens() {
        return prefilling() || phase == Phase.CHECKING ? promptEnd - computed : 0;
    }

    boolean decoding() {
        return phase == Phase.COMPUTING && computed >= promptEnd;
    }

    /** The last page boundary before the prompt's last token. */
    int lastResumePoint(int pageTokens) {
        return (promptEnd - 1) / pageTokens * pageTokens;
    }

    int tokensLeft() {
        return job.generation().promptIds().length + job.generation().maxTokens() - chain.length();
    }

    /** How much of its draft can be checked. With a grammar, each guess needs the mask that follows it. */
    int checkableDraft() {
        return mask == null ? draft.length : mask.ahead().size();
    }

    Progress progress(List<Token> scored) {
        return new Progress(cached, computed, scored);
    }

    boolean scoring() {
        return job.generation().scoresPrompt()
                && chain.length() == job.generation().promptIds().length;
    }

    /** The generation with all that has been output so far. */
    Generation generationSoFar() {
        Generation start = job.generation();
        return start.resumed(
                start.attempt(), Arrays.copyOfRange(chain.tokens(), start.promptIds().length, chain.length()));
    }

    /**
     * @param count may reach past the tokens that it knows, into its draft
     * @throws GrammarException if its next token cannot be drawn
     */
    Span span(int count) {
        Slots slots = lease().slots();
        int guesses = computed + count - chain.length();
        if (guesses > 0) {
            List<Draw> draws = IntStream.rangeClosed(0, guesses)
                    .mapToObj(i -> draw(chain.length() + i, allowedAfter(i)))
                    .toList();
            return new Span(
                    chain.followedBy(draft),
                    computed,
                    count,
                    slots.pages(),
                    slots.tail(),
                    draws.getLast(),
                    -1,
                    draws.subList(0, guesses));
        }
        return new Span(
                chain.tokens(),
                computed,
                count,
                slots.pages(),
                slots.tail(),
                computed + count == chain.length() ? draw(chain.length(), allowedAfter(0)) : null,
                scoring() ? Math.max(0, job.generation().sampling().topLogprobs()) : -1);
    }

    Token toToken(Sample sample) {
        Generation generation = job.generation();
        Token.Logprobs logprobs = generation.sampling().topLogprobs() == Sampling.NO_LOGPROBS
                ? null
                : new Token.Logprobs(sample.logprob(), sample.topIds(), sample.topLogprobs());
        return new Token(chain.length() - generation.promptIds().length, sample.token(), logprobs);
    }

    private int @Nullable [] allowedAfter(int guesses) {
        return mask == null
                ? null
                : guesses == 0 ? mask.allowed() : mask.ahead().get(guesses - 1);
    }

    Draw draw(int position, int @Nullable [] allowed) {
        Sampling sampling = job.generation().sampling();
        return new Draw(
                sampling.temperature(),
                sampling.topK(),
                sampling.topP(),
                sampling.minP(),
                sampling.presencePenalty(),
                sampling.frequencyPenalty(),
                sampling.repetitionPenalty(),
                job.generation().promptIds().length,
                uniform(sampling.seed(), position),
                sampling.topLogprobs(),
                bias(position),
                allowed,
                Draw.FREE);
    }

    private Map<Integer, Float> bias(int position) {
        Generation generation = job.generation();
        Steering steering = generation.sampling().steering();
        if (position - generation.promptIds().length >= steering.minTokens()) {
            return steering.bias();
        }
        Map<Integer, Float> bias = new HashMap<>(steering.bias());
        IntStream.of(generation.stopTokenIds()).forEach(stop -> bias.put(stop, LAST_RESORT));
        return bias;
    }

    /** Call it once the tokens before the next are all known. */
    void startMask() {
        Generation generation = job.generation();
        Grammar grammar = generation.sampling().steering().grammar();
        if (grammar != null) {
            cursor = cursor == null ? masks.follow(grammar, generation.stopTokenIds()) : cursor;
            mask = masks.start(cursor, chain.tokens(), generation.promptIds().length, chain.length(), draft);
        }
    }

    /** Drops what was prepared for its next token. */
    void dropMaskAndDraft() {
        draft = NO_DRAFT;
        if (mask != null) {
            mask.giveUp();
            mask = null;
        }
    }

    boolean awaitsMask() {
        return mask != null && !mask.isReady();
    }

    /** SplitMix64 at a position, so that any worker can go on from any token. */
    private static double uniform(long seed, int position) {
        return (mix(mix(seed) + position * 0x9e3779b97f4a7c15L) >>> 11) * 0x1p-53;
    }

    private static long mix(long bits) {
        bits = (bits ^ (bits >>> 30)) * 0xbf58476d1ce4e5b9L;
        bits = (bits ^ (bits >>> 27)) * 0x94d049bb133111ebL;
        return bits ^ (bits >>> 31);
    }
}
