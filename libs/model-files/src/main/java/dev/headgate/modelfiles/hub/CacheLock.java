package dev.headgate.modelfiles.hub;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Excludes other threads and processes. The operating system releases it if its holder dies. */
final class CacheLock implements AutoCloseable {
    /** Long, because the holder may be fetching hundreds of gigabytes; it gives up by itself if that stalls. */
    private static final Duration MAX_WAIT = Duration.ofHours(24);

    private static final Duration POLL_INTERVAL = Duration.ofMillis(50);

    /** Closing any channel on a file drops all of the process's locks on it, so only one thread may have it open. */
    private static final Set<Path> OPEN_FILES = ConcurrentHashMap.newKeySet();

    private final Path file;
    private final FileChannel channel;

    private CacheLock(Path file, FileChannel channel) {
        this.file = file;
        this.channel = channel;
    }

    static CacheLock acquire(Path folder, String name, Runnable whileWaiting) throws IOException {
        Path file = Files.createDirectories(folder).toRealPath().resolve(name);
        long startNanos = System.nanoTime();
        while (!OPEN_FILES.add(file)) {
            waitForTurn(file, startNanos, whileWaiting);
        }
        FileChannel channel = null;
        try {
            channel = FileChannel.open(file, CREATE, WRITE);
            while (channel.tryLock() == null) {
                waitForTurn(file, startNanos, whileWaiting);
            }
            return new CacheLock(file, channel);
        } catch (IOException | RuntimeException e) {
            if (channel != null) {
                channel.close();
            }
            OPEN_FILES.remove(file);
            throw e;
        }
    }

    private static void waitForTurn(Path file, long startNanos, Runnable whileWaiting) {
        if (System.nanoTime() - startNanos > MAX_WAIT.toNanos()) {
            throw new HubException("another process has held " + file + " for a day; stop it and start again");
        }
        whileWaiting.run();
        Retries.pause(POLL_INTERVAL);
    }

    @Override
    public void close() throws IOException {
        try {
            channel.close();
        } finally {
            OPEN_FILES.remove(file);
        }
    }
}
