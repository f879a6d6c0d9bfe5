package dev.headgate.launch;

import java.util.List;

/**
 * The text that a user gave for a setting.
 *
 * @param origin where it came from, as an error message should put it: {@code HEADGATE_PORT}, {@code a.yaml line 3}
 */
record Given(String text, String origin) {
    Given {
        text = text.strip();
    }

    /** The values of a setting that repeats. */
    List<String> lines() {
        return text.lines().map(String::strip).distinct().toList();
    }

    /** Leaves out the text, which may be a secret. */
    @Override
    public String toString() {
        return origin;
    }
}
