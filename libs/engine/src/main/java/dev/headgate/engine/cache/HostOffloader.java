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
 * Copies blocks from the device to host memory, and has a {@link DiskOffloader} take them on to disk.
 *
 * <p>Under either write policy, a page's slot is reused only once the host has its content. Nothing ever waits for the
 * disk: while that is behind, write-through pauses, and what leaves the host meanwhile never reaches it.
 */
final class HostOffloader {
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
    private static final class DeviceSlots {
        final Block.Kind kind;
        final SlotPool slots;
        final SlotList backlog;
        final @Nullable Copy[] copies;

        /** Saved, or given up on, since its last use. */
        final boolean[] evictable;

        DeviceSlots(Block.Kind kind, SlotPool slots) {
            this.kind = kind;
            this.slots = slots;
            this.backlog = new SlotList(0);
            this.copies = new Copy[slots.size()];
            this.evictable = new boolean[slots.size()];
        }
    }

    private final CacheStorage storage;
    private final HostTier host;
    private final boolean writeBack;
    private final Executor copier;
    private final DeviceSlots pages;
    private final DeviceSlots states;

    private final DiskOffloader diskOffloader;
    private int copyingCells;
    private @Nullable ShutdownOffloader shutdownOffloader;

    HostOffloader(CacheStorage storage, boolean writeBack) {
        this.storage = storage;
        this.host = storage.host();
        this.writeBack = writeBack;
        this.copier = storage.background().thread("cache-save");
        this.diskOffloader = new DiskOffloader(storage, this::advance);
        this.pages = new DeviceSlots(Block.Kind.PAGE, storage.pages());
        this.states = new DeviceSlots(Block.Kind.TAIL, storage.states());
    }

    /**
     * A slot's content became final. A recurrent state is always saved at once, since whoever needs its slot cannot
     * wait.
     */
    void published(Block.Kind kind, int slot) {
        if (host.exists() && (!writeBack || kind == Block.Kind.TAIL)) {
            device(kind).backlog.addLast(slot);
            advance();
        }
    }

    /** A cached slot is in use again, and may outlive its copy. */
    void reused(Block.Kind kind, int slot) {
        DeviceSlots device = device(kind);
        device.evictable[slot] = false;
        Copy copy = device.copies[slot];
        if (copy != null) {
            copy.leaving = false;
        }
    }

    /** A slot is about to be overwritten. */
    void taken(Block.Kind kind, int slot) {
        DeviceSlots device = device(kind);
        device.evictable[slot] = false;
        device.backlog.remove(slot);
        Copy copy = device.copies[slot];
        if (copy != null) {
            copy.spoiled = !copy.done;
            device.copies[slot] = null;
        }
    }

    /** Whether {@code count} slots can be taken with nothing lost. If not, copies are under way that wake the engine. */
    boolean prepareToEvict(Block.Kind kind, int count) {
        if (!host.exists()) {
            return true;
        }
        DeviceSlots device = device(kind);
        int ahead = Math.min(MOST_AHEAD, device.slots.size() / AHEAD_DIVISOR);
        int needed = device.slots.victims(count).length;
        int[] victims = device.slots.victims(count + ahead);
        boolean clear = true;
        for (int i = 0; i < victims.length; i++) {
            if (!device.evictable[victims[i]]) {
                prepareEviction(device, victims[i]);
            }
            clear &= i >= needed || device.evictable[victims[i]];
        }
        return clear;
    }

    private void prepareEviction(DeviceSlots device, int slot) {
        if (device.copies[slot] == null && !save(device, slot) && copyingCells > 0) {
            return;
        }
        Copy copy = device.copies[slot];
        if (copy != null) {
            copy.leaving = true;
            return;
        }
        device.evictable[slot] = true;
        if (!host.contains(device.kind, requireNonNull(device.slots.key(slot)))) {
            storage.meter(Tier.HOST).droppedBlocks.incrementAndGet();
        }
    }

    /** A sequence has ended. The disk keeps what is in use, however long that has been served from memory. */
    void finished(TokenChain chain, int fullPages) {
        DiskTier disk = storage.disk();
        if (disk == null) {
            return;
        }
        List<PrefixHash> keys = new ArrayList<>();
        // Last page first, so that a prefix is evicted from its end.
        for (int page = fullPages - 1; page >= 0; page--) {
            if (storage.layout().tail() != null) {
                keys.add(chain.key(Block.Kind.TAIL, page));
            }
            keys.add(chain.key(Block.Kind.PAGE, page));
        }
        disk.touch(keys);
    }

    /** Completes the disk, and then runs {@code done} on the disk's thread. */
    void persist(Runnable done) {
        shutdownOffloader = new ShutdownOffloader(storage, this, diskOffloader, done);
        shutdownOffloader.start();
    }

    /** Host cells that are being filled, or whose content has yet to reach the disk. */
    int busyCells() {
        return copyingCells + diskOffloader.pendingCells();
    }

    /** False if a block on the device is not saved or being saved, and the host has no share for it just now. */
    boolean trySave(BlockId block) {
        int slot = storage.device(block.kind()).find(block.key());
        return slot == SlotPool.NONE || trySave(device(block.kind()), slot);
    }

    private boolean trySave(DeviceSlots device, int slot) {
        boolean wanted = device.slots.key(slot) != null && device.copies[slot] == null;
        return !wanted || (host.hasShareFor(device.kind, busyCells()) && save(device, slot));
    }

    private void advance() {
        if (drain(states)) {
            drain(pages);
        }
        if (shutdownOffloader != null) {
            shutdownOffloader.advance();
        }
    }

    /** True if the backlog is empty afterwards. Otherwise something is under way whose end resumes it. */
    private boolean drain(DeviceSlots device) {
        while (device.backlog.size() > 0) {
            int slot = device.backlog.first();
            if (!trySave(device, slot) && busyCells() > 0) {
                return false;
            }
            device.backlog.remove(slot);
        }
        return true;
    }

    /** Refreshes the host's copy, or starts to make one. False if the host has no free capacity just now. */
    private boolean save(DeviceSlots device, int slot) {
        PrefixHash key = requireNonNull(device.slots.key(slot));
        Optional<HostTier.Entry> saved = host.pin(device.kind, key);
        if (saved.isPresent()) {
            passOn(saved.get());
            return true;
        }
        Optional<HostTier.Entry> allocated = host.allocate(device.kind, key);
        allocated.ifPresent(entry -> copy(device, slot, entry));
        return allocated.isPresent();
    }

    private void copy(DeviceSlots device, int slot, HostTier.Entry entry) {
        var copy = new Copy();
        int seal = device.slots.seal(slot);
        int era = host.era();
        List<MemorySegment> pieces = host.pieces(entry);
        device.copies[slot] = copy;
        copyingCells += entry.cells().length;
        Runnable finish = () -> {
            copyingCells -= entry.cells().length;
            if (device.copies[slot] == copy) {
                device.copies[slot] = null;
                device.evictable[slot] = copy.leaving;
            }
            if (copy.done && !copy.spoiled && era == host.era()) {
                host.publish(entry, seal);
                diskOffloader.offer(entry);
            } else {
                storage.meter(Tier.HOST).droppedBlocks.incrementAndGet();
                host.release(entry);
            }
            advance();
        };
        copier.execute(() -> {
            try {
                storage.pool().save(device.kind, slot, pieces);
                copy.done = true;
            } finally {
                storage.engine().execute(finish);
            }
        });
    }

    private void passOn(HostTier.Entry entry) {
        if (storage.onDisk(entry.key())) {
            host.release(entry);
        } else {
            diskOffloader.offer(entry);
        }
    }

    private DeviceSlots device(Block.Kind kind) {
        return kind == Block.Kind.PAGE ? pages : states;
    }
}
