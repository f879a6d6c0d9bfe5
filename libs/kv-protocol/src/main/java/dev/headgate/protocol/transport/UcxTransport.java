package dev.headgate.protocol.transport;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.RankMemory;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Peer;
import java.io.IOException;
import java.lang.module.ModuleDescriptor;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.jspecify.annotations.Nullable;

/**
 * One-sided reads through libucp: RDMA where the network has it, and otherwise TCP. Both workers register their pools
 * once, for life, so a read that outlasts its lease finds stale bytes and never freed ones; the KV transfer discards
 * them.
 */
public final class UcxTransport implements KvTransport, AutoCloseable {
    private static final Duration READ_TIMEOUT = Duration.ofSeconds(10);

    private static final String OLDEST_FOR_GPUS = "1.19";

    private final Libucp ucp = new Libucp();
    private final long context;
    private final Duration timeout;
    private final Map<RankMemory, Long> registrations = new LinkedHashMap<>();
    private @Nullable UcxProgress progress;
    private Exposure.@Nullable Ucx exposure;

    UcxTransport(boolean loopbackOnly, Duration timeout) {
        this.timeout = timeout;
        // UCX would listen on every interface.
        this.context = ucp.createContext(loopbackOnly && System.getenv("UCX_NET_DEVICES") == null ? "lo" : null);
    }

    /** @throws UcxException if this host's UCX is missing, or cannot serve such a pool */
    public static UcxTransport load(boolean forGpu, boolean loopbackOnly) {
        var transport = new UcxTransport(loopbackOnly, READ_TIMEOUT);
        Optional<String> obstacle = forGpu
                ? obstacleOnGpu(transport.ucp.version(), transport.ucp.supportsCuda(transport.context))
                : Optional.empty();
        if (obstacle.isPresent()) {
            transport.close();
            throw new UcxException(obstacle.get());
        }
        return transport;
    }

    /** Older releases crash on GPU memory, or cannot use several GPUs in one context. */
    static Optional<String> obstacleOnGpu(String version, boolean supportsCuda) {
        boolean recent =
                ModuleDescriptor.Version.parse(version).compareTo(ModuleDescriptor.Version.parse(OLDEST_FOR_GPUS)) >= 0;
        return recent && supportsCuda
                ? Optional.empty()
                : Optional.of("UCX " + version + (supportsCuda ? " is too old for" : " cannot reach")
                        + " GPU memory; install " + OLDEST_FOR_GPUS + " or newer, built with CUDA support");
    }

    /** Call once, before any other use. */
    public void register(List<RankMemory> parts) {
        List<Exposure.Region> regions = new ArrayList<>();
        for (RankMemory part : parts) {
            part.bindThread();
            long registration = ucp.register(context, part.address(), part.bytes());
            registrations.put(part, registration);
            regions.add(new Exposure.Region(part.address(), ucp.packKey(context, registration)));
        }
        progress = new UcxProgress(ucp, context, timeout, parts.getFirst()::bindThread);
        exposure = new Exposure.Ucx(progress.address(), regions);
    }

    /** What a peer needs to read the whole pool. */
    public Exposure.Ucx exposure() {
        return requireNonNull(exposure);
    }

    @Override
    public Reader open(Peer prefill, String sessionId, Exposure theirs) throws IOException {
        Exposure.Ucx source = theirs.ucx();
        if (source == null) {
            throw new IOException(prefill.url() + " does not offer ucx; start it with --kv-transport ucx too");
        }
        return new Reader() {
            @Override
            public String name() {
                return "ucx";
            }

            @Override
            public CompletionStage<?> read(Block block, Destination destination) {
                return destination.fillInRuns(block, theirs, run -> {
                    long registration =
                            requireNonNull(registrations.get(run.to().memory()));
                    var read = new UcxLink.Read(prefill.epoch(), source, run, registration, new CompletableFuture<>());
                    requireNonNull(progress).submit(read);
                    return read.result();
                });
            }

            @Override
            public void close() {}
        };
    }

    @Override
    public void close() {
        if (progress != null) {
            progress.close();
        }
        if (progress == null || progress.stopped()) {
            registrations.forEach((part, registration) -> {
                part.bindThread();
                ucp.unregister(context, registration);
            });
            ucp.destroyContext(context);
        }
    }
}
