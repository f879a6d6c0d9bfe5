package dev.headgate.worker.boot;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.launch.TransportKind;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.transport.SharedPoolFile;
import dev.headgate.runtime.cuda.CudaException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.Supplier;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** Opens a prefill worker's pool to the decode workers on its host. No other pool is ever read by another process. */
final class PoolExport implements AutoCloseable {
    private static final Logger LOG = Logger.getLogger(PoolExport.class);

    private final Path folder;
    private final TransportKind transport;
    private final String epoch;
    private final boolean wanted;
    private volatile @Nullable SharedPoolFile file;

    PoolExport(Settings settings, LoadReport.Identity identity) {
        this.folder = settings.get(Flags.SHM_DIR);
        this.transport = settings.get(Flags.KV_TRANSPORT);
        this.epoch = identity.epoch();
        this.wanted = identity.role() == LoadReport.Role.PREFILL
                && transport != TransportKind.HTTP2
                && transport != TransportKind.UCX;
    }

    boolean shared() {
        return file != null;
    }

    /** Shared memory for a pool on the host, if it is wanted and can be had. */
    Optional<MemorySegment> share(long bytes) {
        if (wanted) {
            try {
                file = SharedPoolFile.create(folder, epoch, bytes);
            } catch (IOException e) {
                fallBack(e);
            }
        }
        return Optional.ofNullable(file).map(SharedPoolFile::memory);
    }

    /** For a pool on a GPU, the file holds only the handles of its parts. */
    void publish(Supplier<byte[]> handle) {
        if (wanted) {
            try {
                byte[] bytes = handle.get();
                share(bytes.length).ifPresent(memory -> memory.copyFrom(MemorySegment.ofArray(bytes)));
            } catch (CudaException e) {
                fallBack(e);
            }
        }
    }

    private void fallBack(Exception cause) {
        if (transport != TransportKind.AUTO) {

            throw new StartupException("--kv-transport " + transport + ": " + cause.getMessage(), cause);
        }
        LOG.warnf("KV pages will move over http2, since shared memory cannot be used: %s", cause.getMessage());
    }

    /** Removes the name. The memory itself goes with the process, since a step may still be running. */
    @Override
    public void close() throws IOException {
        SharedPoolFile shared = file;
        if (shared != null) {
            shared.close();
        }
    }
}
