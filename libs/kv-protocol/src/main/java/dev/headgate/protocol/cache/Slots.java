package dev.headgate.protocol.cache;

/**
 * Where one sequence's cache lies in a pool.
 *
 * @param pages the slot of each page, in sequence order
 * @param tail the slot of its recurrent state, or {@link #NO_TAIL}
 */
public record Slots(int[] pages, int tail) {
    public static final int NO_TAIL = -1;

    public int of(Block.Kind kind, int index) {
        return kind == Block.Kind.PAGE ? pages[index] : tail;
    }
}
