package dev.headgate.launch;

import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import java.util.Optional;

/** Guesses what a misspelt word meant. */
public final class Spelling {
    private static final int MIN_ABBREVIATION = 4;

    private Spelling() {}

    /** Returns {@code "; did you mean <prefix><word>?"}, or nothing when no known word is close. */
    public static String hint(String typed, Collection<String> known, String prefix) {
        String plain = typed.toLowerCase(Locale.ROOT).replace('_', '-');
        return nearest(plain, known)
                .map(word -> "; did you mean " + prefix + word + "?")
                .orElse("");
    }

    static Optional<String> nearest(String typed, Collection<String> known) {
        int tolerance = Math.max(1, typed.length() / 3);
        return known.stream()
                .filter(word -> distance(typed, word) <= tolerance
                        || (typed.length() >= MIN_ABBREVIATION && word.contains(typed)))
                .min(Comparator.comparingInt(word -> distance(typed, word)));
    }

    /** Edit distance, with a swap of two neighbours as one edit. */
    private static int distance(String a, String b) {
        int[][] edits = new int[a.length() + 1][b.length() + 1];
        for (int i = 0; i <= a.length(); i++) {
            for (int j = 0; j <= b.length(); j++) {
                if (i == 0 || j == 0) {
                    edits[i][j] = i + j;
                    continue;
                }
                int replace = edits[i - 1][j - 1] + (a.charAt(i - 1) == b.charAt(j - 1) ? 0 : 1);
                edits[i][j] = Math.min(replace, Math.min(edits[i - 1][j], edits[i][j - 1]) + 1);
                if (i > 1 && j > 1 && a.charAt(i - 1) == b.charAt(j - 2) && a.charAt(i - 2) == b.charAt(j - 1)) {
                    edits[i][j] = Math.min(edits[i][j], edits[i - 2][j - 2] + 1);
                }
            }
        }
        return edits[a.length()][b.length()];
    }
}
