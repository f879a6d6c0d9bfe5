package dev.headgate.engine.draft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.TokenChain;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class NgramGuesserTest {
    private static TokenChain chain(int... tokens) {
        return new TokenChain(32, PrefixHash.EMPTY, tokens, new int[0]);
    }

    private static int[] guess(Guesser guesser, int most) {
        return guesser.guess(guesser.chances(most).length, _ -> null);
    }

    @Test
    void theLongestMatchWinsAndOneThatReachesTheEndRepeats() {
        assertThat(guess(new NgramGuesser(chain(1, 2, 3, 4, 5, 9, 3, 7, 8, 1, 2, 3)), 2))
                .containsExactly(4, 5);
        assertThat(guess(new NgramGuesser(chain(9, 1, 2, 1, 2)), 5)).containsExactly(1, 2, 1, 2, 1);
        assertThat(guess(new NgramGuesser(chain(1, 2, 3)), 5)).isEmpty();
    }

    @Test
    void itLearnsWithoutDrafting() {
        var random = new SplittableRandom(1);
        TokenChain noise = chain(random.ints(2000, 0, 12).toArray());
        var guesser = new NgramGuesser(noise);
        for (int i = 0; i < 200; i++) {
            guesser.chances(1);
            noise.append(random.nextInt(12));
        }
        assertThat(guesser.chances(1)[0]).isLessThan(0.2);

        for (int i = 0; i < 60; i++) {
            noise.append(noise.tokens()[i]);
            guesser.chances(1);
        }
        assertThat(guesser.chances(1)[0]).isGreaterThan(0.97);
    }
}
