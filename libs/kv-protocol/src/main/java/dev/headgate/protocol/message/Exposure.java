package dev.headgate.protocol.message;

import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.RankMemory;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How a prefill worker's pool lies in memory, for the transports that read it without that worker's help. Each block is
 * cut into {@code parts} equal runs, and each run lies at the block's offset divided by {@code parts} in its own part.
 *
 * @param ucx null unless the worker offers that transport
 */
public record Exposure(int parts, long partBytes, @Nullable Ucx ucx) {
    /** Of a pool that only its owner can read. */
    public static final Exposure NONE = new Exposure(1, 0, null);

    /** The address of a UCX worker, and each part's region. */
    public record Ucx(byte[] worker, List<Region> regions) {}

    /** @param key a packed remote key */
    public record Region(long address, byte[] key) {}

    public Exposure {
        if (parts < 1 || (ucx != null && ucx.regions().size() != parts)) {
            throw new IllegalArgumentException("a pool cannot have these " + parts + " parts");
        }
    }

    public static Exposure of(KvPool pool, @Nullable Ucx ucx) {
        List<RankMemory> parts = pool.memory().parts();
        return new Exposure(parts.size(), parts.getFirst().bytes(), ucx);
    }
}
