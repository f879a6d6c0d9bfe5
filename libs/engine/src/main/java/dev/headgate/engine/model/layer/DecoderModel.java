package dev.headgate.engine.model.layer;

import dev.headgate.engine.model.CheckpointTensors;
import dev.headgate.engine.model.Dimension;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.engine.model.quantized.Quantization;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Program;
import java.util.List;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Embeddings, a stack of layers, and a head. Ranks divide the vocabulary, and each sublayer as it says. */
public final class DecoderModel implements Model {
    private static final String EMBEDDINGS = "model.embed_tokens";
    private static final String HEAD = "lm_head";
    private static final Pattern KV_TENSOR =
            Pattern.compile("model\\.layers\\.(\\d{1,4})\\.self_attn\\.[kv]_(proj|norm)\\..*");

    private final Decoder decoder;
    private final List<DecoderLayer> blocks;
    private final Wiring wiring;
    private final ElementType cacheType;
    private final CachePlan cache;
    private final CacheLayout layout;

    public DecoderModel(Decoder decoder, IntFunction<DecoderLayer> blocks, ElementType cacheType) {
        this(decoder, blocks, new PreNorm(), cacheType);
    }

    /** @param blocks by their numbers */
    public DecoderModel(Decoder decoder, IntFunction<DecoderLayer> blocks, Wiring wiring, ElementType cacheType) {
        this.decoder = decoder;
        this.blocks = IntStream.range(0, decoder.layers()).mapToObj(blocks).toList();
        this.wiring = wiring;
        this.cacheType = cacheType;
        this.cache = new CachePlan(this.blocks, cacheType);
        this.layout = cache.layout();
    }

    @Override
    public CacheLayout layout() {
        return layout;
    }

    @Override
    public int vocabulary() {
        return decoder.vocabulary();
    }

    @Override
    public int contextLength() {
        return decoder.contextLength();
    }

    @Override
    public int maxContextLength() {
        return decoder.maxContextLength();
    }

    @Override
    public boolean needsGpu() {
        return cacheType == ElementType.FLOAT8_E4M3;
    }

    @Override
    public boolean spares(String tensor) {
        Matcher kv = KV_TENSOR.matcher(tensor);
        int layer = kv.matches() ? Integer.parseInt(kv.group(1)) : blocks.size();
        boolean shared = layer < blocks.size()
                && blocks.get(layer).mixer() instanceof SelfAttention attention
                && !attention.stores();
        return shared || DecoderNames.isUnused(tensor) || Quantization.spares(tensor);
    }

    @Override
    public double attentionParityTokens() {
        return decoder.hidden()
                * sublayers().mapToDouble(Sublayer::activeWidth).sum()
                / Math.max(cache.growingWidth(), 1);
    }

    @Override
    public Weights weights(Checkpoint checkpoint) {
        return Weights.of(decoder.quantization()
                .source(new CheckpointTensors(checkpoint, DecoderNames::views)
                        .tying(EMBEDDINGS + ".weight", HEAD + ".weight", decoder.tiedEmbeddings())));
    }

    @Override
    public Optional<String> indivisibleBy(int ranks) {
        return Dimension.indivisibleBy(
                ranks,
                Stream.concat(
                                sublayers().flatMap(sublayer -> sublayer.divided(ranks).stream()),
                                Stream.of(new Dimension("vocab_size", vocabulary())))
                        .toArray(Dimension[]::new));
    }

    @Override
    public Program compile(Device device, Weights weights, PoolShape pool, Device.Memory memory, int maxRows) {
        var assembly = new Assembly(decoder, device, weights, maxRows, cache.places(device.rank(), pool, memory));
        Matrix embeddings = assembly.table(EMBEDDINGS, decoder.hidden());
        Wiring.Loaded layers = wiring.load(assembly, blocks);
        Matrix head = weights.has(HEAD + ".weight", !decoder.tiedEmbeddings())
                ? assembly.table(HEAD, decoder.hidden())
                : embeddings;
        Activations residual = assembly.residual();
        return device.compile(maxRows, operations -> {
            operations.embed(embeddings, residual);
            assembly.recordPrologue(operations);
            layers.record(operations, residual, head);
        });
    }

    private Stream<Sublayer> sublayers() {
        return blocks.stream().flatMap(block -> Stream.of(block.mixer(), block.mlp()));
    }
}
