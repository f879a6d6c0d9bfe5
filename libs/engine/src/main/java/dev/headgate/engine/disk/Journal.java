package dev.headgate.engine.disk;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.zip.CRC32C;

/**
 * The log of the folder's changes, from which every worker keeps the same {@link BlockIndex}. The files are the truth:
 * a journal that is lost costs only their order.
 *
 * <p>It is big-endian. The header is magic, version and a generation that each rewrite changes. A record is a name, a
 * size that is 0 for a removal, and a CRC-32C of the two.
 */
final class Journal {
    private static final int MAGIC = 0x48474b4a; // HGKJ
    private static final int VERSION = 1;
    private static final int HEADER_BYTES = 2 * Integer.BYTES + Long.BYTES;
    private static final int RECORD_BYTES = BlockName.BYTES + 2 * Integer.BYTES;
    private static final int RECORDS_PER_BUFFER = 512;

    /** With more records than this for each block, it is rewritten. */
    private static final int MOST_RECORDS_PER_BLOCK = 4;

    private final CacheFolder folder;
    private final Path path;
    private final BlockIndex index;
    private final ByteBuffer buffer = ByteBuffer.allocate(RECORDS_PER_BUFFER * RECORD_BYTES);
    private long generation;
    private long position;

    Journal(CacheFolder folder, BlockIndex index) {
        this.folder = folder;
        this.path = folder.path().resolve("journal");
        this.index = index;
    }

    /**
     * Applies what other workers have recorded. It needs no lock, but may then meet a record that is half written.
     *
     * @return false if the journal is missing, damaged or of another version
     */
    boolean catchUp() throws IOException {
        try (var file = FileChannel.open(path, StandardOpenOption.READ)) {
            if (!CacheFolder.readFully(file, buffer.clear().limit(HEADER_BYTES))
                    || buffer.flip().getInt() != MAGIC
                    || buffer.getInt() != VERSION) {
                return false;
            }
            long found = buffer.getLong();
            if (found == generation && position > 0) {
                return position <= file.size() && replay(file);
            }
            generation = found;
            position = HEADER_BYTES;
            index.doubtAll();
            boolean sound = replay(file);
            index.removeDoubted();
            return sound;
        } catch (NoSuchFileException _) {
            return false;
        }
    }

    private boolean replay(FileChannel file) throws IOException {
        file.position(position);
        boolean more = true;
        while (more) {
            more = CacheFolder.readFully(file, buffer.clear());
            buffer.flip();
            while (buffer.remaining() >= RECORD_BYTES) {
                int checksum = checksum(buffer.position());
                var entry = new BlockIndex.Entry(BlockName.readFrom(buffer), buffer.getInt());
                if (buffer.getInt() != checksum || entry.bytes() < 0) {
                    return false;
                }
                index.apply(entry);
                position += RECORD_BYTES;
            }
        }
        return !buffer.hasRemaining();
    }

    /** Records changes and applies them. The caller holds the lock, and has caught up. */
    void append(List<BlockIndex.Entry> entries) throws IOException {
        entries.forEach(index::apply);
        try (var file = FileChannel.open(path, StandardOpenOption.WRITE)) {
            buffer.clear();
            write(file.position(position), entries.iterator());
            position = file.position();
        }
    }

    boolean overgrown() {
        return position / RECORD_BYTES > (long) MOST_RECORDS_PER_BLOCK * index.size() + RECORDS_PER_BUFFER;
    }

    /** Replaces the journal with one record for each block. The caller holds the lock. */
    void rewrite() throws IOException {
        long next = ThreadLocalRandom.current().nextLong();
        long length;
        try (FileChannel draft = folder.newDraft()) {
            buffer.clear().putInt(MAGIC).putInt(VERSION).putLong(next);
            write(draft, index.entries().iterator());
            length = draft.position();
        }
        folder.renameDraft(path);
        generation = next;
        position = length;
    }

    private void write(FileChannel file, Iterator<BlockIndex.Entry> entries) throws IOException {
        while (entries.hasNext()) {
            if (buffer.remaining() < RECORD_BYTES) {
                CacheFolder.writeFully(file, buffer.flip());
                buffer.clear();
            }
            BlockIndex.Entry entry = entries.next();
            int start = buffer.position();
            entry.name().writeTo(buffer).putInt(entry.bytes());
            buffer.putInt(checksum(start));
        }
        CacheFolder.writeFully(file, buffer.flip());
    }

    private int checksum(int recordStart) {
        var crc = new CRC32C();
        crc.update(buffer.array(), recordStart, RECORD_BYTES - Integer.BYTES);
        return (int) crc.getValue();
    }
}
