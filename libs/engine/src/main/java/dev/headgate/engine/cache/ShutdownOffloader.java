package dev.headgate.engine.cache;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.disk.DiskStore;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.PrefixHash;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Completes the disk at a clean stop. Memory may hold more than the disk can, so it takes the most recently used blocks
 * that fit, and writes the newest first: a stop that is cut short then loses the least.
 */
final class ShutdownOffloader {
    private final CacheStorage storage;
    private final HostOffloader hostOffloader;
    private final DiskOffloader diskOffloader;
    private final DiskTier disk;
    private final List<PrefixHash> oldestFirst;
    private final Deque<BlockId> left;
    private final Runnable done;
    private boolean ready;

    /** @param done runs once, on the disk's thread */
    ShutdownOffloader(CacheStorage storage, HostOffloader hostOffloader, DiskOffloader diskOffloader, Runnable done) {
        this.storage = storage;
        this.hostOffloader = hostOffloader;
        this.diskOffloader = diskOffloader;
        this.disk = requireNonNull(storage.disk());
        this.done = done;
        this.left = newestThatFit();
        this.oldestFirst = left.reversed().stream().map(BlockId::key).toList();
    }

    /** Those that are there already are touched first, so that the rest cannot evict them. */
    void start() {
        disk.touchThen(
                oldestFirst,
                () -> storage.engine().execute(() -> {
                    ready = true;
                    advance();
                }));
    }

    /** Call whenever a copy or a write has ended. */
    void advance() {
        while (ready && !left.isEmpty() && begin(left.getFirst())) {
            left.removeFirst();
        }
        if (ready && left.isEmpty() && hostOffloader.busyCells() == 0) {
            ready = false;
            disk.touchThen(oldestFirst, done);
        }
    }

    /** False if it must wait for what is under way. */
    private boolean begin(BlockId block) {
        if (storage.onDisk(block.key())) {
            return true;
        }
        if (!storage.host().contains(block.kind(), block.key())) {
            return hostOffloader.trySave(block) || hostOffloader.busyCells() == 0;
        }
        if (!diskOffloader.hasCapacityFor(block.kind())) {
            return false;
        }
        // One that is not in line has had its turn, and was evicted by newer ones, which may be another worker's.
        boolean inLine = storage.host().unmark(block.key());
        diskOffloader.write(storage.host().pin(block.kind(), block.key()).orElseThrow(), inLine || inDevice(block));
        return true;
    }

    private boolean inDevice(BlockId block) {
        return storage.device(block.kind()).find(block.key()) != SlotPool.NONE;
    }

    /**
     * A recurrent state is of use only with its pages, and is as new as they are. It may be another worker's, and on
     * disk alone.
     */
    private Deque<BlockId> newestThatFit() {
        SlotPool device = storage.pages();
        List<PrefixHash> pages = Stream.concat(
                        storage.host().pagesByAge().filter(key -> device.find(key) == SlotPool.NONE),
                        IntStream.of(device.byAge()).mapToObj(slot -> requireNonNull(device.key(slot))))
                .toList();
        Deque<BlockId> chosen = new ArrayDeque<>();
        long freeBytes = disk.store.capacityBytes() - DiskStore.leastCapacity();
        for (Iterator<BlockId> blocks =
                        pages.reversed().stream().flatMap(this::withState).iterator();
                blocks.hasNext(); ) {
            BlockId block = blocks.next();
            freeBytes -= DiskStore.charge(storage.pool().blockBytes(block.kind()));
            if (freeBytes < 0) {
                break;
            }
            chosen.addLast(block);
        }
        return chosen;
    }

    private Stream<BlockId> withState(PrefixHash key) {
        var page = new BlockId(Block.Kind.PAGE, key);
        boolean stateful = storage.layout().tail() != null && storage.find(Block.Kind.TAIL, key.tail()) != null;
        return stateful ? Stream.of(page, new BlockId(Block.Kind.TAIL, key.tail())) : Stream.of(page);
    }
}
