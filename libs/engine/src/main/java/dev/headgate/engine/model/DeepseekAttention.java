package dev.headgate.engine.model;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.Shard;
import dev.headgate.runtime.SparseOperations;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.SparseShape.Reach;
import dev.headgate.runtime.SparseShape.Track;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * DeepSeek-V4's attention: low-rank queries and outputs around a window, compressed entries and an indexer. As in
 * transformers, activations are not rounded to FP8 or FP4, so the Hadamard transform of DeepSeek's code is not needed.
 */
final class DeepseekAttention {
    record Compression(
            Track track, Matrix projection, Activations valuesAndGates, SparseOperations.Compressor compressor) {}

    record Indexer(Compression keys, Matrix toQueries, Matrix toHeadWeights) {}

    record Layer(
            int index,
            Constants frequencies,
            Matrix toLatent,
            Constants latentNorm,
            Matrix toQueries,
            Matrix toEntry,
            Constants entryNorm,
            @Nullable Compression compression,
            @Nullable Indexer indexer,
            Constants sinks,
            List<Matrix> toGroups,
            Matrix toOutput) {}

    private final DeepseekConfig config;
    private final DeepseekConfig.Attention sizes;
    private final SparseShape cache;
    private final Device device;
    private final Weights weights;
    private final Shard rank;
    private final int maxRows;
    private final Constants windowFrequencies;
    private final Constants compressedFrequencies;
    private final Constants ones;
    private final Activations latent;
    private final Activations queries;
    private final Activations entries;
    private final Activations indexQueries;
    private final Activations headWeights;
    private final Activations chosen;
    private final Activations attended;
    private final Activations grouped;
    private final Map<Integer, Activations> valuesAndGates = new HashMap<>();

    DeepseekAttention(DeepseekConfig config, Device device, Weights weights, int maxRows) {
        this.config = config;
        this.sizes = config.attention();
        this.cache = config.cache();
        this.device = device;
        this.weights = weights;
        this.rank = device.rank();
        this.maxRows = maxRows;
        windowFrequencies = device.constants(sizes.windowRope().frequencies());
        compressedFrequencies = device.constants(sizes.compressedRope().frequencies());
        float[] unweighted = new float[cache.headSize()];
        Arrays.fill(unweighted, 1);
        ones = device.constants(unweighted);
        latent = device.activations(maxRows, sizes.queryRank());
        queries = device.activations(maxRows, rank.size(sizes.heads()) * cache.headSize());
        entries = device.activations(maxRows, cache.headSize());
        indexQueries = device.activations(maxRows, sizes.indexHeads() * cache.keySize());
        headWeights = device.preciseActivations(maxRows, sizes.indexHeads());
        chosen = device.preciseActivations(maxRows, sizes.chosen());
        attended = device.activations(maxRows, queries.width());
        grouped = device.activations(maxRows, rank.size(sizes.groups()) * sizes.groupRank());
    }

    /** {@code out} is this rank's part of the sum. */
    void apply(Operations operations, SparseOperations sparse, Layer layer, Activations in, Activations out) {
        float epsilon = config.normEpsilon();
        operations.project(in, layer.toLatent(), null, latent);
        operations.normalizeHeads(latent, 0, 1, layer.latentNorm(), epsilon);
        operations.project(latent, layer.toQueries(), null, queries);
        operations.normalizeHeads(queries, 0, rank.size(sizes.heads()), ones, epsilon);
        sparse.rotate(queries, cache.headSize(), layer.frequencies(), false);

        operations.project(in, layer.toEntry(), null, entries);
        operations.normalizeHeads(entries, 0, 1, layer.entryNorm(), epsilon);
        sparse.rotate(entries, cache.headSize(), layer.frequencies(), false);

        if (layer.compression() != null) {
            compress(operations, sparse, layer.compression(), in);
        }
        Indexer indexer = layer.indexer();
        if (indexer != null) {
            compress(operations, sparse, indexer.keys(), in);
            operations.project(latent, indexer.toQueries(), null, indexQueries);
            sparse.rotate(indexQueries, cache.keySize(), layer.frequencies(), false);
            // Left unscaled, since a positive factor on all scores changes no choice.
            operations.project(in, indexer.toHeadWeights(), null, headWeights);
            sparse.select(indexQueries, headWeights, layer.index(), chosen);
        }

        sparse.attend(queries, entries, layer.sinks(), layer.index(), indexer == null ? null : chosen, attended);
        // The entries are the values too, so the result carries their rotation.
        sparse.rotate(attended, cache.headSize(), layer.frequencies(), true);
        operations.projectGroups(attended, layer.toGroups(), grouped);
        operations.project(grouped, layer.toOutput(), null, out);
    }

    private static void compress(
            Operations operations, SparseOperations sparse, Compression compression, Activations in) {
        operations.project(in, compression.projection(), null, compression.valuesAndGates());
        sparse.compress(compression.valuesAndGates(), compression.compressor(), compression.track());
    }

    Layer layer(int index, String prefix) {
        Reach reach = cache.layers().get(index);
        Encoding large = config.encodings().large();
        int queryWidth = sizes.heads() * cache.headSize();
        int groupedWidth = sizes.groups() * sizes.groupRank();
        return new Layer(
                index,
                reach == Reach.WINDOW ? windowFrequencies : compressedFrequencies,
                matrix(large, prefix + "wq_a", latent.width(), config.hidden()),
                weights.constants(device, prefix + "q_norm.weight", latent.width()),
                weights.matrix(device, large, latent.width(), new Weights.Part(prefix + "wq_b", queryWidth, rank)),
                matrix(large, prefix + "wkv", entries.width(), config.hidden()),
                weights.constants(device, prefix + "kv_norm.weight", entries.width()),
                reach == Reach.WINDOW ? null : compression(prefix + "compressor.", cache.entries(index)),
                reach == Reach.INDEXED ? indexer(prefix + "indexer.", index) : null,
                weights.constants(device, "", new Weights.Part(prefix + "attn_sink", sizes.heads(), rank)),
                weights.split(
                        device,
                        large,
                        queryWidth / sizes.groups(),
                        new Weights.Part(prefix + "wo_a", groupedWidth, rank),
                        rank.size(sizes.groups())),
                weights.matrix(
                        device,
                        large,
                        new Weights.Inputs(groupedWidth, rank),
                        new Weights.Part(prefix + "wo_b", config.hidden())));
    }

    private Indexer indexer(String prefix, int index) {
        return new Indexer(
                compression(prefix + "compressor.", cache.keys(index)),
                matrix(config.encodings().large(), prefix + "wq_b", indexQueries.width(), latent.width()),
                matrix(config.encodings().small(), prefix + "weights_proj", headWeights.width(), config.hidden()));
    }

    private Compression compression(String prefix, Track track) {
        int width = track.inputWidth();
        return new Compression(
                track,
                weights.matrix(
                        device,
                        config.encodings().small(),
                        config.hidden(),
                        new Weights.Part(prefix + "wkv", width),
                        new Weights.Part(prefix + "wgate", width)),
                valuesAndGates.computeIfAbsent(width, _ -> device.preciseActivations(maxRows, 2 * width)),
                new SparseOperations.Compressor(
                        weights.table(device, prefix + "ape", track.ratio(), width),
                        weights.constants(device, prefix + "norm.weight", track.width()),
                        config.normEpsilon(),
                        compressedFrequencies));
    }

    private Matrix matrix(Encoding encoding, String module, int outputs, int inputs) {
        return weights.matrix(device, encoding, inputs, new Weights.Part(module, outputs));
    }
}
