package dev.headgate.worker.transport;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.PoolMemory;
import dev.headgate.protocol.cache.RankMemory;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Peer;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.transport.Destination;
import dev.headgate.protocol.transport.KvTransport;
import dev.headgate.protocol.transport.SharedPoolFile;
import dev.headgate.runtime.cuda.CudaException;
import dev.headgate.runtime.cuda.CudaMemory;
import java.io.IOException;
import java.io.InputStream;
import java.io.Reader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/**
 * Reads straight from the GPU pool of a prefill worker on this host, which takes no part in the copy. That worker's
 * {@link SharedPoolFile} holds a handle for each part of its pool in place of the pages. Used on the loop.
 */
final class CudaIpcTransport implements KvTransport {
    private static final Logger LOG = Logger.getLogger(CudaIpcTransport.class);
    private static final String NAME = "cuda-ipc";
    private static final Duration RETRY_INTERVAL = Duration.ofMinutes(1);
    private static final Duration SWEEP_INTERVAL = Duration.ofSeconds(1);

    private final Loop loop;
    private final Executor background;
    private final Path folder;
    private final @Nullable KvTransport fallback;
    private final List<RankMemory> parts;

    /** Opening a pool takes far longer than reading a page, so it stays open between transfer sessions. */
    private final Map<Path, Mapping> mappings = new HashMap<>();

    private final Map<Path, String> unreachable = new HashMap<>();

    /**
     * @param background opens and closes pools, for which the driver may block
     * @param fallback for a pool that this GPU turns out not to reach
     */
    CudaIpcTransport(Loop loop, Executor background, Path folder, PoolMemory pool, @Nullable KvTransport fallback) {
        this.background = background;
        this.fallback = fallback;
        this.loop = loop;
        this.folder = folder;
        this.parts = pool.parts();
    }

    @Override
    public Reader open(Peer prefill, String sessionId, Exposure exposure) throws IOException {
        Path file = SharedPoolFile.path(folder, prefill.epoch());
        if (unreachable.containsKey(file)) {
            throw new IOException(unreachable.get(file));
        }
        Mapping mapping = mappings.get(file);
        if (mapping == null) {
            try (InputStream in = Files.newInputStream(file)) {
                byte[] handles = in.readNBytes(exposure.parts() * CudaMemory.EXPORTED_BYTES);
                mapping = new Mapping(
                        file,
                        exposure,
                        CompletableFuture.supplyAsync(
                                () -> openPeers(ByteBuffer.wrap(handles), exposure.parts()), background));
            } catch (NoSuchFileException e) {
                throw new IOException(prefill.url() + " has no pool in " + folder, e);
            }
            mappings.put(file, mapping);
            loop.schedule(SWEEP_INTERVAL, mapping::closeIfOrphaned);
        }
        mapping.readers++;
        Mapping shared = mapping;
        return new DeferredReader(
                NAME,
                shared.peers.handleAsync(
                        (_, failure) -> {
                            if (failure == null) {
                                return shared;
                            }
                            shared.close();
                            try {
                                return instead(
                                        prefill, sessionId, exposure, requireNonNullElse(failure.getCause(), failure));
                            } catch (IOException e) {
                                throw new CompletionException(e);
                            }
                        },
                        loop));
    }

    private Reader instead(Peer prefill, String sessionId, Exposure exposure, Throwable failure) throws IOException {
        Path file = SharedPoolFile.path(folder, prefill.epoch());
        String reason = "this GPU cannot reach the pool of " + prefill.url() + ": " + failure.getMessage();
        if (unreachable.putIfAbsent(file, reason) == null) {
            LOG.warnf("cuda-ipc cannot be used: %s", reason);
            mappings.remove(file);
            loop.schedule(RETRY_INTERVAL, () -> unreachable.remove(file));
        }
        if (fallback == null) {
            throw new IOException(reason, failure);
        }
        return fallback.open(prefill, sessionId, exposure);
    }

    /** A part of prefill's pool, as one of our GPUs sees it. */
    private record Pair(int theirs, RankMemory ours) {}

    /** Only where the two parts share heads, since the driver maps a pool for each GPU separately. */
    private Map<Pair, CudaMemory.Peer> openPeers(ByteBuffer handles, int theirParts) {
        Map<Pair, CudaMemory.Peer> peers = new HashMap<>();
        try {
            for (int theirs = 0; theirs < theirParts; theirs++) {
                byte[] handle = new byte[Math.min(handles.remaining(), CudaMemory.EXPORTED_BYTES)];
                handles.get(handle);
                int end = Math.ceilDiv((theirs + 1) * parts.size(), theirParts);
                for (RankMemory ours : parts.subList(theirs * parts.size() / theirParts, end)) {
                    peers.put(
                            new Pair(theirs, ours),
                            ((DevicePoolMemory) ours).device().openPeer(handle));
                }
            }
            return peers;
        } catch (CudaException e) {
            peers.values().forEach(CudaMemory.Peer::close);
            throw e;
        }
    }

    private final class Mapping implements Reader {
        private final Path file;
        private final Exposure exposure;
        private final CompletableFuture<Map<Pair, CudaMemory.Peer>> peers;
        private int readers;

        Mapping(Path file, Exposure exposure, CompletableFuture<Map<Pair, CudaMemory.Peer>> peers) {
            this.file = file;
            this.exposure = exposure;
            this.peers = peers;
        }

        @Override
        public String name() {
            return NAME;
        }

        @Override
        public CompletionStage<?> read(Block block, Destination destination) {
            return destination.fillInRuns(
                    block,
                    exposure,
                    run -> CompletableFuture.runAsync(
                            () -> requireNonNull(peers.join()
                                            .get(new Pair(run.part(), run.to().memory())))
                                    .read(
                                            run.offset(),
                                            run.to().offset(),
                                            run.to().bytes()),
                            destination.copier()));
        }

        @Override
        public void close() {
            readers--;
        }

        /** An open pool outlives its owner, and would leave no memory for that worker's next start. */
        void closeIfOrphaned() {
            SharedPoolFile.reclaim(folder);
            if (peers.isCompletedExceptionally()) {
                return;
            }
            if (readers > 0 || Files.exists(file)) {
                loop.schedule(SWEEP_INTERVAL, this::closeIfOrphaned);
            } else {
                mappings.remove(file);
                var _ = peers.thenAcceptAsync(opened -> opened.values().forEach(CudaMemory.Peer::close), background);
            }
        }
    }
}
