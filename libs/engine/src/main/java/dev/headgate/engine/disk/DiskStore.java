package dev.headgate.engine.disk;

import dev.headgate.engine.index.KeyListener;
import dev.headgate.protocol.cache.PrefixHash;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileStore;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalInt;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * One worker's use of a folder of blocks. Any thread may look up and read; one thread makes all the changes.
 *
 * <p>The cap holds at every moment, whoever is killed: space is freed before a file is written, a file is recorded
 * before it gets its name, and deleted before its removal is recorded.
 */
public final class DiskStore {
    /** The folder itself, the lock and a short journal. */
    private static final long FIXED_BYTES = 64 << 10;

    /** Bounds the index, at about 80 bytes of heap each. */
    private static final int MOST_BLOCKS = 3_000_000;

    /** Left free for others, on a file system that fills up before the cap is reached. */
    private static final long MOST_SPARED_BYTES = 256 << 20;

    private static final double MOST_SPARED_SHARE = 0.02;
    private static final int NAMES_PER_LOCK = 4096;

    private interface Change {
        void make() throws IOException;
    }

    private final CacheFolder folder;
    private final FileStore fileSystem;
    private final long capacityBytes;
    private final long space;
    private final BlockIndex index;
    private final Journal journal;
    private boolean surveyed;

    /**
     * Touches no block yet: {@link #open} does.
     *
     * @param space blocks of other spaces count against the cap and are evicted in their turn, but are never read
     * @param listener hears of this space's blocks, whichever worker adds or removes them
     */
    public DiskStore(Path path, long capacityBytes, long space, KeyListener listener) throws IOException {
        this.folder = new CacheFolder(path);
        folder.create();
        this.fileSystem = Files.getFileStore(folder.path());
        this.capacityBytes = capacityBytes;
        this.space = space;
        this.index = new BlockIndex(space, listener);
        this.journal = new Journal(folder, index);
    }

    /** Creates the folder, so that one that cannot be used is refused before a model is loaded. */
    public static void prepare(Path path) throws IOException {
        new CacheFolder(path).create();
    }

    /** What a block of this size counts against the cap. */
    public static long charge(long blockBytes) {
        return BlockIndex.charge(BlockFile.HEADER_BYTES + blockBytes);
    }

    /** The smallest cap that holds blocks of these sizes. */
    public static long leastCapacity(long... blockBytes) {
        return FIXED_BYTES + LongStream.of(blockBytes).map(DiskStore::charge).sum();
    }

    /** Learns what the folder holds, and cuts it down to the cap. After a failure, the next change tries again. */
    public void open() throws IOException {
        journal.catchUp();
        locked(() -> {});
    }

    public long capacityBytes() {
        return capacityBytes;
    }

    public long usedBytes() {
        return index.usedBytes();
    }

    public boolean contains(PrefixHash key) {
        return index.contains(new BlockName(space, key));
    }

    /** Fills the pieces and returns the block's seal, unless it has gone or is damaged. */
    public OptionalInt read(PrefixHash key, List<MemorySegment> pieces) {
        var name = new BlockName(space, key);
        return BlockFile.read(folder.file(name), name, pieces);
    }

    /** Learns of other workers' changes, and of a folder that someone has emptied. */
    public void refresh() throws IOException {
        if (!journal.catchUp() && surveyed) {
            locked(() -> {});
        }
    }

    /** Tells a new listener of every key. */
    public void replay(KeyListener newcomer) {
        own().forEach(name -> newcomer.changed(name.key(), true));
    }

    /**
     * Does nothing if the block is there already.
     *
     * @param mayEvict if not, it is written only into free capacity
     */
    public void write(PrefixHash key, int seal, List<MemorySegment> pieces, boolean mayEvict) throws IOException {
        var name = new BlockName(space, key);
        int bytes = Math.toIntExact(BlockFile.bytes(pieces));
        journal.catchUp();
        if (index.contains(name)) {
            return;
        }
        locked(() -> {
            if (index.contains(name) || (!mayEvict && usedBytes() + BlockIndex.charge(bytes) > limit())) {
                return;
            }
            evictFor(BlockIndex.charge(bytes));
            try (FileChannel draft = folder.newDraft()) {
                BlockFile.write(draft, name, seal, pieces);
            }
            journal.append(List.of(new BlockIndex.Entry(name, bytes)));
            folder.renameDraft(folder.file(name));
        });
    }

    /** Makes those that are there the most recently used, in this order. */
    public void touch(List<PrefixHash> keys) throws IOException {
        for (int first = 0; first < keys.size(); first += NAMES_PER_LOCK) {
            List<PrefixHash> some = keys.subList(first, Math.min(keys.size(), first + NAMES_PER_LOCK));
            locked(() -> journal.append(some.stream()
                    .flatMap(key -> index.find(new BlockName(space, key)).stream())
                    .toList()));
        }
    }

    public void remove(List<PrefixHash> keys) throws IOException {
        locked(() ->
                deleteAll(keys.stream().map(key -> new BlockName(space, key)).toList()));
    }

    /** Removes this space's blocks, and lets other workers have the lock in between. */
    public void clear() throws IOException {
        locked(() -> {});
        for (long left = own().count(); left > 0; left -= NAMES_PER_LOCK) {
            locked(() -> deleteAll(own().limit(NAMES_PER_LOCK).toList()));
        }
    }

    private Stream<BlockName> own() {
        return index.entries().map(BlockIndex.Entry::name).filter(name -> name.space() == space);
    }

    private void locked(Change change) throws IOException {
        try (var _ = folder.lock()) {
            try {
                // A worker that was killed may have left one.
                Files.deleteIfExists(folder.draft());
                if (!journal.catchUp() || !surveyed) {
                    survey();
                }
                change.make();
                if (journal.overgrown()) {
                    journal.rewrite();
                }
            } catch (IOException e) {
                surveyed = false;
                Files.deleteIfExists(folder.draft());
                throw e;
            }
        }
    }

    /** Brings the index and the journal in line with the files. */
    private void survey() throws IOException {
        index.doubtAll();
        try (DirectoryStream<Path> files = Files.newDirectoryStream(folder.path())) {
            for (Path file : files) {
                BlockName name = BlockName.ofFile(file.getFileName().toString()).orElse(null);
                if (name != null && !index.confirm(name)) {
                    index.apply(new BlockIndex.Entry(name, Math.clamp(Files.size(file), 1, Integer.MAX_VALUE)));
                }
            }
        } catch (DirectoryIteratorException e) {
            throw new IOException(e.getMessage(), e);
        }
        index.removeDoubted();
        evictDownTo(limit());
        journal.rewrite();
        surveyed = true;
    }

    private void evictFor(long charge) throws IOException {
        long limit = limit() - charge;
        if (limit < 0) {
            throw new IOException("the file system is full");
        }
        List<BlockIndex.Entry> removals = evictDownTo(limit);
        if (!removals.isEmpty()) {
            journal.append(removals);
        }
    }

    /** What the blocks may take. */
    private long limit() throws IOException {
        long spared = Math.min(MOST_SPARED_BYTES, (long) (MOST_SPARED_SHARE * fileSystem.getTotalSpace()));
        return Math.min(capacityBytes - FIXED_BYTES, usedBytes() + fileSystem.getUsableSpace() - spared);
    }

    private List<BlockIndex.Entry> evictDownTo(long limit) throws IOException {
        List<BlockIndex.Entry> removals = new ArrayList<>();
        while (index.size() > 0 && (usedBytes() > limit || index.size() >= MOST_BLOCKS)) {
            removals.add(delete(index.oldest().name()));
        }
        return removals;
    }

    private void deleteAll(List<BlockName> names) throws IOException {
        List<BlockIndex.Entry> removals = new ArrayList<>();
        for (BlockName name : names) {
            removals.add(delete(name));
        }
        journal.append(removals);
    }

    private BlockIndex.Entry delete(BlockName name) throws IOException {
        Files.deleteIfExists(folder.file(name));
        var removal = new BlockIndex.Entry(name, 0);
        index.apply(removal);
        return removal;
    }
}
