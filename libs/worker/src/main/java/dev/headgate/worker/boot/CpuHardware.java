package dev.headgate.worker.boot;

import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.launch.ComputeType;
import dev.headgate.launch.Flags;
import dev.headgate.launch.HostMemory;
import dev.headgate.launch.Niceness;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.launch.TransportKind;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolMemory;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.InProcessCollectives;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.cpu.CpuDevice;
import dev.headgate.runtime.cpu.CpuMemory;
import dev.headgate.runtime.cpu.product.KernelSet;
import dev.headgate.worker.weights.WeightCache;
import dev.headgate.worker.weights.WeightPacker;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Optional;
import java.util.function.DoubleConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The host's cores and memory. */
final class CpuHardware implements Hardware {
    private final String reason;
    private final KernelSet kernels;
    private final WeightCache cache;
    private final List<Collectives> collectives;
    private final List<CpuDevice> devices;

    /** @param reason why this worker has no GPU */
    CpuHardware(Settings settings, String reason) {
        Niceness.lowerForKernels();
        this(settings, reason, settings.get(Flags.TP_SIZE));
    }

    private CpuHardware(Settings settings, String reason, int ranks) {
        if (settings.get(Flags.KV_TRANSPORT) == TransportKind.CUDA_IPC) {
            throw new StartupException("--kv-transport cuda-ipc needs a GPU, but " + reason);
        }

        this.reason = reason;
        try {
            this.kernels = KernelSet.ofThisHost(settings.get(Flags.DTYPE) != ComputeType.FLOAT32);
        } catch (IllegalArgumentException e) {
            throw new StartupException(String.valueOf(e.getMessage()), e);
        }
        this.cache = new WeightCache(
                settings.get(Flags.WEIGHT_CACHE_DIR).orElseGet(() -> Hardware.userCache("weights")),
                settings.get(Flags.WEIGHT_CACHE_SIZE));
        this.collectives = InProcessCollectives.connect(ranks);
        int threads = Math.max(1, settings.get(Flags.THREADS) / collectives.size());
        this.devices = collectives.stream()
                .map(end -> new CpuDevice(threads, end, kernels))
                .toList();
    }

    /** The same cores as one rank, with kernels of its own, whose numerics are no part of the fingerprint. */
    CpuHardware forDraftModel(Settings settings) {
        return new CpuHardware(settings, reason, 1);
    }

    String reason() {
        return reason;
    }

    List<String> warnings() {
        return kernels.warnings();
    }

    @Override
    public List<CpuDevice> devices() {
        return devices;
    }

    @Override
    public List<Collectives> collectives() {
        return collectives;
    }

    @Override
    public Footprint footprint(Model model, Weights weights) {
        return Footprint.onCpu(model, weights, devices.size());
    }

    @Override
    public int defaultChunkTokens() {
        return ModelSetup.CPU_CHUNK_TOKENS;
    }

    @Override
    public PoolShape sizePool(ModelSetup setup, Footprint footprint) {
        return setup.poolOnHost(footprint, HostMemory.availableBytes());
    }

    @Override
    public Pool allocatePool(PoolShape shape, PoolExport export) {
        long bytes = shape.ofRank(devices.size()).bytes();
        int copies = devices.size() / shape.layout().partsAmong(devices.size());
        Optional<MemorySegment> shared = export.share(shape.bytes());
        // Only the first holder of each part is read from outside.
        List<CpuMemory> memories = IntStream.range(0, devices.size())
                .mapToObj(rank -> shared.filter(_ -> rank % copies == 0)
                        .map(file -> new CpuMemory(file.asSlice(rank / copies * bytes, bytes)))
                        .orElseGet(() -> devices.get(rank).allocate(bytes)))
                .toList();
        return new Pool(
                memories,
                KvPool.ofRanks(
                        shape,
                        memories.stream()
                                .map(memory -> PoolMemory.of(memory.hostView()))
                                .toList()));
    }

    @Override
    public Loaded load(
            Model model, Weights weights, @Nullable Checkpoint checkpoint, DoubleConsumer progress, Compiler compiler) {
        var packer = new WeightPacker(
                weights,
                devices.stream().map(CpuDevice::weights).toList(),
                () -> Footprint.digest(model, weights),
                progress);
        Program program = compiler.compile(packer::forRank);
        return new Loaded(
                program,
                checkpoint == null || cache.capacityBytes() == 0 ? packer.pack() : packer.share(cache, checkpoint));
    }

    @Override
    public MemorySegment allocateHostCache(long bytes) {
        return devices.getFirst().allocate(bytes).hostView().fill((byte) 0);
    }
}
