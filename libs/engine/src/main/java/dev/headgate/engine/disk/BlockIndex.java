package dev.headgate.engine.disk;

import static java.util.Objects.requireNonNull;

import com.carrotsearch.hppc.IntArrayList;
import com.carrotsearch.hppc.LongArrayList;
import dev.headgate.engine.index.KeyListener;
import dev.headgate.engine.index.SlotKeys;
import dev.headgate.engine.index.SlotList;
import dev.headgate.protocol.cache.PrefixHash;
import java.util.BitSet;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Every block in the folder, of whatever model, from the least recently used on. One thread changes it, and may read it
 * freely; others may call the synchronized methods.
 */
final class BlockIndex {
    /** @param bytes the file's size, or 0 once it is gone */
    record Entry(BlockName name, int bytes) {}

    private static final int FILE_SYSTEM_BLOCK = 4096;

    /** A block's directory entry, and its records in the journal and in the journal's next draft. */
    private static final int BOOKKEEPING_BYTES = 512;

    private final long ownSpace;
    private final KeyListener ownKeys;
    private final SlotKeys keys = new SlotKeys(0);
    private final SlotList byAge = new SlotList(0);
    private final IntArrayList empty = new IntArrayList();
    private final LongArrayList spaces = new LongArrayList();
    private final IntArrayList sizes = new IntArrayList();
    private final BitSet doubted = new BitSet();
    private long usedBytes;

    BlockIndex(long ownSpace, KeyListener ownKeys) {
        this.ownSpace = ownSpace;
        this.ownKeys = ownKeys;
    }

    /** What a file of this size counts against the cap. */
    static long charge(long bytes) {
        return Math.ceilDiv(bytes, FILE_SYSTEM_BLOCK) * FILE_SYSTEM_BLOCK + BOOKKEEPING_BYTES;
    }

    synchronized long usedBytes() {
        return usedBytes;
    }

    synchronized boolean contains(BlockName name) {
        return slot(name) != SlotList.NONE;
    }

    int size() {
        return byAge.size();
    }

    Optional<Entry> find(BlockName name) {
        int slot = slot(name);
        return slot == SlotList.NONE ? Optional.empty() : Optional.of(entry(slot));
    }

    /** Oldest first. The index must not change while the stream is read. */
    Stream<Entry> entries() {
        return byAge.stream().mapToObj(this::entry);
    }

    Entry oldest() {
        return entry(byAge.first());
    }

    /** Makes a block the most recently used, or removes it. */
    synchronized void apply(Entry entry) {
        BlockName name = entry.name();
        int slot = slot(name);
        if (entry.bytes() == 0) {
            if (slot != SlotList.NONE) {
                remove(slot);
            }
            return;
        }
        if (slot == SlotList.NONE) {
            slot = emptySlot();
            if (!keys.put(slot, mixed(name.space(), name.key()))) {
                empty.add(slot);
                return;
            }
            spaces.set(slot, name.space());
            tell(name, true);
        } else {
            usedBytes -= charge(sizes.get(slot));
        }
        sizes.set(slot, entry.bytes());
        usedBytes += charge(entry.bytes());
        byAge.addLast(slot);
        doubted.clear(slot);
    }

    /** Begins a review, which {@link #apply} and {@link #confirm} answer and {@link #removeDoubted} ends. */
    void doubtAll() {
        byAge.stream().forEach(doubted::set);
    }

    /** False if the block is unknown. */
    boolean confirm(BlockName name) {
        int slot = slot(name);
        if (slot != SlotList.NONE) {
            doubted.clear(slot);
        }
        return slot != SlotList.NONE;
    }

    void removeDoubted() {
        for (int slot : doubted.stream().toArray()) {
            remove(slot);
        }
    }

    private synchronized void remove(int slot) {
        tell(entry(slot).name(), false);
        usedBytes -= charge(sizes.get(slot));
        keys.remove(slot);
        byAge.remove(slot);
        doubted.clear(slot);
        empty.add(slot);
    }

    private int emptySlot() {
        if (!empty.isEmpty()) {
            return empty.removeLast();
        }
        spaces.add(0);
        sizes.add(0);
        return sizes.size() - 1;
    }

    private void tell(BlockName name, boolean entered) {
        if (name.space() == ownSpace) {
            ownKeys.changed(name.key(), entered);
        }
    }

    private int slot(BlockName name) {
        return keys.find(mixed(name.space(), name.key()));
    }

    private Entry entry(int slot) {
        long space = spaces.get(slot);
        return new Entry(new BlockName(space, mixed(space, requireNonNull(keys.key(slot)))), sizes.get(slot));
    }

    /** Its own inverse. */
    private static PrefixHash mixed(long space, PrefixHash key) {
        return new PrefixHash(key.high() ^ space, key.low());
    }
}
