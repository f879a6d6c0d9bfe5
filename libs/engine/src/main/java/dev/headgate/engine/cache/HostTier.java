package dev.headgate.engine.cache;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.index.KeyListener;
import dev.headgate.engine.index.SlotList;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PrefixHash;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Copies of blocks in host memory, evicted by least recent use. The memory is cut into cells of one page, and a
 * recurrent state takes as many as it needs, so that pages and recurrent states share it in whatever proportion the
 * traffic has.
 */
final class HostTier {
    /** A block whose cells are pinned until it is released. */
    record Entry(Block.Kind kind, PrefixHash key, int[] cells) {}

    private static final byte PAGE = 0;
    private static final byte STATE = 1;
    private static final byte REST_OF_STATE = 2;

    private final MemorySegment memory;
    private final long cellBytes;
    private final long stateBytes;
    private final int cellsPerState;
    private final SlotPool cells;
    private final byte[] contents;
    private final SlotList unwritten = new SlotList(0);
    private final AtomicLong lostUnwritten;
    private int unwrittenCells;

    /** Counts the times that it was cleared. A copy that began before the last is not to be published. */
    private int era;

    HostTier(MemorySegment memory, CacheLayout layout, KeyListener listener, AtomicLong lostUnwritten) {
        this.lostUnwritten = lostUnwritten;
        this.memory = memory;
        this.cellBytes = layout.blockBytes(Block.Kind.PAGE);
        this.stateBytes = layout.blockBytes(Block.Kind.TAIL);
        this.cellsPerState = cellsPerState(layout);
        this.cells = new SlotPool(Math.toIntExact(memory.byteSize() / cellBytes), listener);
        this.contents = new byte[cells.size()];
    }

    static int cellsPerState(CacheLayout layout) {
        return Math.toIntExact(Math.ceilDiv(layout.blockBytes(Block.Kind.TAIL), layout.blockBytes(Block.Kind.PAGE)));
    }

    boolean exists() {
        return cells.size() > 0;
    }

    long capacityBytes() {
        return cells.size() * cellBytes;
    }

    int era() {
        return era;
    }

    int cellsFor(Block.Kind kind) {
        return kind == Block.Kind.PAGE ? 1 : cellsPerState;
    }

    /** Work that nobody waits for may pin half of the tier, and always one block. */
    boolean hasShareFor(Block.Kind kind, int pinnedCells) {
        return pinnedCells == 0 || pinnedCells + cellsFor(kind) <= cells.size() / 2;
    }

    boolean contains(Block.Kind kind, PrefixHash key) {
        for (int piece = 0; piece < cellsFor(kind); piece++) {
            if (cells.find(pieceKey(key, piece)) == SlotPool.NONE) {
                return false;
            }
        }
        return true;
    }

    Optional<Entry> pin(Block.Kind kind, PrefixHash key) {
        if (!contains(kind, key)) {
            return Optional.empty();
        }
        int[] found = IntStream.range(0, cellsFor(kind))
                .map(piece -> cells.find(pieceKey(key, piece)))
                .toArray();
        IntStream.of(found).forEach(cells::retain);
        return Optional.of(new Entry(kind, key, found));
    }

    /** Least recently used first. */
    Stream<PrefixHash> pagesByAge() {
        return IntStream.of(cells.byAge())
                .filter(cell -> contents[cell] == PAGE)
                .mapToObj(cell -> named(cell).key());
    }

    private BlockId named(int cell) {
        return new BlockId(kindAt(cell), requireNonNull(cells.key(cell)));
    }

    private Block.Kind kindAt(int cell) {
        return contents[cell] == PAGE ? Block.Kind.PAGE : Block.Kind.TAIL;
    }

    /** Lines a block up for the disk. It is not pinned meanwhile, and loses its turn if it is evicted. */
    void markUnwritten(Entry entry) {
        if (!unwritten.contains(entry.cells()[0])) {
            unwritten.addLast(entry.cells()[0]);
            unwrittenCells += entry.cells().length;
        }
    }

    int unwrittenCells() {
        return unwrittenCells;
    }

    /** The block that has waited longest for the disk. */
    Optional<BlockId> firstUnwritten() {
        return unwritten.size() == 0 ? Optional.empty() : Optional.of(named(unwritten.first()));
    }

    /** Takes a block out of that line, and says whether it was in it. */
    boolean unmark(PrefixHash key) {
        return unmark(cells.find(key));
    }

    private boolean unmark(int cell) {
        boolean marked = cell != SlotPool.NONE && unwritten.remove(cell);
        unwrittenCells -= marked ? cellsFor(kindAt(cell)) : 0;
        return marked;
    }

    private int takeCell() {
        for (int victim : cells.victims(1)) {
            lostUnwritten.addAndGet(unmark(victim) ? 1 : 0);
        }
        return cells.allocate();
    }

    /** Allocates a block, which nobody can find until it is published. Empty if too many cells are pinned. */
    Optional<Entry> allocate(Block.Kind kind, PrefixHash key) {
        return cells.available() < cellsFor(kind)
                ? Optional.empty()
                : Optional.of(new Entry(
                        kind,
                        key,
                        IntStream.generate(this::takeCell).limit(cellsFor(kind)).toArray()));
    }

    void publish(Entry entry, int seal) {
        // On a GPU two computations of a recurrent state can differ, so the pieces of one must not complete the other.
        forget(entry.kind(), entry.key());
        for (int piece = 0; piece < entry.cells().length; piece++) {
            int cell = entry.cells()[piece];
            contents[cell] = entry.kind() == Block.Kind.PAGE ? PAGE : piece == 0 ? STATE : REST_OF_STATE;
            cells.publish(cell, pieceKey(entry.key(), piece), seal);
        }
    }

    /** Also makes it the most recently used. */
    void release(Entry entry) {
        IntStream.of(entry.cells()).forEach(cells::release);
    }

    void forget(Block.Kind kind, PrefixHash key) {
        unmark(key);
        for (int piece = 0; piece < cellsFor(kind); piece++) {
            int cell = cells.find(pieceKey(key, piece));
            if (cell != SlotPool.NONE) {
                cells.forget(cell);
            }
        }
    }

    void clear() {
        era++;
        while (unwritten.size() > 0) {
            unmark(unwritten.first());
        }
        cells.forgetAll();
    }

    void replay(KeyListener newcomer) {
        cells.replay(newcomer);
    }

    int seal(Entry entry) {
        return cells.seal(entry.cells()[0]);
    }

    /** The block's bytes, which any thread may use while it is pinned. */
    List<MemorySegment> pieces(Entry entry) {
        long bytes = entry.kind() == Block.Kind.PAGE ? cellBytes : stateBytes;
        return IntStream.range(0, entry.cells().length)
                .mapToObj(piece -> memory.asSlice(
                        entry.cells()[piece] * cellBytes, Math.min(cellBytes, bytes - piece * cellBytes)))
                .toList();
    }

    private static PrefixHash pieceKey(PrefixHash key, int piece) {
        return new PrefixHash(key.high() + 2L * piece, key.low());
    }
}
