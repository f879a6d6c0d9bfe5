package dev.headgate.engine.disk;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;

/** The folder's files, which only its owner may see, and the lock that every change to them is made under. */
final class CacheFolder {
    private static final Set<PosixFilePermission> OWNER_ONLY = PosixFilePermissions.fromString("rwx------");
    private static final FileAttribute<?> PRIVATE_FILE =
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------"));
    private static final Duration LOCK_PATIENCE = Duration.ofSeconds(5);
    private static final Duration LOCK_POLL = Duration.ofMillis(1);

    private final Path path;

    /** @param given may hold other things, which are left alone */
    CacheFolder(Path given) {
        this.path = given.resolve("kv-blocks");
    }

    Path path() {
        return path;
    }

    Path file(BlockName name) {
        return path.resolve(name.file());
    }

    /** Where the holder of the lock writes a file that is not yet whole. */
    Path draft() {
        return path.resolve("draft");
    }

    /** @throws IOException if it cannot be made, or is not this user's to keep private */
    void create() throws IOException {
        if (!Files.isDirectory(path, LinkOption.NOFOLLOW_LINKS)) {
            Files.createDirectories(path, PosixFilePermissions.asFileAttribute(OWNER_ONLY));
        }
        if (Files.isSymbolicLink(path)) {
            throw new IOException(path + " is a symbolic link");
        }
        Files.setPosixFilePermissions(path, OWNER_ONLY);
    }

    FileChannel newDraft() throws IOException {
        Files.deleteIfExists(draft());
        return FileChannel.open(draft(), Set.of(StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE), PRIVATE_FILE);
    }

    void renameDraft(Path target) throws IOException {
        Files.move(draft(), target, StandardCopyOption.ATOMIC_MOVE, StandardCopyOption.REPLACE_EXISTING);
    }

    /** Closing the result unlocks. The system does that too, for a process that is killed. */
    Closeable lock() throws IOException {
        if (!Files.isDirectory(path)) {
            create();
        }
        var file = FileChannel.open(
                path.resolve("lock"), Set.of(StandardOpenOption.CREATE, StandardOpenOption.WRITE), PRIVATE_FILE);
        try {
            long deadline = System.nanoTime() + LOCK_PATIENCE.toNanos();
            while (!tryLock(file)) {
                if (System.nanoTime() - deadline >= 0) {
                    throw new IOException("another worker has kept it locked for " + LOCK_PATIENCE.toSeconds() + " s");
                }
                LockSupport.parkNanos(LOCK_POLL.toNanos());
            }
            return file;
        } catch (IOException e) {
            file.close();
            throw e;
        }
    }

    private static boolean tryLock(FileChannel file) throws IOException {
        try {
            return file.tryLock() != null;
        } catch (OverlappingFileLockException _) {
            return false;
        }
    }

    static void writeFully(FileChannel file, ByteBuffer bytes) throws IOException {
        while (bytes.hasRemaining()) {
            file.write(bytes);
        }
    }

    /** False if the file ends first. */
    static boolean readFully(FileChannel file, ByteBuffer bytes) throws IOException {
        while (bytes.hasRemaining()) {
            if (file.read(bytes) < 0) {
                return false;
            }
        }
        return true;
    }
}
