package dev.headgate.worker.boot;

import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.launch.DeviceKind;
import dev.headgate.launch.Flags;
import dev.headgate.launch.HostMemory;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What one worker needs for a model, and what a device would then hold. Sizes are those on each GPU, or on the whole host.
 *
 * @param tails how many recurrent states the pool has, each of {@code tailBytes}
 * @param refusal why a worker would not start, in which case it holds nothing
 */
record Plan(
        String modelType,
        String device,
        long deviceBytes,
        int tpSize,
        long weightBytes,
        long scratchBytes,
        BigDecimal kvBytesPerToken,
        Map<String, BigDecimal> kvBytesPerTokenByGroup,
        int pageTokens,
        int tails,
        long tailBytes,
        boolean fits,
        long poolTokens,
        int longestContext,
        @Nullable String refusal) {
    private static final long LEAST_DEVICE_BYTES = 1 << 20;

    static Plan of(Settings settings) {
        Optional<Long> size = settings.get(Flags.DEVICE_MEMORY);
        DeviceKind kind = settings.get(Flags.DEVICE);
        if (kind == DeviceKind.CUDA && size.isEmpty()) {
            throw new StartupException("--device cuda needs --device-memory, such as 80GiB");
        }
        if (size.isPresent() && size.get() < LEAST_DEVICE_BYTES) {
            throw new StartupException("--device-memory is " + size.get() + " bytes; give a unit, as in 80GiB");
        }
        boolean gpu = kind != DeviceKind.CPU && size.isPresent();
        long bytes = size.orElseGet(HostMemory::availableBytes);
        ModelSetup setup = ModelSetup.read(settings);
        Model model = setup.model();
        ModelFolder folder = ModelSetup.folder(settings, ModelFolder.Contents.WITHOUT_WEIGHTS);
        // No config says which type each tensor of a GGUF has.
        Weights weights = folder.isGguf() ? model.weights(Checkpoint.open(folder)) : Weights.dummy();
        Footprint footprint = gpu
                ? Footprint.onGpu(model, weights, setup.ranks(), ModelSetup.gpuType(settings))
                : Footprint.onCpu(model, setup.narrowed(weights), setup.ranks());
        if (gpu) {
            setup.requireNoCpu();
        } else {
            setup.requireNoGpu("this plan is for a CPU; give the GPU's --device-memory");
        }

        int holders = gpu ? 1 : setup.ranks();
        CacheLayout layout = model.layout().heldBy(holders, setup.ranks());
        long poolTokens = 0;
        int tails = PoolSizing.stateSlots(layout, settings.get(Flags.MAX_RUNNING_REQUESTS));
        String refusal = null;
        try {
            PoolShape pool =
                    gpu ? setup.poolOnGpu(footprint, "the GPU", bytes, bytes) : setup.poolOnHost(footprint, bytes);
            poolTokens = (long) pool.pages() * layout.pageTokens();
            tails = pool.tails();
        } catch (StartupException e) {
            refusal = e.getMessage();
        }
        Map<String, BigDecimal> groups = new LinkedHashMap<>();
        layout.groups()
                .forEach(group ->
                        groups.put(group.name(), ratio((long) group.heads() * group.rowBytes(), group.tokensPerRow())));
        return new Plan(
                setup.config().modelType(),
                gpu ? "cuda" : "cpu",
                bytes,
                setup.ranks(),
                holders * footprint.weightBytes(),
                holders
                        * setup.scratchBytes(
                                footprint, gpu ? ModelSetup.GPU_CHUNK_TOKENS : ModelSetup.CPU_CHUNK_TOKENS),
                ratio(layout.blockBytes(Block.Kind.PAGE), layout.pageTokens()),
                groups,
                layout.pageTokens(),
                tails,
                layout.blockBytes(Block.Kind.TAIL),
                refusal == null,
                poolTokens,
                (int) Math.min(poolTokens, setup.contextLength()),
                refusal);
    }

    /** To two places, or none if it is whole. */
    private static BigDecimal ratio(long bytes, int tokens) {
        return BigDecimal.valueOf(bytes)
                .divide(BigDecimal.valueOf(tokens), bytes % tokens == 0 ? 0 : 2, RoundingMode.HALF_UP);
    }
}
