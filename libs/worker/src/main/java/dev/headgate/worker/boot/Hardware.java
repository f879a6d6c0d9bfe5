package dev.headgate.worker.boot;

import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.Program;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.function.DoubleConsumer;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A device for each of a worker's ranks, and the decisions that depend on their kind. */
sealed interface Hardware permits CpuHardware, CudaHardware {
    /** One pool, as each rank's kernels see it and as the cache and the KV transfer do. */
    record Pool(List<? extends Device.Memory> memories, KvPool blocks) {}

    static Path userCache(String name) {
        String cache = System.getenv().getOrDefault("XDG_CACHE_HOME", "");
        String home = System.getenv().getOrDefault("HOME", System.getProperty("user.home"));
        Path root = cache.isEmpty() ? Path.of(home, ".cache") : Path.of(cache);
        return root.resolve("headgate").resolve(name);
    }

    List<? extends Device> devices();

    List<Collectives> collectives();

    Footprint footprint(Model model, Weights weights);

    int defaultChunkTokens();

    /** @throws StartupException if the weights, the pool and a step do not fit */
    PoolShape sizePool(ModelSetup setup, Footprint footprint);

    Pool allocatePool(PoolShape shape, PoolExport export);

    record Loaded(Program program, String digest) {}

    /** Compiles the model on every rank, with the weights that it is given for each. */
    interface Compiler {
        Program compile(IntFunction<Weights> weightsOfRank);
    }

    /** @param checkpoint where the weights come from, unless they are random */
    Loaded load(
            Model model, Weights weights, @Nullable Checkpoint checkpoint, DoubleConsumer progress, Compiler compiler);

    /** The host tier's memory, resident at once: a shortage shows at start-up, and other processes see it as taken. */
    MemorySegment allocateHostCache(long bytes);

    /** Runs a part of the start in which the device could hang, and gives up on it in time. */
    default <T> T bounded(String what, Supplier<T> work) {
        return work.get();
    }
}
