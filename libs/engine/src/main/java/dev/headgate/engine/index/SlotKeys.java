package dev.headgate.engine.index;

import com.carrotsearch.hppc.LongIntHashMap;
import dev.headgate.protocol.cache.PrefixHash;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Finds a slot by its key, and a key by its slot. Every operation takes constant time. */
public final class SlotKeys {
    private final LongIntHashMap slots;
    private long[] highs;
    private long[] lows;

    /** It grows past {@code expectedSlots} if it must. */
    public SlotKeys(int expectedSlots) {
        this.slots = new LongIntHashMap(expectedSlots);
        this.highs = new long[expectedSlots];
        this.lows = new long[expectedSlots];
    }

    /** @return {@link SlotList#NONE} if no slot has it */
    public int find(PrefixHash key) {
        int slot = slots.getOrDefault(key.high(), SlotList.NONE);
        return slot != SlotList.NONE && lows[slot] == key.low() ? slot : SlotList.NONE;
    }

    public @Nullable PrefixHash key(int slot) {
        return slot < highs.length && slots.getOrDefault(highs[slot], SlotList.NONE) == slot
                ? new PrefixHash(highs[slot], lows[slot])
                : null;
    }

    /** False if the key is taken, as is one that shares its upper half with another's. */
    public boolean put(int slot, PrefixHash key) {
        if (!slots.putIfAbsent(key.high(), slot)) {
            return false;
        }
        if (slot >= highs.length) {
            highs = Arrays.copyOf(highs, slot + slot / 2 + 1);
            lows = Arrays.copyOf(lows, highs.length);
        }
        highs[slot] = key.high();
        lows[slot] = key.low();
        return true;
    }

    /** Returns the key that the slot had. */
    public @Nullable PrefixHash remove(int slot) {
        PrefixHash key = key(slot);
        if (key != null) {
            slots.remove(key.high());
        }
        return key;
    }
}
