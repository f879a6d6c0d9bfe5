package dev.headgate.sim;

import dev.headgate.engine.draft.Guesser;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.runtime.Draw;
import java.util.Arrays;
import java.util.function.IntFunction;

/** Knows what {@link HashModel} will write, which no n-gram could, and is sometimes wrong all the same. */
record FallibleGuesser(TokenChain chain, World world) implements Guesser {
    private static final double RIGHT = 0.8;

    @Override
    public double[] chances(int most) {
        double[] chances = new double[most];
        Arrays.fill(chances, RIGHT);
        return chances;
    }

    @Override
    public int[] guess(int count, IntFunction<Draw> draws) {
        return HashModel.expected(Arrays.copyOf(chain.tokens(), chain.length()), count).stream()
                .mapToInt(token -> world.chance(RIGHT) ? token : world.random.nextInt(HashModel.VOCABULARY))
                .toArray();
    }
}
