package dev.headgate.engine.cache;

import static java.util.Objects.requireNonNull;

import com.carrotsearch.hppc.IntArrayList;
import dev.headgate.engine.index.KeyListener;
import dev.headgate.engine.index.SlotKeys;
import dev.headgate.engine.index.SlotList;
import dev.headgate.protocol.cache.PrefixHash;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Counts references to a fixed set of slots. A published slot can be found by its key, also after its last reference
 * is gone, until it is the least recently used and a slot is needed. Every operation on one slot takes constant time.
 */
final class SlotPool {
    static final int NONE = SlotList.NONE;

    private final int[] references;
    private final int[] seals;
    private final SlotKeys keys;
    private final IntArrayList empty;
    private final SlotList evictable;
    private final KeyListener listener;

    SlotPool(int slots, KeyListener listener) {
        this.references = new int[slots];
        this.seals = new int[slots];
        this.keys = new SlotKeys(slots);
        this.empty = new IntArrayList(slots);
        this.evictable = new SlotList(slots);
        this.listener = listener;
        for (int slot = slots - 1; slot >= 0; slot--) {
            empty.add(slot);
        }
    }

    int size() {
        return references.length;
    }

    int available() {
        return empty.size() + evictable.size();
    }

    int inUse() {
        return size() - available();
    }

    boolean isInUse(int slot) {
        return references[slot] > 0;
    }

    /** The published slots that the next {@code count} allocations would take, in that order. */
    int[] victims(int count) {
        return count <= empty.size()
                ? new int[0]
                : evictable.stream().limit(count - empty.size()).toArray();
    }

    /** Every published slot, least recently used first. */
    int[] byAge() {
        return IntStream.concat(
                        evictable.stream(),
                        IntStream.range(0, size()).filter(slot -> isInUse(slot) && key(slot) != null))
                .toArray();
    }

    /** The caller has checked {@link #available()}. */
    int allocate() {
        if (empty.isEmpty()) {
            forget(evictable.first());
        }
        int slot = empty.removeLast();
        references[slot] = 1;
        return slot;
    }

    int find(PrefixHash key) {
        return keys.find(key);
    }

    @Nullable
    PrefixHash key(int slot) {
        return keys.key(slot);
    }

    int seal(int slot) {
        return seals[slot];
    }

    void retain(int slot) {
        if (references[slot]++ == 0) {
            evictable.remove(slot);
        }
    }

    void release(int slot) {
        if (references[slot] == 0) {
            throw new IllegalStateException("slot " + slot + " was released twice");
        }
        if (--references[slot] > 0) {
            return;
        }
        if (key(slot) == null) {
            empty.add(slot);
        } else {
            evictable.addLast(slot);
        }
    }

    /** Declares the slot's content final. If another slot has that content already, this one stays private. */
    boolean publish(int slot, PrefixHash key, int seal) {
        seals[slot] = seal;
        boolean first = keys.put(slot, key);
        if (first) {
            listener.changed(key, true);
        }
        return first;
    }

    /** Takes a slot out of the index. Those who hold it keep it. */
    void forget(int slot) {
        PrefixHash key = keys.remove(slot);
        if (key != null) {
            listener.changed(key, false);
            if (evictable.remove(slot)) {
                empty.add(slot);
            }
        }
    }

    void forgetAll() {
        IntStream.range(0, size()).forEach(this::forget);
    }

    /** Tells a new listener of every key. */
    void replay(KeyListener newcomer) {
        for (int slot : byAge()) {
            newcomer.changed(requireNonNull(key(slot)), true);
        }
    }
}
