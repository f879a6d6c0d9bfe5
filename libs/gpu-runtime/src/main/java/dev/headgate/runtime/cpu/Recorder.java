package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.ExpertOperations;
import dev.headgate.runtime.Gating;
import dev.headgate.runtime.MixerOperations;
import dev.headgate.runtime.Operations;
import dev.headgate.runtime.PagedKv;
import dev.headgate.runtime.RowOperations;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.SparseKv;
import dev.headgate.runtime.SparseOperations;
import dev.headgate.runtime.StreamOperations;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Turns a model's operations into kernels. */
record Recorder(ProgramBuilder builder) implements Operations {
    /** Bounds the logits held at once, which are a row per sequence of the whole vocabulary. */
    private static final int LOGIT_ROWS = 32;

    private static final int CAPPED_AT_ONCE = 1024;

    @Override
    public void embed(Matrix table, Activations out) {
        CpuActivations to = builder.own(out, table.inputs());
        int first = builder.collectives.rank().index() * table.outputs();
        builder.eachRow((step, row, _) -> {
            int held = step.token(row) - first;
            if (alone() || (held >= 0 && held < table.outputs())) {
                ((CpuMatrix) table).readRow(held, to.values, row * to.stride);
            } else {
                Arrays.fill(to.values, row * to.stride, (row + 1) * to.stride, 0);
            }
        });
        sumAcrossRanks(out);
    }

    @Override
    public void project(Activations in, Matrix weights, @Nullable Constants bias, Activations out) {
        CpuActivations from = builder.own(in, weights.inputs());
        CpuActivations to = builder.own(out, weights.outputs());
        builder.product.reserve(builder.maxRows, (CpuMatrix) weights);
        builder.add(step -> builder.product.run(from, step.rows, (CpuMatrix) weights, to));
        if (bias != null) {
            float[] offsets = ProgramBuilder.own(bias, to.width());
            builder.eachRow((_, row, _) -> Rows.add(offsets, 0, to.values, row * to.stride, offsets.length));
        }
    }

    @Override
    public void projectGroups(Activations in, List<Matrix> weights, Activations out) {
        int inputs = weights.getFirst().inputs();
        int outputs = weights.getFirst().outputs();
        CpuActivations from = builder.own(in, weights.size() * inputs);
        CpuActivations to = builder.own(out, weights.size() * outputs);
        CpuActivations part =
                builder.shared(List.of("group in", inputs), () -> new CpuActivations(builder.maxRows, inputs));
        CpuActivations result =
                builder.shared(List.of("group out", outputs), () -> new CpuActivations(builder.maxRows, outputs));
        for (int i = 0; i < weights.size(); i++) {
            int group = i;
            builder.eachRow((_, row, _) -> System.arraycopy(
                    from.values, row * from.stride + group * inputs, part.values, row * part.stride, inputs));
            project(part, weights.get(group), null, result);
            builder.eachRow((_, row, _) -> System.arraycopy(
                    result.values, row * result.stride, to.values, row * to.stride + group * outputs, outputs));
        }
    }

    @Override
    public void addAndNormalize(
            Activations residual, @Nullable Activations update, Constants scale, float epsilon, Activations out) {
        float[] weights = ProgramBuilder.own(scale, residual.width());
        CpuActivations sum = builder.own(residual, weights.length);
        CpuActivations addend = update == null ? null : builder.own(update, weights.length);
        CpuActivations to = builder.own(out, weights.length);
        builder.eachRow((_, row, thread) -> {
            int at = row * sum.stride;
            if (addend != null) {
                Rows.add(addend.values, at, sum.values, at, weights.length);
            }
            Rows.normalize(sum.values, at, weights, epsilon, to.values, at, builder.lanes(thread));
        });
    }

    @Override
    public void normalizeHeads(Activations values, int firstColumn, int heads, Constants scale, float epsilon) {
        float[] weights = ProgramBuilder.own(scale, scale.length());
        CpuActivations rows = builder.own(values, values.width());
        Objects.checkFromIndexSize(firstColumn, heads * weights.length, rows.width());
        builder.eachRow((_, row, thread) -> {
            for (int head = 0; head < heads; head++) {
                int at = row * rows.stride + firstColumn + head * weights.length;
                Rows.normalize(rows.values, at, weights, epsilon, rows.values, at, builder.lanes(thread));
            }
        });
    }

    @Override
    public void rotaryAngles(Constants frequencies, float amplitude, Activations out) {
        float[] perToken = ProgramBuilder.own(frequencies, frequencies.length());
        CpuActivations to = builder.own(out, 2 * perToken.length);
        builder.eachRow((step, row, _) -> {
            for (int i = 0; i < perToken.length; i++) {
                // Rounded to float, as it was when the models were trained.
                float angle = step.position(row) * perToken[i];
                to.values[row * to.stride + i] = (float) StrictMath.cos(angle) * amplitude;
                to.values[row * to.stride + perToken.length + i] = (float) StrictMath.sin(angle) * amplitude;
            }
        });
    }

    @Override
    public void rotateAndCache(Activations qkv, Activations angles, PagedKv cache, int layer) {
        mixers().rotate(
                        qkv,
                        angles,
                        new MixerOperations.Attention(cache, layer, MixerOperations.Attention.UNLIMITED),
                        true);
    }

    @Override
    public void cacheIsComplete() {
        builder.add(step -> step.finished = step.picks().isEmpty());
    }

    @Override
    public void attend(Activations qkv, PagedKv cache, int layer, Activations out) {
        mixers().attend(
                        qkv,
                        new MixerOperations.Attention(cache, layer, MixerOperations.Attention.UNLIMITED),
                        null,
                        out);
    }

    @Override
    public void gatedSilu(Activations gateAndUp, float limit, Activations out) {
        rows().gate(gateAndUp, Gating.silu(limit), out);
    }

    @Override
    public void sumAcrossRanks(Activations partial) {
        CpuActivations rows = builder.own(partial, partial.width());
        MemorySegment values = MemorySegment.ofArray(rows.values);
        if (!alone()) {
            builder.add(step -> builder.collectives.sum(
                    values.asSlice(0, (long) step.rows * rows.stride * Float.BYTES), ElementType.FLOAT32, 0));
        }
    }

    @Override
    public RowOperations rows() {
        return new RowRecorder(builder);
    }

    @Override
    public MixerOperations mixers() {
        return new MixerRecorder(builder);
    }

    @Override
    public StreamOperations streams() {
        return new HyperConnectionRecorder(builder);
    }

    @Override
    public ExpertOperations experts() {
        return new ExpertRecorder(builder);
    }

    @Override
    public SparseOperations sparse(SparseKv cache) {
        return new SparseRecorder(builder, cache);
    }

    @Override
    public void sample(Activations hidden, Matrix head) {
        sample(hidden, head, Float.POSITIVE_INFINITY);
    }

    @Override
    public void sample(Activations hidden, Matrix head, float cap) {
        List<float[]> capScratch = builder.perThread(() -> new float[CAPPED_AT_ONCE]);
        CpuActivations from = builder.own(hidden, head.inputs());
        var lastRows = new CpuActivations(LOGIT_ROWS, head.inputs());
        var logits = new Logits(builder, (CpuMatrix) head, LOGIT_ROWS);
        List<Sampler> samplers = builder.perThread(() -> new Sampler(logits.whole.width()));
        builder.product.reserve(LOGIT_ROWS, (CpuMatrix) head);

        Sample[] samples = new Sample[LOGIT_ROWS];
        builder.add(step -> {
            List<Step.Pick> picks = step.picks();
            for (int first = 0; first < picks.size(); first += LOGIT_ROWS) {
                List<Step.Pick> batch = picks.subList(first, Math.min(picks.size(), first + LOGIT_ROWS));
                for (int i = 0; i < batch.size(); i++) {
                    System.arraycopy(
                            from.values,
                            batch.get(i).row() * from.stride,
                            lastRows.values,
                            i * from.stride,
                            from.stride);
                }
                logits.compute(lastRows, batch.size());
                if (builder.collectives.rank().index() > 0) {
                    continue;
                }
                builder.pool.run(batch.size(), (i, thread) -> {
                    if (cap < Float.POSITIVE_INFINITY) {
                        Rows.softCap(
                                logits.whole.values,
                                i * logits.whole.stride,
                                logits.whole.width(),
                                cap,
                                capScratch.get(thread),
                                builder.lanes(thread));
                    }
                    Span span = step.span(batch.get(i).row());
                    samples[i] = samplers.get(thread)
                            .sample(
                                    logits.whole.values,
                                    i * logits.whole.stride,
                                    batch.get(i).draw(),
                                    span.tokens(),
                                    step.position(batch.get(i).row()) + 1);
                });
                step.samples.addAll(Arrays.asList(samples).subList(0, batch.size()));
            }
        });
    }

    private boolean alone() {
        return builder.collectives.rank().count() == 1;
    }
}
