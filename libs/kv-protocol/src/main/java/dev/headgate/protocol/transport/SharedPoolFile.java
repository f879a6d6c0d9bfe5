package dev.headgate.protocol.transport;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;

/**
 * A prefill worker's pool, part after part, as a file in shared memory that is named after the worker's epoch and never
 * resized.
 *
 * <p>The owner holds a lock on it for life. The system drops that lock however the owner dies, which tells the next
 * start that the file can be reclaimed.
 */
public final class SharedPoolFile implements AutoCloseable {
    private static final Pattern EPOCH = Pattern.compile("[0-9a-f]{16}");
    private static final int FILL_BYTES = 1 << 20;

    /** Closing any channel to a file drops this process's lock on it, so our own files are never probed. */
    private static final Set<Path> OURS = ConcurrentHashMap.newKeySet();

    private final Path path;
    private final FileChannel file;
    private final MemorySegment memory;

    private SharedPoolFile(Path path, FileChannel file, MemorySegment memory) {
        this.path = path;
        this.file = file;
        this.memory = memory;
    }

    /** @throws IOException if the folder is missing or lacks the space; nothing is left behind */
    public static SharedPoolFile create(Path folder, String epoch, long bytes) throws IOException {
        if (!Files.isDirectory(folder)) {
            throw new IOException(folder + " is not a folder");
        }
        reclaim(folder);
        // Not through a FileStore, which fails in a chroot that is no mount point.
        long free = folder.toFile().getUsableSpace();
        if (free < bytes) {
            throw new IOException(folder + " has " + (free >> 20) + " MiB free, and the KV pool needs "
                    + Math.ceilDiv(bytes, 1 << 20) + " MiB");
        }
        Path path = path(folder, epoch);
        OURS.add(path);
        FileChannel file = FileChannel.open(
                path,
                Set.of(StandardOpenOption.CREATE_NEW, StandardOpenOption.READ, StandardOpenOption.WRITE),
                PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
        try {
            file.lock();
            fill(file, bytes);
            // The global arena, because kernels keep the raw address for as long as the process lives.
            return new SharedPoolFile(path, file, file.map(FileChannel.MapMode.READ_WRITE, 0, bytes, Arena.global()));
        } catch (IOException e) {
            Files.deleteIfExists(path);
            file.close();
            throw e;
        }
    }

    /** Deletes the pools of workers that no longer run. */
    public static void reclaim(Path folder) {
        try (DirectoryStream<Path> pools = Files.newDirectoryStream(folder, "headgate-*.kv")) {
            for (Path pool : pools) {
                if (!OURS.contains(pool)) {
                    deleteIfOrphaned(pool);
                }
            }
        } catch (IOException _) {
            // No such folder, so nothing to reclaim.
        }
    }

    public static Path path(Path folder, String epoch) throws IOException {
        if (!EPOCH.matcher(epoch).matches()) {
            throw new IOException("malformed epoch");
        }
        return folder.resolve("headgate-" + epoch + ".kv");
    }

    private static void deleteIfOrphaned(Path pool) {
        try (FileChannel file = FileChannel.open(pool, StandardOpenOption.WRITE)) {
            // An empty file may be one whose owner is about to lock it.
            if (file.size() > 0 && file.tryLock() != null) {
                Files.delete(pool);
            }
        } catch (IOException _) {
            // Another user's pool, or another start reclaimed it first.
        }
    }

    /** Takes the space now: a full tmpfs is an exception here, but a SIGBUS under a mapping. */
    private static void fill(FileChannel file, long bytes) throws IOException {
        ByteBuffer zeros = ByteBuffer.allocate(FILL_BYTES);
        for (long filled = 0; filled < bytes; ) {
            filled += file.write(zeros.clear().limit((int) Math.min(FILL_BYTES, bytes - filled)), filled);
        }
    }

    public MemorySegment memory() {
        return memory;
    }

    /** Removes the name. The memory stays valid for whoever still maps or reads it. */
    @Override
    public void close() throws IOException {
        try (file) {
            Files.deleteIfExists(path);
            OURS.remove(path);
        }
    }
}
