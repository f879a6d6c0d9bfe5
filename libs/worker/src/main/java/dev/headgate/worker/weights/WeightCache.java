package dev.headgate.worker.weights;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headgate.launch.Units;
import dev.headgate.protocol.cache.Sha256;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jboss.logging.Logger;

/**
 * A folder of {@link PackedFile}s, within a size. The least recently used make way, and a worker that has mapped one keeps
 * it. One process writes at a time, so workers that start together pack their model once.
 */
public record WeightCache(Path folder, long capacityBytes) {
    private static final Logger LOG = Logger.getLogger(WeightCache.class);
    private static final Duration LONGEST_WAIT = Duration.ofMinutes(10);
    private static final Duration LOCK_POLL = Duration.ofMillis(50);
    /** Left for whatever else writes to the disk. */
    private static final long SPARE_BYTES = 1L << 30;

    record Contents(List<MemorySegment> weights, String digest) {}

    /**
     * Maps the key's file, which it first writes if need be.
     *
     * @throws IOException if it can do neither, whether or not it has called {@code packing}
     */
    PackedFile obtain(String key, long weightBytes, Supplier<Contents> packing) throws IOException {
        Path file =
                folder.resolve(HexFormat.of().formatHex(Sha256.newDigest().digest(key.getBytes(UTF_8))) + ".weights");
        Optional<PackedFile> found = find(file, weightBytes);
        if (found.isPresent()) {
            return found.get();
        }
        long bytes = PackedFile.bytesFor(weightBytes);
        if (bytes > capacityBytes) {
            throw new IOException("their " + Units.formatBytes(bytes) + " exceed --weight-cache-size");
        }
        Files.createDirectories(folder);
        try (var lock = FileChannel.open(folder.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
            acquire(lock);
            found = find(file, weightBytes);
            if (found.isPresent()) {
                return found.get();
            }
            if (Files.deleteIfExists(file)) {
                LOG.warnf("%s was damaged, so the weights are packed again", file);
            }
            evictFor(bytes);
            write(file, packing.get());
        }
        return find(file, weightBytes).orElseThrow(() -> new IOException(file + " changed as it was written"));
    }

    private static Optional<PackedFile> find(Path file, long weightBytes) throws IOException {
        if (!Files.exists(file)) {
            return Optional.empty();
        }
        // It fails on a read-only disk, where nothing is evicted either.
        boolean _ = file.toFile().setLastModified(System.currentTimeMillis());
        return PackedFile.map(file, weightBytes);
    }

    private void acquire(FileChannel lock) throws IOException {
        long deadline = System.nanoTime() + LONGEST_WAIT.toNanos();
        for (int tries = 0; System.nanoTime() - deadline < 0; tries++) {
            try {
                if (lock.tryLock() != null) {
                    return;
                }
            } catch (OverlappingFileLockException _) {
                // Another worker in this process has it.
            }
            if (tries == 0) {
                LOG.infof("Waiting for another worker, which is packing weights into %s", folder);
            }
            LockSupport.parkNanos(LOCK_POLL.toNanos());
        }
        throw new IOException("another worker has been writing there for " + LONGEST_WAIT.toMinutes() + " minutes");
    }

    private void evictFor(long bytes) throws IOException {
        for (File abandoned : files("weights-\\d+\\.tmp")) {
            Files.deleteIfExists(abandoned.toPath());
        }
        List<File> oldestFirst = files("\\p{XDigit}{64}\\.weights");
        long held = oldestFirst.stream().mapToLong(File::length).sum();
        long free = folder.toFile().getUsableSpace();
        // Nothing is evicted for a file that would not fit even then.
        long mayStay = Math.min(capacityBytes - bytes, held + free - bytes - Math.min(bytes, SPARE_BYTES));
        if (mayStay < 0) {
            throw new IOException("their " + Units.formatBytes(bytes) + " would fill the disk, which has "
                    + Units.formatBytes(free) + " free");
        }
        for (int i = 0; i < oldestFirst.size() && held > mayStay; i++) {
            held -= oldestFirst.get(i).length();
            Files.deleteIfExists(oldestFirst.get(i).toPath());
        }
    }

    private List<File> files(String pattern) throws IOException {
        try (var paths = Files.list(folder)) {
            return paths.map(Path::toFile)
                    .filter(file -> file.getName().matches(pattern))
                    .sorted(Comparator.comparingLong(File::lastModified))
                    .toList();
        }
    }

    /** Without a sync, which would hold up the start: a file that a crash leaves short fails its checksum. */
    private void write(Path file, Contents contents) throws IOException {
        Path partial = Files.createTempFile(folder, "weights-", ".tmp");
        try {
            PackedFile.write(partial, contents.weights(), contents.digest());
            Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(partial);
        }
    }
}
