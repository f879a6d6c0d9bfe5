package dev.headgate.engine.model;

import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.TensorInfo;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.PagedKv;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.Shard;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Llama, Qwen2 and Qwen3: pre-norm layers of grouped-query attention and a gated MLP. Ranks divide the heads, the MLP's
 * width and the vocabulary. Where they outnumber the KV heads, neighbours hold the same one.
 */
final class DenseModel implements Model {
    private static final String HEAD = "lm_head.weight";

    private final DenseConfig config;
    private final KvShape kv;

    DenseModel(DenseConfig config, ElementType cacheType) {
        this.config = config;
        this.kv = new KvShape(config.layers(), config.kvHeads(), config.headSize(), cacheType);
    }

    @Override
    public CacheLayout layout() {
        String format = kv.type().name().toLowerCase(Locale.ROOT);
        return new CacheLayout(
                KvShape.PAGE_TOKENS,
                List.of(new CacheLayout.Group("kv", format, kv.kvHeads(), 1, kv.rowBytes())),
                null);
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
    public int maxContextLength() {
        return config.maxContextLength();
    }

    @Override
    public boolean needsGpu() {
        return kv.type() == ElementType.FLOAT8_E4M3;
    }

    @Override
    public boolean spares(String tensor) {
        return tensor.endsWith(".inv_freq");
    }

    @Override
    public double attentionParityTokens() {
        double layerWeights =
                config.hidden() * (2.0 * config.queryWidth() + 2.0 * config.kvWidth() + 3.0 * config.intermediate());
        return layerWeights / (2.0 * config.queryWidth());
    }

    @Override
    public Weights weights(Checkpoint checkpoint) {
        return Weights.of(new CheckpointTensors(checkpoint, DenseModel::views)
                .tying("model.embed_tokens.weight", HEAD, config.tiedEmbeddings()));
    }

    /** A model that was saved without its head's class has no {@code model.} before its names. */
    private static Stream<CheckpointTensors.View> views(TensorInfo tensor) {
        String name = tensor.name().replaceFirst("^(?=(embed_tokens|layers|norm)\\.)", "model.");
        return Stream.of(CheckpointTensors.View.whole(name, tensor));
    }

    @Override
    public Optional<String> indivisibleBy(int ranks) {
        return Dimension.indivisibleBy(
                ranks,
                new Dimension("num_attention_heads", config.queryHeads()),
                new Dimension("num_key_value_heads", ranks % config.kvHeads() == 0 ? ranks : config.kvHeads()),
                new Dimension("intermediate_size", config.intermediate()),
                new Dimension("vocab_size", config.vocabulary()));
    }

    @Override
    public Program compile(Device device, Weights weights, PoolShape pool, Device.Memory memory, int maxRows) {
        var step = new Forward(device, weights, pool.pages(), memory, maxRows);
        return device.compile(maxRows, step::record);
    }

    private record Linear(Matrix weights, @Nullable Constants bias) {
        void apply(Operations operations, Activations in, Activations out) {
            operations.project(in, weights, bias, out);
        }
    }

    private record Layer(
            Constants attentionNorm,
            Linear qkv,
            @Nullable Constants queryNorm,
            @Nullable Constants keyNorm,
            Linear output,
            Constants mlpNorm,
            Linear gateAndUp,
            Linear down) {}

    private final class Forward {
        private final Device device;
        private final Weights weights;
        private final Shard rank;
        private final Shard kvShard;
        private final PagedKv cache;
        private final Matrix embeddings;
        private final List<Layer> layers;
        private final Constants finalNorm;
        private final Matrix head;
        private final Constants frequencies;
        private final Activations residual;
        private final Activations normed;
        private final Activations update;
        private final Activations angles;
        private final Activations qkv;
        private final Activations attended;
        private final Activations gateAndUp;
        private final Activations gated;

        Forward(Device device, Weights weights, int pages, Device.Memory memory, int maxRows) {
            this.device = device;
            this.weights = weights;
            rank = device.rank();
            kvShard = rank.coarsened(layout().partsAmong(rank.count()));
            cache = new PagedKv(
                    new KvShape(kv.layers(), kvShard.size(kv.kvHeads()), kv.headSize(), kv.type()), pages, memory);
            embeddings = table("model.embed_tokens");
            layers = IntStream.range(0, config.layers())
                    .mapToObj(i -> layer("model.layers." + i + "."))
                    .toList();
            finalNorm = norm("model.norm", config.hidden());
            head = weights.has(HEAD, !config.tiedEmbeddings()) ? table("lm_head") : embeddings;
            frequencies = device.constants(config.rope().frequencies());
            residual = device.activations(maxRows, config.hidden());
            normed = device.activations(maxRows, config.hidden());
            update = device.activations(maxRows, config.hidden());
            angles = device.activations(maxRows, config.headSize());
            attended = device.activations(maxRows, rank.size(config.queryWidth()));
            qkv = device.activations(maxRows, attended.width() + 2 * kvShard.size(config.kvWidth()));
            gated = device.activations(maxRows, rank.size(config.intermediate()));
            gateAndUp = device.activations(maxRows, 2 * gated.width());
        }

        void record(Operations operations) {
            float epsilon = config.normEpsilon();
            operations.embed(embeddings, residual);
            operations.rotaryAngles(frequencies, config.rope().amplitude(), angles);
            for (int i = 0; i < layers.size(); i++) {
                Layer layer = layers.get(i);
                operations.addAndNormalize(residual, i == 0 ? null : update, layer.attentionNorm(), epsilon, normed);
                layer.qkv().apply(operations, normed, qkv);
                if (layer.queryNorm() != null && layer.keyNorm() != null) {
                    operations.normalizeHeads(qkv, 0, rank.size(config.queryHeads()), layer.queryNorm(), epsilon);
                    operations.normalizeHeads(
                            qkv, attended.width(), cache.shape().kvHeads(), layer.keyNorm(), epsilon);
                }
                operations.rotateAndCache(qkv, angles, cache, i);
                if (i == layers.size() - 1) {
                    operations.cacheIsComplete();
                }
                operations.attend(qkv, cache, i, attended);
                layer.output().apply(operations, attended, update);
                operations.sumAcrossRanks(update);

                operations.addAndNormalize(residual, update, layer.mlpNorm(), epsilon, normed);
                layer.gateAndUp().apply(operations, normed, gateAndUp);
                operations.gatedSilu(gateAndUp, gated);
                layer.down().apply(operations, gated, update);
                operations.sumAcrossRanks(update);
            }
            operations.addAndNormalize(residual, update, finalNorm, epsilon, normed);
            operations.sample(normed, head);
        }

        private Layer layer(String prefix) {
            String attention = prefix + "self_attn.";
            String mlp = prefix + "mlp.";
            return new Layer(
                    norm(prefix + "input_layernorm", config.hidden()),
                    linear(
                            config.hidden(),
                            config.qkvBias(),
                            new Weights.Part(attention + "q_proj", config.queryWidth(), rank),
                            new Weights.Part(attention + "k_proj", config.kvWidth(), kvShard),
                            new Weights.Part(attention + "v_proj", config.kvWidth(), kvShard)),
                    config.headNorms() ? norm(attention + "q_norm", config.headSize()) : null,
                    config.headNorms() ? norm(attention + "k_norm", config.headSize()) : null,
                    partial(
                            config.queryWidth(),
                            config.outputBias(),
                            new Weights.Part(attention + "o_proj", config.hidden())),
                    norm(prefix + "post_attention_layernorm", config.hidden()),
                    linear(
                            config.hidden(),
                            config.mlpBias(),
                            new Weights.Part(mlp + "gate_proj", config.intermediate(), rank),
                            new Weights.Part(mlp + "up_proj", config.intermediate(), rank)),
                    partial(
                            config.intermediate(),
                            config.mlpBias(),
                            new Weights.Part(mlp + "down_proj", config.hidden())));
        }

        private Linear linear(int inputs, boolean biased, Weights.Part... parts) {
            return new Linear(
                    weights.matrix(device, config.encoding(), inputs, parts),
                    biased ? weights.constants(device, ".bias", parts) : null);
        }

        /** From this rank's shard of the inputs. The sum over the ranks must hold the bias once. */
        private Linear partial(int inputs, boolean biased, Weights.Part part) {
            return new Linear(
                    weights.matrix(device, config.encoding(), new Weights.Inputs(inputs, rank), part),
                    biased && rank.index() == 0 ? weights.constants(device, ".bias", part) : null);
        }

        private Matrix table(String module) {
            return weights.matrix(
                    device, config.encoding(), config.hidden(), new Weights.Part(module, config.vocabulary(), rank));
        }

        private Constants norm(String module, int width) {
            return weights.constants(device, ".weight", new Weights.Part(module, width));
        }
    }
}
