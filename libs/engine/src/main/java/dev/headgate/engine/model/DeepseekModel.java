package dev.headgate.engine.model;

import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.TensorType;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.SparseKv;
import dev.headgate.runtime.SparseOperations;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.SparseShape.Reach;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * DeepSeek-V4: layers of sparse attention and a mixture of experts, joined by hyper-connections. Ranks divide the heads,
 * the experts and the vocabulary. There is one KV head, so each rank computes and holds the whole cache.
 */
public final class DeepseekModel implements Model {
    private final DeepseekConfig config;

    private DeepseekModel(DeepseekConfig config) {
        this.config = config;
    }

    public static Model read(ModelConfig config, ElementType cacheType, ElementType indexKeyType) {
        new ConfigChecks(config).silu();
        return new DeepseekModel(DeepseekConfig.read(config, cacheType, indexKeyType));
    }

    @Override
    public CacheLayout layout() {
        SparseShape cache = config.cache();
        String entries = cache.entryType().name().toLowerCase(Locale.ROOT);
        String keys = cache.keyType().name().toLowerCase(Locale.ROOT);
        return new CacheLayout(
                cache.pageTokens(),
                Stream.of(
                                new CacheLayout.Group(
                                        "indexed entries", entries, 1, cache.indexedRatio(), cache.indexedRowBytes()),
                                new CacheLayout.Group("index keys", keys, 1, cache.indexedRatio(), cache.keyRowBytes()),
                                new CacheLayout.Group(
                                        "pooled entries", entries, 1, cache.pooledRatio(), cache.pooledRowBytes()))
                        .filter(group -> group.rowBytes() > 0)
                        .toList(),
                new CacheLayout.Tail(entries, 1, Math.toIntExact(cache.tailBytes())));
    }

    @Override
    public int vocabulary() {
        return config.vocabulary();
    }

    @Override
    public int contextLength() {
        return config.contextLength();
    }

    @Override
    public boolean needsGpu() {
        return false;
    }

    @Override
    public void checkForGpu() {
        if (config.attention().chosen() > SparseOperations.MAX_CHOSEN_ON_GPU) {
            throw new ModelFileException(
                    "config.json: on a GPU, index_topk must be at most " + SparseOperations.MAX_CHOSEN_ON_GPU);
        }
    }

    @Override
    public boolean spares(String tensor) {
        return tensor.startsWith("mtp.");
    }

    /** Only the indexers and the pooled layers cost more as the context grows. */
    @Override
    public double attentionParityTokens() {
        SparseShape cache = config.cache();
        DeepseekConfig.Attention attention = config.attention();
        int indexed = Collections.frequency(cache.layers(), Reach.INDEXED);
        int pooled = Collections.frequency(cache.layers(), Reach.POOLED);
        double queries = (double) attention.heads() * cache.headSize();
        double perLayer = (config.hidden() + queries) * attention.queryRank()
                + (queries + (double) config.hidden() * attention.groups()) * attention.groupRank()
                + 3.0
                        * (config.experts().perToken() + 1)
                        * config.hidden()
                        * config.experts().intermediate()
                + 2 * queries * cache.window();
        double fixed = cache.layers().size() * perLayer + 2 * queries * indexed * attention.chosen();
        double growing = (double) indexed * attention.indexHeads() * cache.keySize() / cache.indexedRatio()
                + 2 * queries * pooled / cache.pooledRatio();
        return fixed / Math.max(growing, 1e-3);
    }

    @Override
    public Weights weights(Checkpoint checkpoint) {
        return Weights.of(new CheckpointTensors(checkpoint, DeepseekNames::views)
                .tying("embed.weight", "head.weight", config.tiedEmbeddings()));
    }

    @Override
    public Optional<String> indivisibleBy(int ranks) {
        DeepseekConfig.Attention attention = config.attention();
        var sharedWidth =
                new Dimension("moe_intermediate_size", config.experts().intermediate());
        var outputWidth = new Dimension("o_groups times o_lora_rank", attention.groups() * attention.groupRank());
        return Dimension.indivisibleBy(
                        ranks,
                        new Dimension("num_attention_heads", attention.heads()),
                        new Dimension("o_groups", attention.groups()),
                        new Dimension("n_routed_experts", config.experts().count()),
                        sharedWidth,
                        new Dimension("vocab_size", config.vocabulary()))
                .or(() -> Stream.of(sharedWidth, outputWidth)
                        .filter(width -> config.encodings().large().type() == TensorType.F8_E4M3
                                && !PackedTensor.canCut(width.size(), ranks))
                        .map(width -> width.key() + " is " + width.size() + ", quantised in groups of " + Packing.GROUP)
                        .findFirst());
    }

    private record Layer(
            HyperConnections.Gate beforeAttention,
            DeepseekAttention.Layer attention,
            HyperConnections.Gate beforeExperts,
            DeepseekExperts.Layer experts) {}

    @Override
    public Program compile(Device device, Weights weights, PoolShape pool, Device.Memory memory, int maxRows) {
        var cache = new SparseKv(config.cache(), pool.pages(), pool.tails(), memory);
        var residual = new HyperConnections(config, device, weights, maxRows);
        var attention = new DeepseekAttention(config, device, weights, maxRows);
        var experts = new DeepseekExperts(config, device, weights, maxRows);
        Matrix embeddings = table(device, weights, "embed");
        List<Layer> layers = new ArrayList<>();
        for (int i = 0; i < config.cache().layers().size(); i++) {
            String prefix = "layers." + i + ".";
            layers.add(new Layer(
                    residual.gate(prefix + "hc_attn_", prefix + "attn_norm"),
                    attention.layer(i, prefix + "attn."),
                    residual.gate(prefix + "hc_ffn_", prefix + "ffn_norm"),
                    experts.layer(i, prefix + "ffn.")));
        }
        HyperConnections.Gate last = residual.lastGate("hc_head_", "norm");
        Matrix head =
                weights.has("head.weight", !config.tiedEmbeddings()) ? table(device, weights, "head") : embeddings;
        Activations normed = device.activations(maxRows, config.hidden());
        Activations update = device.activations(maxRows, config.hidden());

        return device.compile(maxRows, operations -> {
            SparseOperations sparse = operations.sparse(cache);
            operations.embed(embeddings, update);
            residual.start(operations, update);
            for (Layer layer : layers) {
                residual.read(operations, layer.beforeAttention(), normed);
                attention.apply(operations, sparse, layer.attention(), normed, update);
                operations.sumAcrossRanks(update);
                residual.write(operations, update);

                residual.read(operations, layer.beforeExperts(), normed);
                experts.apply(operations, layer.experts(), normed, update);
                operations.sumAcrossRanks(update);
                residual.write(operations, update);
            }
            residual.read(operations, last, normed);
            operations.sample(normed, head);
        });
    }

    private Matrix table(Device device, Weights weights, String module) {
        return weights.matrix(
                device,
                config.encodings().plain(),
                config.hidden(),
                new Weights.Part(module, config.vocabulary(), device.rank()));
    }
}
