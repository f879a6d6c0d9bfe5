package dev.headgate.worker.boot;

import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.launch.Flags;
import dev.headgate.launch.HostMemory;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.launch.TransportKind;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.cpu.CpuDevice;
import dev.headgate.runtime.cpu.CpuMemory;
import java.lang.foreign.MemorySegment;

/** The host's cores and memory. */
final class CpuHardware implements Hardware {
    private final String reason;
    private final CpuDevice device;

    /** @param reason why this worker has no GPU */
    CpuHardware(Settings settings, String reason) {
        if (settings.get(Flags.KV_TRANSPORT) == TransportKind.CUDA_IPC) {
            throw new StartupException("--kv-transport cuda-ipc needs a GPU, but " + reason);
        }

        this.reason = reason;
        // Before the compute threads are made, so that they inherit it.
        ThreadPriority.lower();
        this.device = new CpuDevice(settings.get(Flags.THREADS));
    }

    String reason() {
        return reason;
    }

    @Override
    public Device device() {
        return device;
    }

    @Override
    public Footprint footprint(Model model, Weights weights) {
        return Footprint.onCpu(model, weights);
    }

    @Override
    public int defaultChunkTokens() {
        return Blueprint.CPU_CHUNK_TOKENS;
    }

    @Override
    public PoolShape sizePool(Blueprint blueprint, Footprint footprint) {
        return blueprint.poolOnHost(footprint, HostMemory.availableBytes());
    }

    @Override
    public Pool allocatePool(PoolShape shape, PoolExport export) {
        CpuMemory memory =
                export.share(shape.bytes()).map(CpuMemory::new).orElseGet(() -> device.allocate(shape.bytes()));
        return new Pool(memory, new KvPool(shape, memory.hostView()));
    }

    @Override
    public MemorySegment allocateHostCache(long bytes) {
        return device.allocate(bytes).hostView().fill((byte) 0);
    }
}
