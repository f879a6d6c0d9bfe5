package dev.headgate.worker.transport;

import static java.util.Objects.requireNonNull;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Settings;
import dev.headgate.protocol.cache.PoolMemory;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Peer;
import dev.headgate.protocol.transport.Http2Transport;
import dev.headgate.protocol.transport.KvTransport;
import dev.headgate.protocol.transport.ShmTransport;
import dev.headgate.worker.Worker;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Chooses a decode worker's transport for each transfer session. */
public final class Transports {
    private Transports() {}

    public static KvTransport of(Settings settings, Worker worker, Http2Transport http2) {
        Path folder = settings.get(Flags.SHM_DIR);
        return switch (settings.get(Flags.KV_TRANSPORT)) {
            case SHM, CUDA_IPC -> new SameHost(worker, folder, null);
            case UCX ->
                (prefill, sessionId, exposure) ->
                        requireNonNull(worker.backend().orElseThrow().ucx()).open(prefill, sessionId, exposure);
            case HTTP2 -> http2;
            case AUTO -> new SameHost(worker, folder, http2).orElse(http2);
        };
    }

    /** It depends on the device, which is known only once the model has loaded. */
    private static final class SameHost implements KvTransport {
        private final Worker worker;
        private final Path folder;
        private final @Nullable KvTransport fallback;
        private @Nullable KvTransport chosen;

        SameHost(Worker worker, Path folder, @Nullable KvTransport fallback) {
            this.fallback = fallback;
            this.worker = worker;
            this.folder = folder;
        }

        @Override
        public Reader open(Peer prefill, String sessionId, Exposure exposure) throws IOException {
            if (chosen == null) {
                PoolMemory pool = worker.backend().orElseThrow().pool().memory();
                chosen = pool.parts().getFirst().onGpu()
                        ? new CudaIpcTransport(worker.loop(), worker.background(), folder, pool, fallback)
                        : new ShmTransport(folder);
            }
            return chosen.open(prefill, sessionId, exposure);
        }
    }
}
