package dev.headgate.engine.grammar;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** Bounds what all automata remember together, and the work of one token's mask. A step takes some 100 ns. */
final class GrammarBudget {
    private static final long MOST_BYTES = 32 << 20;
    private static final long MOST_STEPS_PER_TOKEN = 2_000_000;

    /** Of one state, whose making cannot be interrupted. */
    private static final long MOST_STEPS_AT_ONCE = 100_000;

    /** A slice of work is over. What it found is remembered, so the next goes on from there. */
    static final class SliceOver extends RuntimeException {
        private static final long serialVersionUID = 1;

        private SliceOver() {
            super(null, null, false, false);
        }
    }

    /** What one token has cost so far, over all its slices. */
    static final class Spent {
        private long steps;
        private long bytes;
    }

    private final Map<Automaton, Long> remembered = new LinkedHashMap<>();
    private long bytes;
    private long stepsLeftInSlice;
    private long stepsAtOnce;
    private Spent token = new Spent();

    void beginSlice(long steps) {
        stepsLeftInSlice = steps;
    }

    /** When no automaton is in the middle of a step. The one that takes most is the one to forget. */
    void chargeTo(Spent spent) {
        token = spent;
        while (bytes > MOST_BYTES) {
            Map.Entry<Automaton, Long> largest = Collections.max(remembered.entrySet(), Map.Entry.comparingByValue());
            largest.getKey().forget();
            bytes -= largest.getValue();
            remembered.remove(largest.getKey());
        }
    }

    void remember(Automaton automaton, long moreBytes) {
        // Being remembered keeps its grammar alive too.
        long kept = moreBytes + (remembered.containsKey(automaton) ? 0 : automaton.grammarBytes());
        remembered.merge(automaton, kept, Long::sum);
        bytes += kept;
        token.bytes += moreBytes;
    }

    /** Before the work on a new state. */
    void beginState() {
        if (stepsLeftInSlice <= 0) {
            throw new SliceOver();
        }
        stepsAtOnce = 0;
    }

    void work(int steps) {
        stepsLeftInSlice -= steps;
        stepsAtOnce += steps;
        token.steps += steps;
        if (token.steps > MOST_STEPS_PER_TOKEN || stepsAtOnce > MOST_STEPS_AT_ONCE || token.bytes > MOST_BYTES) {
            throw new GrammarException(
                    "the schema leaves too many ways open at once; make its alternatives differ sooner");
        }
    }
}
