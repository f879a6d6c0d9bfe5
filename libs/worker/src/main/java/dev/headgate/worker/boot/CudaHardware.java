package dev.headgate.worker.boot;

import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.launch.TransportKind;
import dev.headgate.launch.Units;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cuda.Cuda;
import dev.headgate.runtime.cuda.CudaDevice;
import dev.headgate.runtime.cuda.CudaException;
import dev.headgate.runtime.cuda.CudaMemory;
import dev.headgate.runtime.cuda.NvidiaCuda;
import dev.headgate.worker.transport.DevicePoolMemory;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.function.Consumer;

/** One GPU, or this worker's share of one. */
final class CudaHardware implements Hardware {

    private final Cuda cuda;
    private final ElementType type;
    private final CudaDevice device;

    CudaHardware(Settings settings, Cuda cuda, Consumer<CudaException> onFailure) {
        if (settings.get(Flags.KV_TRANSPORT) == TransportKind.SHM) {
            throw new StartupException("--kv-transport shm needs pages in host memory; on a GPU use cuda-ipc or http2");
        }

        this.cuda = cuda;
        this.type = Blueprint.gpuType(settings);
        this.device = new CudaDevice(cuda, type, settings.get(Flags.CUDA_GRAPH_MAX_BS), onFailure);
    }

    /** Compiled kernels are kept in the user's cache folder. */
    static Cuda openDriver(int ordinal) {
        String cache = System.getenv().getOrDefault("XDG_CACHE_HOME", "");
        Path root = cache.isEmpty() ? Path.of(System.getProperty("user.home"), ".cache") : Path.of(cache);
        return NvidiaCuda.open(ordinal, root.resolve("headgate").resolve("kernels"));
    }

    @Override
    public Device device() {
        return device;
    }

    @Override
    public Footprint footprint(Model model, Weights weights) {
        return Footprint.onGpu(model, weights, type);
    }

    @Override
    public int defaultChunkTokens() {
        return Blueprint.GPU_CHUNK_TOKENS;
    }

    @Override
    public PoolShape sizePool(Blueprint blueprint, Footprint footprint) {
        return blueprint.poolOnGpu(footprint, cuda.card().name(), cuda.card().totalBytes(), cuda.freeBytes());
    }

    @Override
    public Pool allocatePool(PoolShape shape, PoolExport export) {
        CudaMemory memory = device.allocate(shape.bytes());
        export.publish(memory::export);
        return new Pool(memory, new KvPool(shape, new DevicePoolMemory(memory)));
    }

    @Override
    public MemorySegment allocateHostCache(long bytes) {
        try {
            return device.allocateHostCache(bytes);
        } catch (CudaException e) {
            throw new StartupException(
                    "the host cache of " + Units.formatBytes(bytes) + " cannot be pinned: " + e.getMessage(), e);
        }
    }
}
