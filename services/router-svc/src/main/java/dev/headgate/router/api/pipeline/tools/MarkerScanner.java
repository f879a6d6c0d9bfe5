package dev.headgate.router.api.pipeline.tools;

import java.util.function.Consumer;

/** Looks for a marker in a stream of text, and drops it with the white space before it. All else is passed on. */
final class MarkerScanner {
    private static final int MOST_HELD_SPACES = 16;

    private final String marker;
    private final StringBuilder held = new StringBuilder();
    private int matched;

    /** @param marker one whose first character does not recur in it */
    MarkerScanner(String marker) {
        this.marker = marker;
    }

    /** True at the marker's end. */
    boolean accept(char next, Consumer<String> passed) {
        if (matched > 0 && marker.charAt(matched) != next) {
            passed.accept(takeHeld());
        }
        held.append(next);
        if (marker.charAt(matched) == next) {
            matched++;
        } else if (!Character.isWhitespace(next) || held.length() > MOST_HELD_SPACES) {
            passed.accept(takeHeld());
        }
        return matched == marker.length();
    }

    /** What has not been passed on, with the marker if that was found. The search then starts afresh. */
    String takeHeld() {
        String text = held.toString();
        held.setLength(0);
        matched = 0;
        return text;
    }
}
