package dev.headgate.engine.grammar;

import java.util.HashSet;
import java.util.Set;

/** Bounds what all automata remember together, and the time that one token's mask may take from the other streams. */
final class GrammarBudget {
    private static final long MOST_BYTES = 32 << 20;
    private static final long MOST_STEPS_PER_TOKEN = 2_000_000;

    private final Set<Automaton> remembering = new HashSet<>();
    private long bytes;
    private long steps;
    private long bytesAtToken;

    /** Between two tokens, when no automaton is in the middle of a step. */
    void beginToken() {
        if (bytes > MOST_BYTES) {
            remembering.forEach(Automaton::forget);
            remembering.clear();
            bytes = 0;
        }
        steps = 0;
        bytesAtToken = bytes;
    }

    void remember(Automaton automaton, long moreBytes) {
        remembering.add(automaton);
        bytes += moreBytes;
    }

    void work(int moreSteps) {
        steps += moreSteps;
        if (steps > MOST_STEPS_PER_TOKEN || bytes - bytesAtToken > MOST_BYTES) {
            throw new GrammarException(
                    "the schema leaves too many ways open at once; make its alternatives differ sooner");
        }
    }
}
