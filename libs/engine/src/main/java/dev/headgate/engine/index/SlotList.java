package dev.headgate.engine.index;

import java.util.Arrays;
import java.util.stream.IntStream;

/** Slots in the order in which they were added. Every operation takes constant time. */
public final class SlotList {
    public static final int NONE = -1;

    private int[] before;
    private int[] after;
    private int first = NONE;
    private int last = NONE;
    private int size;

    /** It grows past {@code expectedSlots} if it must. */
    public SlotList(int expectedSlots) {
        this.before = new int[expectedSlots];
        this.after = new int[expectedSlots];
        Arrays.fill(before, NONE);
    }

    public int size() {
        return size;
    }

    public int first() {
        return first;
    }

    public int after(int slot) {
        return after[slot];
    }

    public boolean contains(int slot) {
        return slot < before.length && (slot == first || before[slot] != NONE);
    }

    /** The list must not change while the stream is read. */
    public IntStream stream() {
        return IntStream.iterate(first, slot -> slot != NONE, this::after);
    }

    /** Moves the slot there if it is in the list already. */
    public void addLast(int slot) {
        remove(slot);
        if (slot >= before.length) {
            before = Arrays.copyOf(before, slot + slot / 2 + 1);
            Arrays.fill(before, after.length, before.length, NONE);
            after = Arrays.copyOf(after, before.length);
        }
        before[slot] = last;
        after[slot] = NONE;
        if (last == NONE) {
            first = slot;
        } else {
            after[last] = slot;
        }
        last = slot;
        size++;
    }

    public boolean remove(int slot) {
        if (!contains(slot)) {
            return false;
        }
        if (slot == first) {
            first = after[slot];
        } else {
            after[before[slot]] = after[slot];
        }
        if (slot == last) {
            last = before[slot];
        } else {
            before[after[slot]] = before[slot];
        }
        before[slot] = NONE;
        size--;
        return true;
    }
}
