package dev.headgate.engine.draft;

import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.runtime.Draw;
import dev.headgate.runtime.Span;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * Finds the longest earlier occurrence of the sequence's last tokens, and guesses that what followed it follows again.
 * Every new token shows whether that would have been right, so it learns also while nothing is drafted.
 */
final class NgramGuesser implements Guesser {
    /** Bounds a search, which runs on the engine's thread. */
    private static final int SEARCHED_TOKENS = 32_768;

    /** For matches of 1, 2 to 3, 4 to 7, 8 to 15, and 16 or more tokens. */
    private static final double[] USUAL_CHANCES = {0.15, 0.35, 0.55, 0.75, 0.9};

    private static final int LONGEST_MATCH = 1 << (USUAL_CHANCES.length - 1);

    private final TokenChain chain;
    private final List<HitRate> rates =
            DoubleStream.of(USUAL_CHANCES).mapToObj(HitRate::new).toList();

    /** The {@code matched} tokens before {@code source} are the same as those before {@code followed}. */
    private int followed;

    private int source;
    private int matched;

    NgramGuesser(TokenChain chain) {
        this.chain = chain;
    }

    @Override
    public double[] chances(int most) {
        follow();
        return IntStream.range(0, matched == 0 ? 0 : most)
                .mapToDouble(ahead -> rateOf(matched + ahead).chance())
                .toArray();
    }

    @Override
    public int[] guess(int count, IntFunction<Draw> draws) {
        // A match that reaches the end repeats itself.
        return IntStream.range(0, count)
                .map(i -> chain.tokens()[source + i % (followed - source)])
                .toArray();
    }

    private void follow() {
        int[] tokens = chain.tokens();
        if (chain.length() - followed > Span.MAX_CHECKS + 1) {
            followed = chain.length();
            search();
        }
        while (followed < chain.length()) {
            boolean hit = matched > 0 && tokens[source] == tokens[followed];
            if (matched > 0) {
                rateOf(matched).add(hit);
            }
            followed++;
            if (hit) {
                source++;
                matched++;
            } else {
                search();
            }
        }
    }

    /** The latest of the longest. */
    private void search() {
        int[] tokens = chain.tokens();
        matched = 0;
        for (int end = followed - 1; end > Math.max(0, followed - SEARCHED_TOKENS) && matched < LONGEST_MATCH; end--) {
            int length = 0;
            while (length < Math.min(end, LONGEST_MATCH) && tokens[end - 1 - length] == tokens[followed - 1 - length]) {
                length++;
            }
            if (length > matched) {
                matched = length;
                source = end;
            }
        }
    }

    private HitRate rateOf(int length) {
        return rates.get(Integer.numberOfTrailingZeros(Integer.highestOneBit(Math.min(length, LONGEST_MATCH))));
    }
}
