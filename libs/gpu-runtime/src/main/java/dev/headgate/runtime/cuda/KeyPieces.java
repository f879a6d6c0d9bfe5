package dev.headgate.runtime.cuda;

import java.util.ArrayList;
import java.util.List;

/**
 * Cuts the keys of a step's single rows into pieces of about one length, so that one long row does not hold up the rest.
 * How many pieces there is room for depends only on the rows, so a graph can replay any such step.
 */
final class KeyPieces {
    /** Enough to fill a card with one row. */
    private static final int LEAST_SPARE = 64;

    private static final int MOST_SPARE = 256;
    private static final int LEAST_KEYS = 64;

    /** No more than this many belong to rows that have several, and those come first. */
    static final int MOST_PARTIAL = 2 * MOST_SPARE;

    /** @param split which of its row's {@code splits} pieces this is */
    record Piece(int row, int split, int splits) {}

    /** @param length of its sequence, up to and with this row */
    record Single(int row, int length) {}

    /**
     * Which keys a kernel reads: a window, and up to {@code most} of those that stand for {@code ratio} tokens each.
     *
     * @param leastKeys no row is cut unless it has more
     */
    record Reach(int window, int ratio, int most, int leastKeys) {
        static Reach of(int window, int ratio, int most) {
            return new Reach(window, ratio, most, LEAST_KEYS);
        }

        int keys(int length) {
            return Math.min(length, window) + (most == 0 ? 0 : Math.min(length / ratio, most));
        }
    }

    private KeyPieces() {}

    static int room(int singles) {
        return singles == 0 ? 0 : singles + Math.clamp(singles, LEAST_SPARE, MOST_SPARE);
    }

    static List<Piece> cut(List<Single> singles, Reach reach) {
        long total = singles.stream()
                .mapToLong(single -> reach.keys(single.length()))
                .sum();
        long most =
                Math.max(reach.leastKeys(), Math.ceilDiv(total, Math.clamp(singles.size(), LEAST_SPARE, MOST_SPARE)));
        List<Piece> partial = new ArrayList<>();
        List<Piece> whole = new ArrayList<>();
        for (Single single : singles) {
            int splits = (int) Math.max(1, Math.ceilDiv(reach.keys(single.length()), most));
            for (int split = 0; split < splits; split++) {
                (splits > 1 ? partial : whole).add(new Piece(single.row(), split, splits));
            }
        }
        partial.addAll(whole);
        return partial;
    }
}
