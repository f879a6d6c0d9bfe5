package dev.headgate.worker.boot;

import dev.headgate.engine.Engine;
import dev.headgate.engine.Limits;
import dev.headgate.engine.cache.Background;
import dev.headgate.engine.cache.TieredCache;
import dev.headgate.engine.cache.Tiers;
import dev.headgate.engine.draft.Speculation;
import dev.headgate.engine.grammar.Grammars;
import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.engine.pace.Pace;
import dev.headgate.launch.DeviceKind;
import dev.headgate.launch.Flags;
import dev.headgate.launch.LoadFormat;
import dev.headgate.launch.Ports;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.launch.TransportKind;
import dev.headgate.launch.Units;
import dev.headgate.launch.WritePolicy;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.modelfiles.Tokenizer;
import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Startup;
import dev.headgate.protocol.message.TierUse;
import dev.headgate.protocol.transport.SharedPoolFile;
import dev.headgate.protocol.transport.UcxException;
import dev.headgate.protocol.transport.UcxTransport;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.RankFailure;
import dev.headgate.runtime.RankGroup;
import dev.headgate.runtime.cuda.Cuda;
import dev.headgate.runtime.cuda.CudaException;
import dev.headgate.runtime.cuda.NvidiaCuda;
import dev.headgate.worker.Backend;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.DoubleConsumer;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** Loads the model that the settings name. All that can be refused is checked before the first weight is read. */
public final class BackendLoader implements AutoCloseable {
    private static final Logger LOG = Logger.getLogger(BackendLoader.class);

    private final Settings settings;
    private final IntFunction<Cuda> gpus;
    private final PoolExport export;
    private final boolean decodes;
    private volatile @Nullable TieredCache cache;
    private volatile @Nullable RankGroup ranks;
    private volatile @Nullable UcxTransport ucx;

    public BackendLoader(Settings settings, LoadReport.Identity identity) {
        this(settings, identity, ordinal -> CudaHardware.openDriver(settings, ordinal));
    }

    /** @param gpus opens a GPU by its number */
    public BackendLoader(Settings settings, LoadReport.Identity identity, IntFunction<Cuda> gpus) {
        this.settings = settings;
        this.gpus = gpus;
        this.decodes = identity.role() == LoadReport.Role.DECODE;
        this.export = new PoolExport(settings, identity);
    }

    /** Compiled kernels are kept in the user's cache folder. */
    public static Cuda openGpu(int ordinal) {
        return NvidiaCuda.open(ordinal, Hardware.userCache("kernels"));
    }

    public Backend load(Runnable wake, Consumer<CudaException> onDeviceFailure) {
        return load(wake, onDeviceFailure, _ -> {});
    }

    /**
     * @param wake rouses the thread that will step the engine
     * @param onDeviceFailure hears of a failure outside a step, on any thread
     * @param progress hears how far the start has come, on any thread
     */
    public Backend load(Runnable wake, Consumer<CudaException> onDeviceFailure, Consumer<Startup> progress) {
        try {
            return load(hardware(onDeviceFailure), wake, progress);
        } catch (CudaException e) {
            throw new StartupException("--device cuda: " + e.getMessage(), e);
        } catch (RankFailure e) {
            boolean explained = e.getCause() instanceof CudaException || e.getCause() instanceof ModelFileException;
            throw explained ? new StartupException(String.valueOf(e.getMessage()), e) : e;
        } catch (UcxException e) {
            throw new StartupException("--kv-transport ucx: " + e.getMessage(), e);
        }
    }

    private Hardware hardware(Consumer<CudaException> onFailure) {
        DeviceKind kind = settings.get(Flags.DEVICE);
        if (kind == DeviceKind.CPU) {
            return new CpuHardware(settings, "--device is cpu");
        }
        int first = settings.get(Flags.BASE_GPU_ID);
        List<Cuda> opened = new ArrayList<>();
        try {
            opened.add(gpus.apply(first));
        } catch (CudaException.Absent e) {
            if (kind == DeviceKind.CUDA) {
                throw e;
            }
            return new CpuHardware(settings, String.valueOf(e.getMessage()));
        }
        int count = settings.get(Flags.TP_SIZE);
        try {
            IntStream.range(first + 1, first + count).forEach(ordinal -> opened.add(gpus.apply(ordinal)));
        } catch (CudaException e) {
            throw new StartupException(
                    "--tp-size " + count + " needs GPUs " + first + " to " + (first + count - 1) + ", but "
                            + e.getMessage(),
                    e);
        }
        return new CudaHardware(settings, opened, onFailure);
    }

    private Backend load(Hardware hardware, Runnable wake, Consumer<Startup> progress) {
        Function<Startup.Phase, DoubleConsumer> during = phase -> share -> progress.accept(Startup.of(phase, share));
        DoubleConsumer downloaded = during.apply(Startup.Phase.DOWNLOAD);
        ModelSetup setup = ModelSetup.read(settings);
        if (hardware instanceof CpuHardware cpu) {
            setup.requireNoGpu(cpu.reason());
        } else {
            setup.requireNoCpu();
        }
        ModelConfig config = setup.config();
        Model model = setup.model();
        SharedPoolFile.reclaim(settings.get(Flags.SHM_DIR));
        TierSizing tierSizing = TierSizing.of(settings);
        tierSizing.checkEarly(model.layout());
        UcxTransport remote = settings.get(Flags.KV_TRANSPORT) == TransportKind.UCX
                ? UcxTransport.load(hardware instanceof CudaHardware, Ports.isLoopback(settings.get(Flags.HOST)))
                : null;
        ucx = remote;
        ModelFolder folder = ModelSetup.folder(settings, ModelFolder.Contents.WITHOUT_WEIGHTS);
        List<byte[]> tokenTexts = Tokenizer.textOfTokens(folder);
        Speculation speculation = decodes ? SpeculationSetup.load(setup, tokenTexts, hardware) : Speculation.NONE;
        Checkpoint checkpoint = settings.get(Flags.LOAD_FORMAT) == LoadFormat.DUMMY
                ? null
                : Checkpoint.open(ModelSetup.folder(settings, ModelFolder.Contents.WITH_WEIGHTS, downloaded));
        Weights weights = setup.narrowed(checkpoint == null ? Weights.dummy() : model.weights(checkpoint));
        var grammars = new Grammars(tokenTexts);
        Footprint footprint = hardware.footprint(model, weights);
        PoolShape shape = hardware.sizePool(setup, footprint);
        long hostCacheBytes = tierSizing.hostBytes(
                shape,
                hardware instanceof CpuHardware
                        ? setup.ranks()
                                * (footprint.weightBytes()
                                        + shape.ofRank(setup.ranks()).bytes())
                        : 0);
        Limits limits = setup.limits(shape, hardware.defaultChunkTokens());

        Device device = hardware.devices().getFirst();
        Hardware.Pool pool = hardware.allocatePool(shape, export);
        if (remote != null) {
            remote.register(pool.blocks().memory().parts());
        }
        DoubleConsumer loading = during.apply(Startup.Phase.LOAD);
        loading.accept(0);
        var group = new RankGroup(hardware.collectives());
        ranks = group;
        Hardware.Loaded loaded = hardware.load(
                model,
                weights,
                checkpoint,
                loading,
                weightsOfRank -> group.compile(rank -> model.compile(
                        hardware.devices().get(rank),
                        weightsOfRank.apply(rank),
                        pool.blocks().shape(),
                        pool.memories().get(rank),
                        limits.maxStepTokens())));
        Program program = loaded.program();
        MemorySegment hostCache = hostCacheBytes == 0 ? MemorySegment.NULL : hardware.allocateHostCache(hostCacheBytes);

        Supplier<Pace> paces = () -> new Pace(limits.chunkTokens(), model.attentionParityTokens(), System::nanoTime);
        Function<Pace, Engine> throwaway = fresh -> new Engine(program, pool.blocks(), limits, fresh, () -> {});
        Pace pace = hardware.bounded(
                "the warm-up", () -> new WarmUp(paces, throwaway, limits).run(during.apply(Startup.Phase.WARM_UP)));
        settings.get(Flags.INITIAL_PREFILL_RATE).ifPresent(pace::assumePrefillRate);

        if (hardware instanceof CpuHardware cpu) {
            LOG.infof("Running on the CPU: %s", cpu.reason());
            cpu.warnings().forEach(LOG::warn);
        }
        setup.warnings(hardware instanceof CudaHardware, limits).forEach(LOG::warn);
        folder.warnings().forEach(LOG::warn);
        weights.warnings().forEach(LOG::warn);
        if (!footprint.unusedTensors().isEmpty()) {
            LOG.warnf(
                    "%s may not match the checkpoint: %d tensors are not used, such as %s",
                    config.origin(),
                    footprint.unusedTensors().size(),
                    footprint.unusedTensors().getFirst());
        }
        LOG.infof(
                "Loaded %s on %s: weights %s, KV pool %d tokens (%s%s), sequences up to %d tokens",
                config.modelType(),
                (setup.ranks() > 1 ? setup.ranks() + " ranks of " : "") + device.description(),
                PoolSizing.mebibytes(setup.ranks() * footprint.weightBytes()),
                shape.pages() * shape.layout().pageTokens(),
                PoolSizing.mebibytes(shape.bytes()),
                export.shared() ? ", shared" : "",
                limits.sequenceTokens());
        var fingerprint = new Fingerprint(
                Protocol.VERSION,
                Fingerprint.ofConfig(config.canonicalJson()),
                loaded.digest(),
                device.numerics(),
                shape.layout());
        var tiers = new Tiers(
                Background.ofPlatform(),
                hostCache,
                settings.get(Flags.HICACHE_WRITE_POLICY) == WritePolicy.WRITE_BACK,
                settings.get(Flags.HICACHE_DIR)
                        .map(disk -> new Tiers.Disk(disk, tierSizing.diskBytes(), fingerprint.space()))
                        .orElse(null),
                LOG::warn);
        var engine = new Engine(program, pool.blocks(), tiers, limits, grammars, speculation, pace, wake);
        cache = engine.cache();
        logTiers(engine.cache().use(), shape.layout());
        return new Backend(engine, pool.blocks(), fingerprint, limits, setup.ranks(), remote, device.kernels());
    }

    private void logTiers(List<TierUse> tiers, CacheLayout layout) {
        for (TierUse use : tiers) {
            if (use.tier() == Tier.HOST) {
                LOG.infof(
                        "Host cache: %s, for up to %d tokens",
                        Units.formatBytes(use.capacityBytes()),
                        use.capacityBytes() / layout.blockBytes(Block.Kind.PAGE) * layout.pageTokens());
            } else if (use.tier() == Tier.DISK) {
                LOG.infof(
                        "Disk cache: %s holds %s of at most %s",
                        settings.get(Flags.HICACHE_DIR).orElseThrow(),
                        Units.formatBytes(use.usedBytes()),
                        Units.formatBytes(use.capacityBytes()));
            }
        }
    }

    @Override
    public void close() throws IOException {
        Optional.ofNullable(cache).ifPresent(TieredCache::close);
        Optional.ofNullable(ucx).ifPresent(UcxTransport::close);
        Optional.ofNullable(ranks).ifPresent(RankGroup::close);
        export.close();
    }
}
