package dev.headgate.router.api.pipeline;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Cuts a stream of text before its first stop string: the one that is complete first, and of several that are, the
 * longest. That choice does not depend on how the text is split. Only text that could still begin a stop string is held
 * back. Each stop string has a Knuth-Morris-Pratt automaton, so time is linear in the text.
 */
final class StopMatcher {
    /** A lone {@code <} or {@code [} is ordinary text, and no wish to stop at a special token. */
    private static final int LEAST_SPELLED = 2;

    private final Automaton[] automata;
    private final StringBuilder held = new StringBuilder();
    private final boolean keepsStop;
    private @Nullable String met;

    /** @param keepsStop whether to cut after the stop string instead */
    StopMatcher(List<String> stopStrings, boolean keepsStop) {
        this.keepsStop = keepsStop;
        automata = stopStrings.stream().map(Automaton::new).toArray(Automaton[]::new);
    }

    /** Returns the text that is now known to come before any stop string. */
    String push(String text) {
        if (automata.length == 0) {
            return text;
        }
        int undecided = held.length();
        for (int i = 0; i < text.length() && !stopped(); i++) {
            char next = text.charAt(i);
            held.append(next);
            undecided = advance(next);
        }
        String released = held.substring(0, held.length() - (keepsStop ? 0 : undecided));
        held.delete(0, stopped() ? held.length() : released.length());
        return released;
    }

    /** Like {@link #push} for a last text that may complete a stop string, but is not itself returned. */
    String pushUnshown(String text) {
        String shown = held.toString();
        String released = push(text);
        held.setLength(0);
        return stopped() && released.length() < shown.length() ? released : shown;
    }

    /** Whether a stop string has this special token's spelling, or ends with the start of it. */
    boolean spells(String token) {
        for (Automaton automaton : automata) {
            String stop = automaton.pattern;
            for (int length = LEAST_SPELLED; length < token.length(); length++) {
                if (stop.regionMatches(stop.length() - length, token, 0, length)) {
                    return true;
                }
            }
            if (!token.isEmpty() && stop.contains(token)) {
                return true;
            }
        }
        return false;
    }

    /** Ends the stream, and returns what was held back in vain. */
    String finish() {
        return held.toString();
    }

    boolean stopped() {
        return met != null;
    }

    /** The stop string, once there has been one. */
    @Nullable
    String met() {
        return met;
    }

    /** Returns the length of the stop string that ends here, or else of the longest one under way. */
    private int advance(char next) {
        int partial = 0;
        int complete = 0;
        for (Automaton automaton : automata) {
            int matched = automaton.advance(next);
            partial = Math.max(partial, matched);
            if (matched == automaton.pattern.length() && matched > complete) {
                complete = matched;
                met = automaton.pattern;
            }
        }
        return stopped() ? complete : partial;
    }

    private static final class Automaton {
        private final String pattern;

        /** For each length of match, the longest shorter match that ends at the same place. */
        private final int[] fallback;

        private int matched;

        Automaton(String pattern) {
            this.pattern = pattern;
            this.fallback = new int[pattern.length()];
            for (int length = 2; length < fallback.length; length++) {
                fallback[length] = step(fallback[length - 1], pattern.charAt(length - 1));
            }
        }

        int advance(char next) {
            matched = step(matched, next);
            return matched;
        }

        private int step(int from, char next) {
            int length = from;
            while (length > 0 && pattern.charAt(length) != next) {
                length = fallback[length];
            }
            return pattern.charAt(length) == next ? length + 1 : 0;
        }
    }
}
