package dev.headgate.engine.draft;

import com.carrotsearch.hppc.IntArrayList;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.protocol.cache.Slots;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.runtime.Draw;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.Span;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.function.LongSupplier;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A smaller model with a pool of its own. It samples with the same random numbers as the model that it guesses for. */
public final class DraftModel {
    /** The rows to compile it for. It reads a longer prompt over several steps, during which it guesses nothing. */
    public static final int STEP_TOKENS = 64;

    /** About as many as it reads in one step of the served model. */
    private static final int READ_PER_OUTPUT_TOKEN = 32;

    private static final double USUAL_CHANCE = 0.7;
    private static final double KEPT = 0.9;

    private final Program program;
    private final PoolShape pool;
    private final int vocabulary;
    private final LongSupplier nanoClock;
    private final IntArrayList freePages;
    private double secondsPerStep;

    /** The first steps fetch the weights and wait for the compiler. */
    private long untimedSteps = 16;

    public DraftModel(Program program, PoolShape pool, int vocabulary, LongSupplier nanoClock) {
        this.program = program;
        this.pool = pool;
        this.vocabulary = vocabulary;
        this.nanoClock = nanoClock;
        this.freePages = IntArrayList.from(IntStream.range(0, pool.pages()).toArray());
    }

    public Speculation speculation(int draftTokens) {
        return new Speculation(Follower::new, draftTokens);
    }

    private final class Follower implements Guesser {
        private final TokenChain chain;
        private final HitRate rate = new HitRate(USUAL_CHANCE);
        private final int followedFrom;
        private int[] pages = {};

        /** Tokens whose KV exists. Until they are judged, that includes all but the last of {@link #guesses}. */
        private int computed;

        private int[] guesses = {};
        private int guessedFrom;
        private boolean unreadable;

        Follower(TokenChain chain) {
            this.chain = chain;
            this.followedFrom = chain.length();
        }

        @Override
        public double[] chances(int most) {
            judge();
            return DoubleStream.generate(rate::chance)
                    .limit(fits(most) && !unreadable && worthReading() ? most : 0)
                    .toArray();
        }

        /** The output's length is unknown, so a long prompt is read only once the output has taken about as long as that will. */
        private boolean worthReading() {
            return chain.length() - computed <= STEP_TOKENS + READ_PER_OUTPUT_TOKEN * (chain.length() - followedFrom);
        }

        private boolean fits(int count) {
            return pool.layout().pagesFor(chain.length() + count) <= pages.length + freePages.size();
        }

        private void judge() {
            if (guesses.length == 0) {
                // So that a run of bad luck does not stop it for good.
                rate.fade();
                secondsPerStep *= 0.999;
                return;
            }
            int right = 0;
            for (; right < Math.min(guesses.length, chain.length() - guessedFrom); right++) {
                boolean hit = guesses[right] == chain.tokens()[guessedFrom + right];
                rate.add(hit);
                if (!hit) {
                    break;
                }
            }
            computed = Math.min(computed, Math.min(guessedFrom + right, chain.length() - 1));
            guesses = new int[0];
        }

        @Override
        public int[] guess(int count, IntFunction<Draw> draws) {
            int end = Math.min(chain.length(), computed + STEP_TOKENS);
            // Checkpoints of one family pad their vocabularies to different sizes.
            unreadable = IntStream.range(computed, end).anyMatch(i -> chain.tokens()[i] >= vocabulary);
            // Another sequence may have taken the pages since they were counted.
            if (unreadable || !fits(count)) {
                return guesses;
            }
            if (end < chain.length()) {
                run(chain.tokens(), end, null);
                return guesses;
            }
            guessedFrom = end;
            while (guesses.length < count) {
                int position = guessedFrom + guesses.length;
                Sample sample = run(chain.followedBy(guesses), position, plain(draws.apply(position)))
                        .getFirst();
                if (!sample.valid()) {
                    unreadable = true;
                    break;
                }
                guesses = Arrays.copyOf(guesses, guesses.length + 1);
                guesses[guesses.length - 1] = sample.token();
            }
            return guesses;
        }

        private List<Sample> run(int[] tokens, int end, @Nullable Draw draw) {
            while (pages.length < pool.layout().pagesFor(end)) {
                pages = Arrays.copyOf(pages, pages.length + 1);
                pages[pages.length - 1] = freePages.removeLast();
            }
            long startNanos = nanoClock.getAsLong();
            List<Sample> samples = program.launch(
                            List.of(new Span(tokens, computed, end - computed, pages, Slots.NO_TAIL, draw)))
                    .await();
            if (end - computed <= 2 && untimedSteps-- <= 0) {
                double seconds = (nanoClock.getAsLong() - startNanos) / 1e9;
                // A pause, or the compiler, counts as no more than a doubling.
                secondsPerStep = secondsPerStep == 0 || seconds < secondsPerStep / 2
                        ? seconds
                        : KEPT * secondsPerStep + (1 - KEPT) * Math.min(seconds, 2 * secondsPerStep);
            }
            computed = end;
            return samples;
        }

        @Override
        public double secondsEach() {
            return secondsPerStep;
        }

        @Override
        public void close() {
            freePages.add(pages);
        }
    }

    /** Without logprobs, and without a bias for tokens that this model lacks. */
    private Draw plain(Draw draw) {
        Map<Integer, Float> bias =
                draw.bias().keySet().stream().allMatch(token -> token < vocabulary) ? draw.bias() : Map.of();
        return new Draw(
                draw.temperature(),
                draw.topK(),
                draw.topP(),
                draw.minP(),
                draw.presencePenalty(),
                draw.frequencyPenalty(),
                draw.repetitionPenalty(),
                draw.promptTokens(),
                draw.uniform(),
                -1,
                bias,
                null,
                Draw.FREE);
    }
}
