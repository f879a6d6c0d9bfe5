package dev.headgate.engine.grammar;

import dev.headgate.protocol.message.Grammar;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Follows a grammar byte by byte. A state is every way in which the bytes so far can go on, each a stack of what remains.
 * States and their steps are made when first needed and then remembered, so a step is usually one look-up.
 */
final class Automaton {
    private static final int STATE_BYTES = 1200;
    private static final int FRAME_BYTES = 100;
    private static final int NODE_BYTES = 60;
    private static final int TESTS_PER_STEP = 8;

    /** The rest of one node, then {@code rest}. Equal ones are usually the same object, and are compared as such. */
    private static final class Frame {
        final Place place;

        Frame(Place place) {
            this.place = place;
        }
    }

    /** @param position how many of the node's bytes, parts or repeats are done */
    private record Place(int node, int position, @Nullable Frame rest) {}

    private record Alternatives(Set<Frame> waiting, boolean complete) {}

    private final List<Grammar.Node> nodes;
    private final int root;
    private final GrammarBudget budget;
    private final Map<Place, Frame> frames = new HashMap<>();
    private final Map<Alternatives, State> states = new HashMap<>();

    /** Most bytes advance the same stacks as some other byte, and so lead to its state without unfolding them. */
    private final Map<List<@Nullable Frame>, State> unfolded = new HashMap<>();

    Automaton(Grammar grammar, GrammarBudget budget) {
        this.nodes = grammar.nodes();
        this.root = grammar.root();
        this.budget = budget;
    }

    long grammarBytes() {
        return (long) nodes.size() * NODE_BYTES;
    }

    State start() {
        budget.beginState();
        return state(Collections.singletonList(frame(root, 0, null)));
    }

    /** States that are in use stay right, and find their steps again. */
    void forget() {
        states.values().forEach(State::forget);
        states.clear();
        unfolded.clear();
        frames.clear();
    }

    final class State {
        private final Alternatives alternatives;
        private final boolean dead;
        private final @Nullable State[] next = new State[256];
        private int @Nullable [] mask;

        private State(Alternatives alternatives) {
            this.alternatives = alternatives;
            this.dead = alternatives.waiting().isEmpty() && !alternatives.complete();
        }

        boolean dead() {
            return dead;
        }

        /** Whether the bytes so far are a whole output. */
        boolean complete() {
            return alternatives.complete();
        }

        State after(byte value) {
            State known = next[value & 0xff];
            return known == null ? step(value & 0xff) : known;
        }

        /** Shared, so not to be changed. */
        int[] mask(TokenTrie tokens) {
            if (mask == null) {
                mask = tokens.allowedFrom(this);
                budget.remember(Automaton.this, (long) mask.length * Integer.BYTES);
            }
            return mask;
        }

        private State step(int value) {
            budget.beginState();
            budget.work(1 + alternatives.waiting().size() / TESTS_PER_STEP);
            List<@Nullable Frame> advanced = new ArrayList<>();
            for (Frame frame : alternatives.waiting()) {
                Place place = frame.place;
                Grammar.Node node = nodes.get(place.node());
                if (node.kind() == Grammar.Kind.BYTE && inRanges(value, node.values())) {
                    advanced.add(place.rest());
                } else if (node.kind() == Grammar.Kind.TEXT && node.values()[place.position()] == value) {
                    advanced.add(frame(place.node(), place.position() + 1, place.rest()));
                }
            }
            budget.work(advanced.size());
            State found = unfolded.get(advanced);
            if (found == null) {
                found = state(advanced);
                unfolded.put(advanced, found);
                budget.remember(Automaton.this, FRAME_BYTES + 2L * Integer.BYTES * advanced.size());
            }
            next[value] = found;
            return found;
        }

        private void forget() {
            Arrays.fill(next, null);
            mask = null;
        }
    }

    private static boolean inRanges(int value, int[] ranges) {
        for (int i = 0; i < ranges.length; i += 2) {
            if (value >= ranges[i] && value <= ranges[i + 1]) {
                return true;
            }
        }
        return false;
    }

    /** Unfolds each stack until a byte is on top. Null is the empty stack. */
    private State state(List<@Nullable Frame> stacks) {
        List<@Nullable Frame> pending = new ArrayList<>(stacks);
        Set<Frame> seen = new HashSet<>();
        Set<Frame> waiting = new HashSet<>();
        boolean complete = false;
        while (!pending.isEmpty()) {
            budget.work(1);
            Frame frame = pending.removeLast();
            if (frame == null) {
                complete = true;
            } else if (seen.add(frame) && !unfold(frame.place, pending)) {
                waiting.add(frame);
            }
        }
        return states.computeIfAbsent(new Alternatives(Set.copyOf(waiting), complete), alternatives -> {
            budget.remember(this, STATE_BYTES + 2L * Integer.BYTES * waiting.size());
            return new State(alternatives);
        });
    }

    /** False if it waits for a byte instead. */
    private boolean unfold(Place place, List<@Nullable Frame> into) {
        Grammar.Node node = nodes.get(place.node());
        int[] values = node.values();
        int position = place.position();
        Frame rest = place.rest();
        switch (node.kind()) {
            case BYTE -> {
                return false;
            }
            case TEXT -> {
                return position == values.length && into.add(rest);
            }
            case SEQUENCE -> {
                // A last part leaves no frame behind, so a cycle through it does not grow the stack.
                Frame after = position + 1 >= values.length ? rest : frame(place.node(), position + 1, rest);
                into.add(values.length == 0 ? rest : frame(values[position], 0, after));
            }
            case CHOICE -> IntStream.of(values).forEach(option -> into.add(frame(option, 0, rest)));
            case REPEAT -> {
                boolean unbounded = values[2] == Grammar.UNBOUNDED;
                if (position >= values[1]) {
                    into.add(rest);
                }
                if (unbounded || position < values[2]) {
                    int done = unbounded ? Math.min(position + 1, values[1]) : position + 1;
                    into.add(frame(values[0], 0, frame(place.node(), done, rest)));
                }
            }
        }
        return true;
    }

    private Frame frame(int node, int position, @Nullable Frame rest) {
        return frames.computeIfAbsent(new Place(node, position, rest), place -> {
            budget.remember(this, FRAME_BYTES);
            return new Frame(place);
        });
    }
}
