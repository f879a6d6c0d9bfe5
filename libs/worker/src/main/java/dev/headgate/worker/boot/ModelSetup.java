package dev.headgate.worker.boot;

import dev.headgate.engine.Limits;
import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.launch.ComputeType;
import dev.headgate.launch.Flags;
import dev.headgate.launch.IndexKeyType;
import dev.headgate.launch.Quantization;
import dev.headgate.launch.Setting;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.DoubleConsumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The model that the settings name, and what its memory comes to on a device. Start-up and {@code plan} both use it. */
record ModelSetup(Settings settings, ModelConfig config, Model model, int contextLength) {
    static final int CPU_CHUNK_TOKENS = 512;
    static final int GPU_CHUNK_TOKENS = 4096;

    private static final double GPU_FRACTION = 0.85;

    /** Of the memory that the weights leave, the most that recurrent states take by default. */
    private static final double GPU_STATE_SHARE = 0.5;

    private static final double HOST_STATE_SHARE = 0.16;

    /** The rest of the heap is for logits, requests and the service itself. */
    private static final double SCRATCH_SHARE_OF_HEAP = 0.5;

    /** Logits, graphs and the kernels that cuBLAS loads as it meets new shapes. */
    private static final long GPU_RESERVE_BYTES = 1L << 30;

    /** It needs no weights, so an unsupported model is refused before those are downloaded. */
    static ModelSetup read(Settings settings) {
        ModelConfig config =
                folder(settings, ModelFolder.Contents.WITHOUT_WEIGHTS).config();
        ElementType cacheType = switch (settings.get(Flags.KV_CACHE_DTYPE)) {
            case AUTO, BFLOAT16 -> ElementType.BFLOAT16;
            case FLOAT32 -> ElementType.FLOAT32;
            case FP8_E4M3 -> ElementType.FLOAT8_E4M3;
        };
        ElementType keyType = settings.get(Flags.INDEX_K_DTYPE)
                .map(type -> type == IndexKeyType.FP8_E4M3 ? ElementType.FLOAT8_E4M3 : ElementType.BFLOAT16)
                .orElse(cacheType == ElementType.FLOAT32 ? cacheType : ElementType.BFLOAT16);
        Model model = Model.of(config, cacheType, keyType);
        int length = settings.get(Flags.CONTEXT_LENGTH).orElse(model.contextLength());
        if (length > model.maxContextLength()) {
            throw new StartupException(
                    "--context-length " + length + " exceeds "
                            + (model.maxContextLength() > model.contextLength()
                                    ? "what the model's RoPE scaling gives, " + model.maxContextLength()
                                    : "the model's max_position_embeddings, " + model.contextLength()
                                            + "; if its card gives a rope_scaling for longer contexts, add that to config.json"));
        }
        requireDivisible(model, settings.get(Flags.TP_SIZE));
        return new ModelSetup(settings, config, model, length);
    }

    private static void requireDivisible(Model model, int ranks) {
        Optional<String> obstacle = model.indivisibleBy(ranks);
        if (obstacle.isPresent()) {
            throw new StartupException("--tp-size " + ranks + " does not divide this model, whose " + obstacle.get()
                    + "; the sizes that do: "
                    + IntStream.rangeClosed(1, Flags.MAX_RANKS)
                            .filter(size -> model.indivisibleBy(size).isEmpty())
                            .mapToObj(Integer::toString)
                            .collect(Collectors.joining(", ")));
        }
    }

    int ranks() {
        return settings.get(Flags.TP_SIZE);
    }

    static ModelFolder folder(Settings settings, ModelFolder.Contents contents) {
        return folder(settings, contents, _ -> {});
    }

    static ModelFolder folder(Settings settings, ModelFolder.Contents contents, DoubleConsumer downloadedShare) {
        return ModelFolder.resolve(
                settings.get(Flags.MODEL_PATH),
                settings.get(Flags.REVISION),
                contents,
                System.getenv(),
                System.err,
                downloadedShare);
    }

    static ElementType gpuType(Settings settings) {
        return settings.get(Flags.DTYPE) == ComputeType.FLOAT32 ? ElementType.FLOAT32 : ElementType.BFLOAT16;
    }

    /** @param reason why there is no GPU */
    void requireNoGpu(String reason) {
        if (model.needsGpu()) {
            throw new StartupException("--kv-cache-dtype fp8_e4m3 needs a GPU with this model, but " + reason);
        }
    }

    void requireNoCpu() {
        if (settings.get(Flags.QUANTIZATION) != Quantization.NONE) {
            throw new StartupException("--quantization int8 runs only on a CPU; add --device cpu, or leave it out");
        }
    }

    /** What the settings ask for in vain, with this model and this pool. */
    List<String> warnings(boolean onGpu, Limits limits) {
        List<String> warnings = new ArrayList<>();
        List<Setting<?>> idle = onGpu
                ? List.of(Flags.THREADS, Flags.WEIGHT_CACHE_DIR, Flags.WEIGHT_CACHE_SIZE)
                : List.of(Flags.CUDA_GRAPH_MAX_BS, Flags.BASE_GPU_ID);
        idle.stream()
                .filter(settings::isGiven)
                .forEach(setting -> warnings.add(setting + " has no effect on a " + (onGpu ? "GPU" : "CPU")));
        if (settings.isGiven(Flags.INDEX_K_DTYPE) && !config.has("index_topk")) {
            warnings.add("--index-k-dtype has no effect on a model without an indexer");
        }
        if (settings.get(Flags.CONTEXT_LENGTH).isPresent() && limits.sequenceTokens() < contextLength) {
            warnings.add("--context-length is " + contextLength + ", but the KV pool holds only "
                    + limits.sequenceTokens() + " tokens; raise --max-total-tokens or --mem-fraction-static");
        }
        return warnings;
    }

    Weights narrowed(Weights stored) {
        return settings.get(Flags.QUANTIZATION) == Quantization.INT8 ? stored.quantized() : stored;
    }

    Limits limits(PoolShape pool, int defaultChunkTokens) {
        return new Limits(
                model.vocabulary(),
                Math.min(contextLength, pool.pages() * pool.layout().pageTokens()),
                chunkTokens(pool, defaultChunkTokens),
                running(pool),
                settings.get(Flags.MAX_QUEUED_REQUESTS));
    }

    private int chunkTokens(PoolShape pool, int byDefault) {
        return Math.min(
                settings.get(Flags.CHUNKED_PREFILL_SIZE).orElse(byDefault),
                pool.pages() * pool.layout().pageTokens());
    }

    /** One rank's activations in the largest step. */
    long scratchBytes(Footprint footprint, int defaultChunkTokens) {
        return footprint.scratchBytesPerToken()
                * ((long) settings.get(Flags.CHUNKED_PREFILL_SIZE).orElse(defaultChunkTokens) + running());
    }

    /** @throws StartupException if it does not fit */
    PoolShape poolOnHost(Footprint footprint, long availableBytes) {
        PoolShape pool = whole(sizing(
                ranks(),
                footprint,
                availableBytes,
                runningWithin(ranks(), HOST_STATE_SHARE * (availableBytes - ranks() * footprint.weightBytes())),
                settings.get(Flags.MAX_TOTAL_TOKENS),
                settings.get(Flags.MEM_FRACTION_STATIC)));
        long rows = (long) chunkTokens(pool, CPU_CHUNK_TOKENS) + running(pool);
        long scratchBytes = footprint.scratchBytesPerToken() * rows * ranks();
        long heapBytes = Runtime.getRuntime().maxMemory();
        if (scratchBytes > SCRATCH_SHARE_OF_HEAP * heapBytes) {
            throw new StartupException("not enough memory: steps of " + rows + " tokens need "
                    + PoolSizing.mebibytes(scratchBytes) + ", over half of the " + PoolSizing.mebibytes(heapBytes)
                    + " heap; lower --chunked-prefill-size, or raise -Xmx in HEADGATE_JAVA_OPTS");
        }
        return pool;
    }

    /**
     * The fraction is of the whole card, since what is free depends on how far a neighbour has come with loading.
     *
     * @throws StartupException if it does not fit
     */
    PoolShape poolOnGpu(Footprint footprint, String card, long totalBytes, long freeBytes) {
        long available = Math.max(0, freeBytes - scratchBytes(footprint, GPU_CHUNK_TOKENS) - GPU_RESERVE_BYTES);
        Optional<Double> fraction = settings.get(Flags.MEM_FRACTION_STATIC);
        long budget = (long) (totalBytes * fraction.orElse(GPU_FRACTION / settings.get(Flags.WORKERS_PER_GPU)));
        CacheLayout layout = model.layout().heldBy(1, ranks());
        int running = runningWithin(1, GPU_STATE_SHARE * (budget - footprint.weightBytes()));
        int tokens = settings.get(Flags.MAX_TOTAL_TOKENS).orElseGet(() -> {
            PoolSizing empty = sizing(1, footprint, available, running, Optional.empty(), Optional.empty());
            if (budget <= empty.fixedBytes()) {
                throw new StartupException(
                        "not enough GPU memory: " + empty.fixedParts() + " exceed this worker's share of " + card
                                + ", " + PoolSizing.mebibytes(budget)
                                + (empty.fixedBytes() < totalBytes
                                        ? "; give each worker a GPU of its own, or raise --mem-fraction-static"
                                        : "; it needs a larger GPU, or a higher --tp-size"));
            }
            long usable = fraction.isPresent() ? budget : Math.min(budget, available - PoolSizing.RUNTIME_BYTES);
            long pages = (usable - empty.fixedBytes()) / layout.blockBytes(Block.Kind.PAGE);
            long mostOfUse = (long) running * layout.pagesFor(contextLength);
            return Math.clamp(Math.min(pages, mostOfUse), 1, Integer.MAX_VALUE / layout.pageTokens())
                    * layout.pageTokens();
        });
        return whole(sizing(1, footprint, available, running, Optional.of(tokens), Optional.empty()));
    }

    private PoolShape whole(PoolSizing sizing) {
        PoolShape held = sizing.shape();
        return new PoolShape(model.layout(), held.pages(), held.tails());
    }

    /** @param holders how many of the ranks share {@code availableBytes} */
    private PoolSizing sizing(
            int holders,
            Footprint footprint,
            long availableBytes,
            int running,
            Optional<Integer> tokens,
            Optional<Double> fraction) {
        return new PoolSizing(
                model.layout().heldBy(holders, ranks()),
                contextLength,
                running,
                holders * footprint.weightBytes(),
                availableBytes,
                tokens,
                fraction);
    }

    /** Unless the operator chose a number, no more than have room for their recurrent states in {@code bytes}. */
    private int runningWithin(int holders, double bytes) {
        CacheLayout layout = model.layout().heldBy(holders, ranks());
        long each = PoolSizing.stateSlots(layout, 1) * layout.blockBytes(Block.Kind.TAIL);
        return each == 0 || settings.isGiven(Flags.MAX_RUNNING_REQUESTS)
                ? running()
                : Math.clamp((long) (bytes / each), 1, running());
    }

    private int running(PoolShape pool) {
        return Math.min(
                pool.tails() == 0 ? running() : pool.tails() / PoolSizing.stateSlots(pool.layout(), 1), pool.pages());
    }

    private int running() {
        return settings.get(Flags.MAX_RUNNING_REQUESTS);
    }
}
