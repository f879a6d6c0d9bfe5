package dev.headgate.worker;

import dev.headgate.engine.Engine;
import dev.headgate.engine.Limits;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.transport.UcxTransport;
import org.jspecify.annotations.Nullable;

/**
 * A loaded model, ready for jobs.
 *
 * @param ucx null unless {@code --kv-transport} names it
 * @param kernels names the device's product kernels
 */
public record Backend(
        Engine engine,
        KvPool pool,
        Fingerprint fingerprint,
        Limits limits,
        int ranks,
        @Nullable UcxTransport ucx,
        @Nullable String kernels) {
    public Backend(
            Engine engine, KvPool pool, Fingerprint fingerprint, Limits limits, int ranks, @Nullable UcxTransport ucx) {
        this(engine, pool, fingerprint, limits, ranks, ucx, null);
    }

    public Exposure exposure() {
        return Exposure.of(pool, ucx == null ? null : ucx.exposure());
    }

    LoadReport.Capacity capacity() {
        PoolShape shape = pool.shape();
        return new LoadReport.Capacity(
                fingerprint,
                ranks,
                shape.pages(),
                shape.layout().pageTokens(),
                limits.sequenceTokens(),
                limits.runningRequests(),
                limits.chunkTokens(),
                kernels);
    }
}
