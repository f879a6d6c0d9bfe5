package dev.headgate.runtime.cuda;

import dev.headgate.runtime.DeltaShape;
import dev.headgate.runtime.DeltaState;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.MixerOperations;
import dev.headgate.runtime.PagedKv;
import dev.headgate.runtime.WindowKv;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The launches of attention, and of the gated delta net. */
final class MixerRecorder implements MixerOperations {
    private static final int CONVOLUTION_THREADS = 256;

    private final RecordingBuilder builder;
    private final Map<PagedAttention.Shape, PagedAttention> kernels = new HashMap<>();

    MixerRecorder(RecordingBuilder builder) {
        this.builder = builder;
    }

    /** The group by which prompts are cut into tiles; zero if they are not. */
    int largestGroup() {
        return PagedAttention.usesTensorCores(builder.type)
                ? kernels.keySet().stream()
                        .mapToInt(PagedAttention.Shape::group)
                        .max()
                        .orElse(0)
                : 0;
    }

    @Override
    public void rotate(Activations qkv, Activations angles, Attention attention, boolean stores) {
        PagedAttention own = kernelsFor(qkv, attention);
        long heads = builder.own(qkv, qkv.width());
        long turns = builder.own(
                angles, Math.min(angles.width(), attention.cache().shape().headSize()));
        PagedAttention.Place place = stores ? placeOf(attention) : new PagedAttention.Place(0, 0, 0);
        if (stores && attention.cache() instanceof WindowKv) {
            builder.defer(metadata -> own.settle(metadata, place));
        }
        builder.add(metadata -> own.rotateAndCache(metadata, heads, turns, angles.width() / 2, place));
    }

    @Override
    public void attend(Activations qkv, Attention attention, @Nullable Constants sinks, Activations out) {
        KvShape shape = attention.cache().shape();
        PagedAttention own = kernelsFor(qkv, attention);
        int heads = qkv.width() / shape.headSize() - 2 * shape.kvHeads();
        long from = builder.own(qkv, qkv.width());
        long to = builder.own(out, heads * shape.headSize());
        long logits = sinks == null ? 0 : RecordingBuilder.own(sinks, heads);
        PagedAttention.Place place = placeOf(attention);
        builder.add(metadata -> own.attend(metadata, from, place, logits, to));
    }

    @Override
    public void deltaRule(
            Activations mixed, Activations rates, DeltaWeights weights, DeltaState state, int layer, Activations out) {
        DeltaShape shape = state.shape();
        builder.uses(state.bounds());
        Objects.checkIndex(layer, shape.layers());
        long rows = builder.own(mixed, shape.channels() + shape.valueWidth());
        long logits = builder.own(rates, 2 * shape.valueHeads());
        long to = builder.own(out, 2 * shape.valueWidth());
        long taps = RecordingBuilder.own(weights.convolution(), shape.channels() * shape.taps());
        long scales = RecordingBuilder.own(weights.decayScales(), shape.valueHeads());
        long biases = RecordingBuilder.own(weights.decayBiases(), shape.valueHeads());
        long states = ((CudaMemory) state.memory()).address + state.firstByte();
        KernelSource source = KernelSource.deltaNet(builder.type, shape);
        Context.Kernel convolve = builder.context.kernel(source, "convolve");
        Context.Kernel rule = builder.context.kernel(source, "apply_delta_rule");
        builder.add(metadata -> {
            convolve.launch(
                    new Cuda.Grid(metadata.rows(), shape.keyHeads(), 1, CONVOLUTION_THREADS),
                    builder.stream,
                    metadata.rowsAt(),
                    rows,
                    taps,
                    states,
                    layer);
            rule.launch(
                    new Cuda.Grid(metadata.rows(), shape.keyHeads(), shape.group(), shape.valueSize()),
                    builder.stream,
                    metadata.rowsAt(),
                    rows,
                    logits,
                    scales,
                    biases,
                    Context.argument(DeltaShape.EPSILON),
                    states,
                    layer,
                    to);
        });
    }

    private PagedAttention kernelsFor(Activations qkv, Attention attention) {
        KvShape kv = attention.cache().shape();
        int kvWidth = kv.kvHeads() * kv.headSize();
        int group = Math.max(1, qkv.width() / kvWidth - 2);
        builder.own(qkv, (group + 2) * kvWidth);
        builder.uses(attention.cache().bounds());
        return kernels.computeIfAbsent(
                new PagedAttention.Shape(
                        kv,
                        group,
                        attention.window() == Attention.UNLIMITED ? 0 : attention.window(),
                        attention.cache() instanceof WindowKv ring ? WindowKv.ringPages(ring.window()) : 0),
                shape -> {
                    builder.cutting(shape.reach());
                    return new PagedAttention(builder.context, builder.stream, builder.type, shape);
                });
    }

    private PagedAttention.Place placeOf(Attention attention) {
        long memory = ((CudaMemory) attention.cache().memory()).address;
        return switch (attention.cache()) {
            case PagedKv paged -> {
                Objects.checkFromIndexSize(
                        0,
                        paged.pages() * paged.shape().pageBytes(),
                        paged.memory().bytes());
                yield new PagedAttention.Place(memory, 0, attention.layer());
            }
            case WindowKv ring -> {
                long pool = memory + ring.firstByte();
                long scratch = builder.scratch("window", ring.scratchBytes(builder.maxRows));
                yield new PagedAttention.Place(
                        pool, (scratch - pool) / ring.shape().type().bytes(), attention.layer());
            }
        };
    }
}
