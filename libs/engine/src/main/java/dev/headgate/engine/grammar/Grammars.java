package dev.headgate.engine.grammar;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.message.Grammar;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One engine's automata. Requests with the same grammar share what it has worked out. One thread may
 * call {@link #follow} while another uses the cursors.
 */
public final class Grammars {
    private static final int KEPT = 16;

    private final TokenTrie tokens;
    private final GrammarBudget budget = new GrammarBudget();
    private final SequencedMap<String, Automaton> recent = new LinkedHashMap<>();

    /** @param tokenBytes for each id of the model; empty for one that is not text */
    public Grammars(List<byte[]> tokenBytes) {
        this.tokens = new TokenTrie(tokenBytes);
    }

    /** For a model whose tokens have no known text, and so satisfy no grammar. */
    public static Grammars without(int vocabulary) {
        return new Grammars(Collections.nCopies(vocabulary, new byte[0]));
    }

    public Cursor follow(Grammar grammar, int[] stopTokenIds) {
        Automaton automaton = recent.computeIfAbsent(grammar.digest(), _ -> new Automaton(grammar, budget));
        recent.putLast(grammar.digest(), automaton);
        if (recent.size() > KEPT) {
            recent.pollFirstEntry();
        }
        return new Cursor(automaton, stopTokenIds);
    }

    /** One output's place in its grammar. */
    public final class Cursor {
        private final Automaton automaton;
        private final int[] stopTokenIds;
        private Automaton.@Nullable State state;
        private int followed;
        private GrammarBudget.Spent spent = new GrammarBudget.Spent();

        private Cursor(Automaton automaton, int[] stopTokenIds) {
            this.automaton = automaton;
            this.stopTokenIds = stopTokenIds;
        }

        /**
         * A bit for each token that may follow the output, which only ever grows. A stop token may once it is complete.
         *
         * @throws GrammarException if none may
         */
        public int[] allowedAfter(int[] sequence, int outputStart, int end) {
            budget.beginSlice(Long.MAX_VALUE);
            return advance(sequence, outputStart, end);
        }

        /** The same, or null if that takes more than these steps. A further call then goes on with the work. */
        int @Nullable [] allowedWithin(long steps, int[] sequence, int outputStart, int end) {
            budget.beginSlice(steps);
            try {
                return advance(sequence, outputStart, end);
            } catch (GrammarBudget.SliceOver _) {
                return null;
            }
        }

        private int[] advance(int[] sequence, int outputStart, int end) {
            budget.chargeTo(spent);
            Automaton.State current = state == null ? automaton.start() : state;
            state = current;
            for (; outputStart + followed < end; followed++) {
                for (byte value : tokens.bytesOf(sequence[outputStart + followed])) {
                    current = current.after(value);
                }
                state = current;
                spent = new GrammarBudget.Spent();
                budget.chargeTo(spent);
            }
            return allowedIn(current);
        }

        /**
         * Passes on the mask after each token of a draft, for as long as the grammar allows the draft and the slice that found
         * {@code first} lasts. The cursor stays where it is.
         */
        void lookAhead(int[] first, int[] draft, Consumer<int[]> masks) {
            Automaton.State current = requireNonNull(state);
            int[] allowed = first;
            try {
                for (int token : draft) {
                    if ((allowed[token / Integer.SIZE] >> token & 1) == 0
                            || IntStream.of(stopTokenIds).anyMatch(stop -> stop == token)) {
                        return;
                    }
                    budget.chargeTo(new GrammarBudget.Spent());
                    for (byte value : tokens.bytesOf(token)) {
                        current = current.after(value);
                    }
                    allowed = allowedIn(current);
                    masks.accept(allowed);
                }
            } catch (GrammarBudget.SliceOver | GrammarException _) {
                // The draft ends here. If the output gets this far, it meets the same for itself.
            }
        }

        private int[] allowedIn(Automaton.State current) {
            int[] allowed = current.mask(tokens).clone();
            for (int stop : stopTokenIds) {
                int word = stop / Integer.SIZE;
                allowed[word] = current.complete() ? allowed[word] | 1 << stop : allowed[word] & ~(1 << stop);
            }
            if (IntStream.of(allowed).allMatch(word -> word == 0)) {
                throw new GrammarException("no token of this model can continue the output as its schema demands");
            }
            return allowed;
        }
    }
}
