package dev.headgate.engine.cache;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.index.SlotList;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.cache.TokenChain;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * Copies blocks from the device to host memory, and has a {@link Spiller} take them on to disk.
 *
 * <p>Under either write policy, a page's slot is reused only once the host has its content. Nothing ever waits for the
 * disk: while that is behind, write-through pauses, and what leaves the host meanwhile never reaches it.
 */
final class Saver {
    /** This many of the slots next in line for eviction are saved early, so that a growing sequence rarely waits. */
    private static final int MOST_AHEAD = 32;

    private static final int AHEAD_DIVISOR = 8;

    private static final class Copy {
        /** Set by the copying thread after its last read. */
        volatile boolean done;

        /** Whether the slot was given to another before that. */
        boolean spoiled;

        /** Whether the slot is waiting to be evicted. */
        boolean leaving;
    }

    /** The device's slots of one kind. */
    private static final class Shelf {
        final Block.Kind kind;
        final SlotPool slots;
        final SlotList backlog;
        final @Nullable Copy[] copies;

        /** Saved, or given up on, since its last use. */
        final boolean[] evictable;

        Shelf(Block.Kind kind, SlotPool slots) {
            this.kind = kind;
            this.slots = slots;
            this.backlog = new SlotList(0);
            this.copies = new Copy[slots.size()];
            this.evictable = new boolean[slots.size()];
        }
    }

    private final Stores stores;
    private final HostTier host;
    private final boolean writeBack;
    private final Executor copier;
    private final Shelf pages;
    private final Shelf tails;

    private final Spiller spiller;
    private int copyingCells;
    private @Nullable Persistence persistence;

    Saver(Stores stores, boolean writeBack) {
        this.stores = stores;
        this.host = stores.host();
        this.writeBack = writeBack;
        this.copier = stores.background().thread("cache-save");
        this.spiller = new Spiller(stores, this::advance);
        this.pages = new Shelf(Block.Kind.PAGE, stores.pages());
        this.tails = new Shelf(Block.Kind.TAIL, stores.tails());
    }

    /** A slot's content became final. A tail is always saved at once, since whoever needs its slot cannot wait. */
    void published(Block.Kind kind, int slot) {
        if (host.exists() && (!writeBack || kind == Block.Kind.TAIL)) {
            shelf(kind).backlog.addLast(slot);
            advance();
        }
    }

    /** A cached slot is in use again, and may outlive its copy. */
    void reused(Block.Kind kind, int slot) {
        Shelf shelf = shelf(kind);
        shelf.evictable[slot] = false;
        Copy copy = shelf.copies[slot];
        if (copy != null) {
            copy.leaving = false;
        }
    }

    /** A slot is about to be overwritten. */
    void taken(Block.Kind kind, int slot) {
        Shelf shelf = shelf(kind);
        shelf.evictable[slot] = false;
        shelf.backlog.remove(slot);
        Copy copy = shelf.copies[slot];
        if (copy != null) {
            copy.spoiled = !copy.done;
            shelf.copies[slot] = null;
        }
    }

    /** Whether {@code count} slots can be taken with nothing lost. If not, copies are under way that wake the engine. */
    boolean makeWay(Block.Kind kind, int count) {
        if (!host.exists()) {
            return true;
        }
        Shelf shelf = shelf(kind);
        int ahead = Math.min(MOST_AHEAD, shelf.slots.size() / AHEAD_DIVISOR);
        int needed = shelf.slots.victims(count).length;
        int[] victims = shelf.slots.victims(count + ahead);
        boolean clear = true;
        for (int i = 0; i < victims.length; i++) {
            if (!shelf.evictable[victims[i]]) {
                seeOff(shelf, victims[i]);
            }
            clear &= i >= needed || shelf.evictable[victims[i]];
        }
        return clear;
    }

    private void seeOff(Shelf shelf, int slot) {
        if (shelf.copies[slot] == null && !save(shelf, slot) && copyingCells > 0) {
            return;
        }
        Copy copy = shelf.copies[slot];
        if (copy != null) {
            copy.leaving = true;
            return;
        }
        shelf.evictable[slot] = true;
        if (!host.contains(shelf.kind, requireNonNull(shelf.slots.key(slot)))) {
            stores.meter(Tier.HOST).droppedBlocks.incrementAndGet();
        }
    }

    /** A sequence has ended. The disk keeps what is in use, however long that has been served from memory. */
    void finished(TokenChain chain, int fullPages) {
        DiskTier disk = stores.disk();
        if (disk == null) {
            return;
        }
        List<PrefixHash> keys = new ArrayList<>();
        // Last page first, so that a prefix is evicted from its end.
        for (int page = fullPages - 1; page >= 0; page--) {
            if (stores.layout().tail() != null) {
                keys.add(chain.key(Block.Kind.TAIL, page));
            }
            keys.add(chain.key(Block.Kind.PAGE, page));
        }
        disk.touch(keys);
    }

    /** Completes the disk, and then runs {@code done} on the disk's thread. */
    void persist(Runnable done) {
        persistence = new Persistence(stores, this, spiller, done);
        persistence.start();
    }

    /** Host cells that are being filled, or whose content has yet to reach the disk. */
    int busyCells() {
        return copyingCells + spiller.pendingCells();
    }

    /** False if a block on the device is not saved or being saved, and the host has no share for it just now. */
    boolean saveIfRoom(Named block) {
        int slot = stores.device(block.kind()).find(block.key());
        return slot == SlotPool.NONE || saveIfRoom(shelf(block.kind()), slot);
    }

    private boolean saveIfRoom(Shelf shelf, int slot) {
        boolean wanted = shelf.slots.key(slot) != null && shelf.copies[slot] == null;
        return !wanted || (host.hasShareFor(shelf.kind, busyCells()) && save(shelf, slot));
    }

    private void advance() {
        if (drain(tails)) {
            drain(pages);
        }
        if (persistence != null) {
            persistence.advance();
        }
    }

    /** True if the backlog is empty afterwards. Otherwise something is under way whose end resumes it. */
    private boolean drain(Shelf shelf) {
        while (shelf.backlog.size() > 0) {
            int slot = shelf.backlog.first();
            if (!saveIfRoom(shelf, slot) && busyCells() > 0) {
                return false;
            }
            shelf.backlog.remove(slot);
        }
        return true;
    }

    /** Refreshes the host's copy, or starts to make one. False if the host has no room just now. */
    private boolean save(Shelf shelf, int slot) {
        PrefixHash key = requireNonNull(shelf.slots.key(slot));
        Optional<HostTier.Entry> saved = host.pin(shelf.kind, key);
        if (saved.isPresent()) {
            passOn(saved.get());
            return true;
        }
        Optional<HostTier.Entry> room = host.allocate(shelf.kind, key);
        room.ifPresent(entry -> copy(shelf, slot, entry));
        return room.isPresent();
    }

    private void copy(Shelf shelf, int slot, HostTier.Entry entry) {
        var copy = new Copy();
        int seal = shelf.slots.seal(slot);
        int era = host.era();
        List<MemorySegment> pieces = host.pieces(entry);
        shelf.copies[slot] = copy;
        copyingCells += entry.cells().length;
        Runnable finish = () -> {
            copyingCells -= entry.cells().length;
            if (shelf.copies[slot] == copy) {
                shelf.copies[slot] = null;
                shelf.evictable[slot] = copy.leaving;
            }
            if (copy.done && !copy.spoiled && era == host.era()) {
                host.publish(entry, seal);
                spiller.offer(entry);
            } else {
                stores.meter(Tier.HOST).droppedBlocks.incrementAndGet();
                host.release(entry);
            }
            advance();
        };
        copier.execute(() -> {
            try {
                stores.pool().save(shelf.kind, slot, pieces);
                copy.done = true;
            } finally {
                stores.engine().execute(finish);
            }
        });
    }

    private void passOn(HostTier.Entry entry) {
        if (stores.onDisk(entry.key())) {
            host.release(entry);
        } else {
            spiller.offer(entry);
        }
    }

    private Shelf shelf(Block.Kind kind) {
        return kind == Block.Kind.PAGE ? pages : tails;
    }
}
