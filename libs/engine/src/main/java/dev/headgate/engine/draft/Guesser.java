package dev.headgate.engine.draft;

import dev.headgate.runtime.Draw;
import java.util.function.IntFunction;

/** Guesses how one sequence goes on, and learns from the tokens that are added to it. */
public interface Guesser extends AutoCloseable {
    /** For each of up to {@code most} guesses, the chance that it is right if those before it were. */
    double[] chances(int most);

    /**
     * Up to {@code count} tokens, of those that {@link #chances} has just priced.
     *
     * @param draws how the token at a position will be sampled
     */
    int[] guess(int count, IntFunction<Draw> draws);

    /** What making one guess takes. */
    default double secondsEach() {
        return 0;
    }

    @Override
    default void close() {}
}
