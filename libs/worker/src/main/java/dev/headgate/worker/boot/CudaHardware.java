package dev.headgate.worker.boot;

import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.launch.TransportKind;
import dev.headgate.launch.Units;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.cuda.Cuda;
import dev.headgate.runtime.cuda.CudaDevice;
import dev.headgate.runtime.cuda.CudaException;
import dev.headgate.runtime.cuda.CudaMemory;
import dev.headgate.runtime.cuda.LinkCheck;
import dev.headgate.runtime.cuda.NvidiaCuda;
import dev.headgate.worker.transport.DevicePoolMemory;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.DoubleConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A GPU for each rank, or this worker's share of each. */
final class CudaHardware implements Hardware {

    /** For pages that http2 serves. A transfer session reads four at a time. */
    private static final int SEND_BUFFERS = 32;

    private final List<Cuda> gpus;
    private final ElementType type;
    private final Duration patience;
    private final List<Collectives> collectives;
    private final List<CudaDevice> devices;

    CudaHardware(Settings settings, List<Cuda> gpus, Consumer<CudaException> onFailure) {
        if (settings.get(Flags.KV_TRANSPORT) == TransportKind.SHM) {
            throw new StartupException("--kv-transport shm needs pages in host memory; on a GPU use cuda-ipc or http2");
        }

        this.gpus = gpus;
        this.patience = settings.get(Flags.WATCHDOG_TIMEOUT);
        this.type = ModelSetup.gpuType(settings);
        this.collectives = gpus.size() == 1
                ? List.of(Collectives.alone())
                : bounded("the first sum across the GPUs", () -> {
                    List<Collectives> ends = gpus.getFirst().connect(gpus);
                    LinkCheck.run(gpus, ends);
                    return ends;
                });
        // No batch is larger, so no larger graph would run.
        int graphBatch = Math.min(settings.get(Flags.CUDA_GRAPH_MAX_BS), settings.get(Flags.MAX_RUNNING_REQUESTS));
        this.devices = collectives.stream()
                .map(end -> new CudaDevice(gpus.get(end.rank().index()), end, type, graphBatch, onFailure))
                .toList();
    }

    static Cuda openDriver(Settings settings, int ordinal) {
        if (settings.get(Flags.TP_SIZE) > 1 && ordinal == settings.get(Flags.BASE_GPU_ID)) {
            NvidiaCuda.loadEagerly();
        }
        return BackendLoader.openGpu(ordinal);
    }

    @Override
    public List<CudaDevice> devices() {
        return devices;
    }

    @Override
    public List<Collectives> collectives() {
        return collectives;
    }

    @Override
    public Footprint footprint(Model model, Weights weights) {
        return Footprint.onGpu(model, weights, devices.size(), type);
    }

    @Override
    public int defaultChunkTokens() {
        return ModelSetup.GPU_CHUNK_TOKENS;
    }

    @Override
    public PoolShape sizePool(ModelSetup setup, Footprint footprint) {
        Cuda.Card smallest = Collections.min(
                gpus.stream().map(Cuda::card).toList(), Comparator.comparingLong(Cuda.Card::totalBytes));
        long free = gpus.stream().mapToLong(Cuda::freeBytes).min().orElseThrow();
        return setup.poolOnGpu(footprint, smallest.name(), smallest.totalBytes(), free);
    }

    @Override
    public Pool allocatePool(PoolShape shape, PoolExport export) {
        long bytes = shape.ofRank(devices.size()).bytes();
        List<CudaMemory> memories =
                devices.stream().map(device -> device.allocate(bytes)).toList();
        int parts = shape.layout().partsAmong(devices.size());
        export.publish(() -> {
            ByteBuffer handles = ByteBuffer.allocate(parts * CudaMemory.EXPORTED_BYTES);
            IntStream.range(0, parts)
                    .forEach(part -> handles.put(
                            memories.get(part * memories.size() / parts).export()));
            return handles.array();
        });
        KvPool blocks = KvPool.ofRanks(
                shape, memories.stream().map(DevicePoolMemory::new).toList());
        blocks.sendThrough(pinned(SEND_BUFFERS * blocks.blockBytes(Block.Kind.PAGE)));
        return new Pool(memories, blocks);
    }

    private MemorySegment pinned(long bytes) {
        MemorySegment pinned = devices.getFirst().allocateHostCache(bytes);
        devices.stream().skip(1).forEach(device -> device.shareHostCache(pinned));
        return pinned;
    }

    @Override
    public Loaded load(
            Model model, Weights weights, @Nullable Checkpoint checkpoint, DoubleConsumer progress, Compiler compiler) {
        if (devices.size() == 1) {
            return new Loaded(compiler.compile(_ -> weights.reporting(progress)), weights.digest());
        }
        // Alongside the ranks, so that the checkpoint is read from the disk once.
        CompletableFuture<String> digest = CompletableFuture.supplyAsync(() -> Footprint.digest(model, weights));
        Program program = compiler.compile(rank -> weights.forRank().reporting(rank == 0 ? progress : _ -> {}));
        return new Loaded(program, digest.join());
    }

    @Override
    public MemorySegment allocateHostCache(long bytes) {
        try {
            return pinned(bytes);
        } catch (CudaException e) {
            throw new StartupException(
                    "the host cache of " + Units.formatBytes(bytes) + " cannot be pinned: " + e.getMessage(), e);
        }
    }

    @Override
    public <T> T bounded(String what, Supplier<T> work) {
        try {
            return CompletableFuture.supplyAsync(
                            work,
                            task -> Thread.ofPlatform()
                                    .daemon()
                                    .name("gpu-start")
                                    .start(task))
                    .orTimeout(patience.toMillis(), TimeUnit.MILLISECONDS)
                    .join();
        } catch (CompletionException e) {
            if (e.getCause() instanceof TimeoutException) {
                throw new StartupException(
                        what + " did not end within --watchdog-timeout; "
                                + (gpus.size() > 1 ? LinkCheck.ADVICE : "look for Xid errors in the kernel's log"),
                        e);
            }
            throw e.getCause() instanceof RuntimeException cause ? cause : e;
        }
    }
}
