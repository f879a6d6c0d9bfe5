package dev.headgate.protocol.transport;

import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.http.ClusterSecret;
import dev.headgate.protocol.http.Http2Network;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.message.Exposure;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A transport from one pool to another, both in this process. */
final class TransportPair implements AutoCloseable {
    /** libucp is optional, so only scripts/cluster-check asks for it. */
    static final List<String> NAMES =
            Boolean.getBoolean("headgate.ucx") ? List.of("shm", "http2", "ucx") : List.of("shm", "http2");

    final KvTransport transport;
    final Exposure exposure;
    private final List<UcxTransport> ucx = new ArrayList<>();

    TransportPair(String name, KvPool from, KvPool to, Path folder, VertxLoop loop, ClusterSecret secret) {
        exposure = Exposure.of(from, name.equals("ucx") ? ucx(from).exposure() : null);
        transport = switch (name) {
            case "shm" -> new ShmTransport(folder);
            case "http2" -> new Http2Transport(loop, new Http2Network(loop, secret));
            default -> ucx(to);
        };
    }

    private UcxTransport ucx(KvPool pool) {
        ucx.add(UcxTransport.load(false, true));
        ucx.getLast().register(pool.memory().parts());
        return ucx.getLast();
    }

    @Override
    public void close() {
        ucx.reversed().forEach(UcxTransport::close);
    }
}
