package dev.headgate.router.api.pipeline.schema;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.message.Grammar;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.function.Function;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;

/**
 * The deterministic automaton of a term and a range of lengths, as grammar nodes. However the term was written, a worker
 * then has one way open at a time.
 */
final class Dfa {
    private static final int MOST_STATES = 8000;
    private static final int MOST_STEPS = 600_000;

    /** A state takes about three, and the rest of the schema needs some too. */
    private static final int NODES_LEFT_PER_STATE = 12;

    /** An upper limit that takes too many states is lowered, but not below this. */
    private static final int LEAST_LOWERED_LENGTH = 60;

    /** @param previous stands for the last character, as far as the term can tell */
    private record State(Term term, int previous) {}

    private final GrammarBuilder grammar;
    private final Terms terms;
    private final ToIntFunction<BitSet> encoding;
    private final int mostStates;
    private final long lastStep;
    private final State start;
    private final boolean seesWords;

    /** The classes of characters that the term cannot tell apart. */
    private final List<BitSet> alphabet = new ArrayList<>(List.of(Characters.ALL));

    /** From each state: the next ones, and which classes of the alphabet lead there. */
    private final Map<State, Map<State, BitSet>> moves = new HashMap<>();

    private final Map<BitSet, Integer> encoded = new HashMap<>();

    /** @param encoding makes the node for one of a set of characters */
    Dfa(GrammarBuilder grammar, Terms terms, Term term, ToIntFunction<BitSet> encoding) {
        this.grammar = grammar;
        this.terms = terms;
        this.encoding = encoding;
        this.mostStates = Math.min(MOST_STATES, grammar.nodesLeft() / NODES_LEFT_PER_STATE);
        this.lastStep = terms.steps() + MOST_STEPS;
        this.start = new State(term, Terms.EDGE);
        Set<Term> inside = reached(List.of(term), each -> each.parts);
        seesWords = inside.contains(terms.wordBoundary);
        inside.forEach(each -> split(each == terms.wordBoundary ? Characters.WORD : each.characters));
    }

    /**
     * While lengths matter, a state has a node for each length at which it is reached. After that it has one.
     *
     * @return a node, which is {@link GrammarBuilder#nothing} if no text matches
     * @throws SchemaException if it has too many states
     */
    int compile(int least, int most) {
        List<Set<State>> layers = new ArrayList<>(List.of(Set.of(start)));
        int counted = most == Grammar.UNBOUNDED ? least : most;
        for (int size = 0; layers.size() <= counted && !layers.getLast().isEmpty(); ) {
            size += layers.getLast().size();
            if (size > mostStates) {
                require(most != Grammar.UNBOUNDED && layers.size() > Math.max(least, LEAST_LOWERED_LENGTH));
                break;
            }
            Set<State> layer = new LinkedHashSet<>();
            layers.getLast().forEach(state -> layer.addAll(moves(state).keySet()));
            terms.spend(layer.size());
            layers.add(layer);
        }
        Map<State, Integer> later = most == Grammar.UNBOUNDED ? uncounted(layers.removeLast()) : Map.of();
        for (int length = layers.size() - 1; length >= 0; length--) {
            Map<State, Integer> nodes = new HashMap<>();
            for (State state : layers.get(length)) {
                nodes.put(
                        state,
                        node(
                                state,
                                Math.max(0, least - length),
                                most == Grammar.UNBOUNDED ? most : most - length,
                                later));
            }
            later = nodes;
        }
        return later.getOrDefault(start, grammar.nothing());
    }

    private Map<State, Integer> uncounted(Set<State> entries) {
        Set<State> states = reached(entries, state -> moves(state).keySet());
        Map<State, List<State>> sources = new HashMap<>();
        states.forEach(state -> moves(state)
                .keySet()
                .forEach(next ->
                        sources.computeIfAbsent(next, _ -> new ArrayList<>()).add(state)));
        Set<State> live = reached(
                states.stream().filter(state -> isRun(state) || mayEnd(state)).toList(),
                state -> sources.getOrDefault(state, List.of()));
        Map<State, Integer> nodes = new LinkedHashMap<>();
        live.forEach(state -> nodes.put(state, grammar.placeholder()));
        nodes.forEach((state, node) -> grammar.define(node, node(state, 0, Grammar.UNBOUNDED, nodes)));
        return nodes;
    }

    /** @param least and {@code most} are of the characters still to come */
    private int node(State state, int least, int most, Map<State, Integer> next) {
        if (isRun(state)) {
            Term run = state.term();
            BitSet characters = run.parts.getFirst().characters;
            var classes = new BitSet();
            IntStream.range(0, alphabet.size())
                    .filter(each -> characters.get(alphabet.get(each).length() - 1))
                    .forEach(classes::set);
            return grammar.repeat(oneOf(classes), Math.max(least, run.least), GrammarBuilder.lower(most, run.most));
        }
        IntStream.Builder options = IntStream.builder();
        if (least == 0 && mayEnd(state)) {
            options.add(grammar.sequence());
        }
        // The last layer's moves lead nowhere, and were never worked out.
        moves.getOrDefault(state, Map.of()).forEach((target, classes) -> {
            int rest = next.getOrDefault(target, grammar.nothing());
            if (rest != grammar.nothing()) {
                options.add(grammar.sequence(oneOf(classes), rest));
            }
        });
        return grammar.choice(options.build());
    }

    /** Whether all that is left is some characters of one set, which a grammar can count without states. */
    private static boolean isRun(State state) {
        return state.term().kind == Term.Kind.REPEAT && state.term().parts.getFirst().kind == Term.Kind.CHARACTER;
    }

    private boolean mayEnd(State state) {
        return terms.mayEnd(state.term(), state.previous());
    }

    private Map<State, BitSet> moves(State from) {
        if (isRun(from)) {
            return Map.of();
        }
        return moves.computeIfAbsent(from, _ -> {
            require(moves.size() <= mostStates);
            Map<State, BitSet> targets = new LinkedHashMap<>();
            for (int each = 0; each < alphabet.size(); each++) {
                require(terms.steps() <= lastStep);
                int character = alphabet.get(each).length() - 1;
                Term rest = terms.after(from.term(), from.previous(), character);
                if (rest != terms.nothing) {
                    var target = new State(rest, seesWords && Terms.isWord(character) ? 'a' : ' ');
                    targets.computeIfAbsent(target, _ -> new BitSet()).set(each);
                }
            }
            return targets;
        });
    }

    private int oneOf(BitSet classes) {
        return encoded.computeIfAbsent(classes, _ -> {
            var characters = new BitSet();
            classes.stream().mapToObj(alphabet::get).forEach(each -> {
                terms.spend(each);
                characters.or(each);
            });
            return encoding.applyAsInt(characters);
        });
    }

    private void split(BitSet characters) {
        for (int each = characters.isEmpty() ? -1 : alphabet.size() - 1; each >= 0; each--) {
            BitSet whole = alphabet.get(each);
            terms.spend(whole);
            require(terms.steps() <= lastStep);
            if (whole.intersects(characters)) {
                var outside = (BitSet) whole.clone();
                outside.andNot(characters);
                if (!outside.isEmpty()) {
                    var inside = (BitSet) whole.clone();
                    inside.and(characters);
                    alphabet.set(each, inside.get(0, inside.length()));
                    alphabet.add(outside);
                }
            }
        }
    }

    private static <T> Set<T> reached(Collection<T> first, Function<T, Collection<T>> next) {
        Set<T> seen = new LinkedHashSet<>(first);
        for (Queue<T> open = new ArrayDeque<>(seen); !open.isEmpty(); ) {
            next.apply(requireNonNull(open.poll())).stream().filter(seen::add).forEach(open::add);
        }
        return seen;
    }

    private static void require(boolean smallEnough) {
        if (!smallEnough) {
            throw SchemaException.unsupported("has a \"pattern\" with too many ways to match");
        }
    }
}
