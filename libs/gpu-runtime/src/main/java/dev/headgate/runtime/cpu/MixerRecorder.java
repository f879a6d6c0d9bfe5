package dev.headgate.runtime.cpu;

import dev.headgate.runtime.DeltaShape;
import dev.headgate.runtime.DeltaState;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.KvCache;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.MixerOperations;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.WindowKv;
import dev.headgate.runtime.cpu.simd.AddressSpace;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Attention and the gated delta net on the CPU. */
record MixerRecorder(ProgramBuilder builder) implements MixerOperations {
    @Override
    public void rotate(Activations qkv, Activations angles, Attention attention, boolean stores) {
        KvShape shape = attention.cache().shape();
        int size = shape.headSize();
        int kvHeads = shape.kvHeads();
        int queryHeads = group(qkv, shape) * kvHeads;
        CpuActivations rows = builder.own(qkv, (queryHeads + 2 * kvHeads) * size);
        CpuActivations turns = builder.own(angles, Math.min(size, angles.width()));
        builder.eachRow((_, row, _) -> {
            for (int head = 0; head < queryHeads + (stores ? kvHeads : 0); head++) {
                Rows.rotate(
                        rows.values,
                        row * rows.stride + head * size,
                        turns.width() / 2,
                        turns.values,
                        row * turns.stride);
            }
        });
        if (stores) {
            store(rows, queryHeads, attention);
        }
    }

    private void store(CpuActivations rows, int queryHeads, Attention attention) {
        KvPanels panels = panels(attention);
        int size = panels.shape.headSize();
        int kvHeads = panels.shape.kvHeads();
        if (attention.cache() instanceof WindowKv) {
            builder.defer(step -> {
                if (step.rows > step.spans.size()) {
                    builder.pool.run(
                            step.spans.size() * kvHeads,
                            (task, _) -> panels.settle(
                                    step.spans.get(task / kvHeads),
                                    step.firstRow(step.endRow(task / kvHeads) - 1),
                                    task % kvHeads));
                }
            });
        }
        // A page's tokens share the cache lines of its keys, so a thread takes one head's rows in turn.
        builder.add(step -> builder.pool.run(Math.ceilDiv(step.rows, KvShape.PAGE_TOKENS) * kvHeads, (task, _) -> {
            int runs = Math.ceilDiv(step.rows, KvShape.PAGE_TOKENS);
            int head = task / runs;
            int first = task % runs * KvShape.PAGE_TOKENS;
            for (int row = first; row < Math.min(step.rows, first + KvShape.PAGE_TOKENS); row++) {
                int position = step.position(row);
                long page = panels.keys(step.span(row), step.firstRow(row), position / KvShape.PAGE_TOKENS, head);
                int keyAt = row * rows.stride + (queryHeads + head) * size;
                panels.store(page, position % KvShape.PAGE_TOKENS, rows.values, keyAt, keyAt + kvHeads * size);
            }
        }));
    }

    @Override
    public void attend(Activations qkv, Attention attention, @Nullable Constants sinks, Activations out) {
        KvPanels panels = panels(attention);
        KvShape shape = panels.shape;
        int group = group(qkv, shape);
        CpuActivations from = builder.own(qkv, (group + 2) * shape.kvHeads() * shape.headSize());
        CpuActivations to = builder.own(out, group * shape.kvHeads() * shape.headSize());
        float[] logits = sinks == null ? null : ProgramBuilder.own(sinks, group * shape.kvHeads());
        AttentionTasks tasks = builder.shared(
                List.of("attention", shape, group, attention.window()),
                () -> new AttentionTasks(builder, shape, group, attention.window()));
        builder.add(step -> tasks.run(step, from, panels, logits, to));
    }

    @Override
    public void deltaRule(
            Activations mixed, Activations rates, DeltaWeights weights, DeltaState state, int layer, Activations out) {
        DeltaShape shape = state.shape();
        builder.uses(state.bounds());
        CpuActivations rows = builder.own(mixed, shape.channels() + shape.valueWidth());
        CpuActivations logits = builder.own(rates, 2 * shape.valueHeads());
        CpuActivations to = builder.own(out, 2 * shape.valueWidth());
        float[][] taps = ShortConvolution.arrange(
                shape, ProgramBuilder.own(weights.convolution(), shape.channels() * shape.taps()));
        float[] scales = ProgramBuilder.own(weights.decayScales(), shape.valueHeads());
        float[] biases = ProgramBuilder.own(weights.decayBiases(), shape.valueHeads());
        List<ShortConvolution> convolutions = builder.shared(
                List.of("convolution", shape), () -> builder.perThread(() -> new ShortConvolution(shape)));
        MemorySegment pool = ((CpuMemory) state.memory()).hostView();
        long first =
                pool.address() + state.firstByte() + Objects.checkIndex(layer, shape.layers()) * shape.layerBytes();
        var rule = new DeltaRule(shape, rows, logits, to);

        builder.eachRow((_, row, _) -> rule.prepare(row, scales, biases));
        builder.add(step -> builder.pool.run(step.spans.size() * shape.keyHeads(), (task, thread) -> {
            Span span = step.spans.get(task / shape.keyHeads());
            int head = task % shape.keyHeads();
            int firstRow = step.endRow(task / shape.keyHeads()) - span.count();
            long address = first + ((long) span.tail() * shape.keyHeads() + head) * shape.headBytes();
            if (span.from() == 0) {
                AddressSpace.MEMORY.asSlice(address, shape.layerBytes()).fill((byte) 0);
            }
            convolutions.get(thread).run(rows, firstRow, span.count(), head, taps[head], address);
            rule.run(firstRow, span.count(), head, address + (long) shape.historyFloats() * Float.BYTES);
        }));
    }

    private KvPanels panels(Attention attention) {
        KvCache cache = attention.cache();
        builder.uses(cache.bounds());
        long scratch = cache instanceof WindowKv ring
                ? builder.shared(
                                List.of("window", ring.shape()),
                                () -> builder.memory.allocate(ring.scratchBytes(builder.maxRows)))
                        .address()
                : 0;
        return new KvPanels(cache, attention.layer(), scratch);
    }

    private static int group(Activations qkv, KvShape shape) {
        return Math.max(1, qkv.width() / (shape.kvHeads() * shape.headSize()) - 2);
    }
}
