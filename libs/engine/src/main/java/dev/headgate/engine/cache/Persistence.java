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
final class Persistence {
    private final Stores stores;
    private final Saver saver;
    private final Spiller spiller;
    private final DiskTier disk;
    private final List<PrefixHash> oldestFirst;
    private final Deque<Named> left;
    private final Runnable done;
    private boolean ready;

    /** @param done runs once, on the disk's thread */
    Persistence(Stores stores, Saver saver, Spiller spiller, Runnable done) {
        this.stores = stores;
        this.saver = saver;
        this.spiller = spiller;
        this.disk = requireNonNull(stores.disk());
        this.done = done;
        this.left = newestThatFit();
        this.oldestFirst = left.reversed().stream().map(Named::key).toList();
    }

    /** Those that are there already are touched first, so that the rest cannot evict them. */
    void start() {
        disk.touchThen(
                oldestFirst,
                () -> stores.engine().execute(() -> {
                    ready = true;
                    advance();
                }));
    }

    /** Call whenever a copy or a write has ended. */
    void advance() {
        while (ready && !left.isEmpty() && begin(left.getFirst())) {
            left.removeFirst();
        }
        if (ready && left.isEmpty() && saver.busyCells() == 0) {
            ready = false;
            disk.touchThen(oldestFirst, done);
        }
    }

    /** False if it must wait for what is under way. */
    private boolean begin(Named block) {
        if (stores.onDisk(block.key())) {
            return true;
        }
        if (!stores.host().contains(block.kind(), block.key())) {
            return saver.saveIfRoom(block) || saver.busyCells() == 0;
        }
        if (!spiller.hasRoomFor(block.kind())) {
            return false;
        }
        // One that is not in line has had its turn, and was evicted by newer ones, which may be another worker's.
        boolean inLine = stores.host().unmark(block.key());
        spiller.write(stores.host().pin(block.kind(), block.key()).orElseThrow(), inLine || inDevice(block));
        return true;
    }

    private boolean inDevice(Named block) {
        return stores.device(block.kind()).find(block.key()) != SlotPool.NONE;
    }

    /** A tail is of use only with its pages, and is as new as they are. It may be another worker's, and on disk alone. */
    private Deque<Named> newestThatFit() {
        SlotPool device = stores.pages();
        List<PrefixHash> pages = Stream.concat(
                        stores.host().pagesByAge().filter(key -> device.find(key) == SlotPool.NONE),
                        IntStream.of(device.byAge()).mapToObj(slot -> requireNonNull(device.key(slot))))
                .toList();
        Deque<Named> chosen = new ArrayDeque<>();
        long room = disk.store.capacityBytes() - DiskStore.leastCapacity();
        for (Iterator<Named> blocks =
                        pages.reversed().stream().flatMap(this::withTail).iterator();
                blocks.hasNext(); ) {
            Named block = blocks.next();
            room -= DiskStore.charge(stores.pool().blockBytes(block.kind()));
            if (room < 0) {
                break;
            }
            chosen.addLast(block);
        }
        return chosen;
    }

    private Stream<Named> withTail(PrefixHash key) {
        var page = new Named(Block.Kind.PAGE, key);
        boolean tailed = stores.layout().tail() != null && stores.find(Block.Kind.TAIL, key.tail()) != null;
        return tailed ? Stream.of(page, new Named(Block.Kind.TAIL, key.tail())) : Stream.of(page);
    }
}
