package dev.headgate.worker.boot;

import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.Device;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** A device for each of a worker's ranks, and the decisions that depend on their kind. */
sealed interface Hardware permits CpuHardware, CudaHardware {
    /** One pool, as each rank's kernels see it and as the cache and the hand-over do. */
    record Pool(List<? extends Device.Memory> memories, KvPool blocks) {}

    List<? extends Device> devices();

    List<Collectives> collectives();

    Footprint footprint(Model model, Weights weights);

    int defaultChunkTokens();

    /** @throws StartupException if the weights, the pool and a step do not fit */
    PoolShape sizePool(Blueprint blueprint, Footprint footprint);

    Pool allocatePool(PoolShape shape, PoolExport export);

    /** The host tier's memory, resident at once: a shortage shows at start-up, and other processes see it as taken. */
    MemorySegment allocateHostCache(long bytes);
}
