package dev.headgate.protocol.transport;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.PoolMemory;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Peer;
import java.io.IOException;
import java.io.Reader;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Reads straight from the {@link SharedPoolFile} of a prefill worker on this host, which takes no part in the copy.
 *
 * <p>It reads the file instead of mapping it. A mapping would add every pool that it touches to this worker's resident
 * memory, and keep a dead worker's pool alive.
 */
public final class ShmTransport implements KvTransport {
    /** The kernel copies a file more slowly than memory. Two threads make up for that, and leave the checksums their own. */
    private static final int READERS = 2;

    private final Path folder;
    /**
     * Each transfer session has only a few blocks under way, which bounds the queue. Idle threads exit, so there is
     * nothing to close.
     */
    private final ThreadPoolExecutor readers = new ThreadPoolExecutor(
            READERS,
            READERS,
            1,
            TimeUnit.MINUTES,
            new LinkedBlockingQueue<>(),
            Thread.ofPlatform().daemon().name("shm-read-", 0).factory());

    public ShmTransport(Path folder) {
        this.folder = folder;
        readers.allowCoreThreadTimeOut(true);
    }

    @Override
    public Reader open(Peer prefill, String sessionId, Exposure exposure) throws IOException {
        Path path = SharedPoolFile.path(folder, prefill.epoch());
        try {
            return new PoolReader(FileChannel.open(path, StandardOpenOption.READ), exposure);
        } catch (NoSuchFileException e) {
            throw new IOException(prefill.url() + " has no pool in " + folder, e);
        }
    }

    private final class PoolReader implements Reader {
        private final FileChannel pool;

        private final Exposure exposure;

        PoolReader(FileChannel pool, Exposure exposure) {
            this.exposure = exposure;
            this.pool = pool;
        }

        @Override
        public String name() {
            return "shm";
        }

        @Override
        public CompletionStage<?> read(Block block, Destination destination) {
            return destination.fillInRuns(block, exposure, run -> {
                long from = run.part() * exposure.partBytes() + run.offset();
                PoolMemory.Piece to = run.to();
                return to.memory()
                        .write(
                                to.offset(),
                                to.bytes(),
                                host -> CompletableFuture.runAsync(() -> copy(from, host.asByteBuffer()), readers),
                                destination.copier());
            });
        }

        private void copy(long offset, ByteBuffer destination) {
            try {
                while (destination.hasRemaining()) {
                    if (pool.read(destination, offset + destination.position()) < 0) {
                        throw new IOException("the block runs past the end of the pool");
                    }
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public void close() {
            try {
                pool.close();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
