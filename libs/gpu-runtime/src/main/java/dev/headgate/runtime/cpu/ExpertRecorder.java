package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.ExpertOperations;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A mixture of experts on the CPU. Experts run in the order of their numbers, each once, on all of its tokens. */
record ExpertRecorder(ProgramBuilder builder) implements ExpertOperations {
    /** Above this, softplus is its argument. */
    private static final float LINEAR_LOGIT = 20;

    @Override
    public void route(Activations logits, Routing routing, float total, Activations routes) {
        int experts = logits.width();
        int count = routes.width() / 2;
        CpuActivations from = builder.own(logits, experts);
        CpuActivations to = builder.own(routes, 2 * count);
        builder.eachRow(
                switch (routing) {
                    case Routing.Learned(Device.Constants bias) -> {
                        float[] offsets = ProgramBuilder.own(bias, experts);
                        List<TopK> choosers = builder.shared(
                                List.of("experts", count), () -> builder.perThread(() -> new TopK(count)));
                        yield (_, row, thread) -> {
                            TopK best = choosers.get(thread);
                            best.clear();
                            for (int expert = 0; expert < experts; expert++) {
                                best.offer(score(from.values[row * from.stride + expert]) + offsets[expert], expert);
                            }
                            best.write(to.values, row * to.stride);
                        };
                    }
                    case Routing.ByToken(Device.Constants table) -> {
                        float[] listed = ProgramBuilder.own(table, table.length());
                        yield (step, row, _) ->
                                System.arraycopy(listed, step.token(row) * count, to.values, row * to.stride, count);
                    }
                });
        builder.eachRow((_, row, _) -> {
            int weights = row * to.stride + count;
            float sum = 0;
            for (int i = weights; i < weights + count; i++) {
                to.values[i] = score(from.values[row * from.stride + (int) to.values[i - count]]);
                sum += to.values[i];
            }
            Rows.scale(to.values, weights, total / (sum + 1e-20f), to.values, weights, count);
        });
    }

    @Override
    public void route(Activations logits, Softmax softmax, Activations routes) {
        int experts = logits.width();
        int count = routes.width() / 2;
        CpuActivations from = builder.own(logits, experts);
        CpuActivations to = builder.own(routes, 2 * count);
        float[] bias = ProgramBuilder.own(softmax.bias(), experts);
        float[] factors = ProgramBuilder.own(softmax.factors(), experts);
        List<TopK> choosers = builder.shared(List.of("experts", count), () -> builder.perThread(() -> new TopK(count)));
        builder.eachRow((_, row, thread) -> {
            int at = row * from.stride;
            int chosen = row * to.stride;
            TopK best = choosers.get(thread);
            best.clear();
            float peak = Float.NEGATIVE_INFINITY;
            for (int expert = 0; expert < experts; expert++) {
                from.values[at + expert] += bias[expert];
                best.offer(from.values[at + expert], expert);
                peak = Math.max(peak, from.values[at + expert]);
            }
            best.write(to.values, chosen);
            double sum = 0;
            for (int i = 0; i < (softmax.overChosen() ? count : experts); i++) {
                sum += StrictMath.exp(
                        from.values[at + (softmax.overChosen() ? (int) to.values[chosen + i] : i)] - peak);
            }
            for (int i = chosen; i < chosen + count; i++) {
                int expert = (int) to.values[i];
                to.values[i + count] =
                        (float) (StrictMath.exp(from.values[at + expert] - peak) / sum) * factors[expert];
            }
        });
    }

    private static float score(float logit) {
        return (float) Math.sqrt(logit > LINEAR_LOGIT ? logit : StrictMath.log1p(StrictMath.exp(logit)));
    }

    @Override
    public void add(Activations in, Activations routes, Experts experts, Scratch scratch, Activations out) {
        int width = experts.gateAndUp().getFirst().inputs();
        int inner = experts.down().getFirst().inputs();
        int count = experts.down().size();
        CpuActivations from = builder.own(in, width);
        CpuActivations chosen = builder.own(routes, routes.width());
        CpuActivations gateAndUp =
                builder.own(scratch.gateAndUp(), experts.gateAndUp().getFirst().outputs());
        CpuActivations gated = builder.own(builder.own(scratch.gated(), inner), gateAndUp.width() / 2);
        CpuActivations batch = builder.own(
                builder.own(scratch.outputs(), width), experts.down().getFirst().outputs());
        CpuActivations to = builder.own(out, width);
        Groups groups = builder.shared(
                List.of("groups", count, chosen.width()),
                () -> new Groups(count, builder.maxRows * chosen.width() / 2));
        builder.product.reserve(builder.maxRows, (CpuMatrix) experts.gateAndUp().getFirst());
        builder.product.reserve(builder.maxRows, (CpuMatrix) experts.down().getFirst());
        Biases biases = experts.biases();
        float[] widening = biases == null ? null : ProgramBuilder.own(biases.gateAndUp(), count * 2 * inner);
        float[] narrowing = biases == null ? null : ProgramBuilder.own(biases.down(), count * width);
        builder.add(step -> {
            groups.sort(chosen, step.rows, experts.first());
            for (int expert = 0; expert < count; expert++) {
                int first = groups.starts[expert];
                int rows = groups.sizes[expert];
                if (rows == 0) {
                    continue;
                }
                builder.forRows(
                        step,
                        rows,
                        (_, i, _) -> System.arraycopy(
                                from.values,
                                groups.rows[first + i] * from.stride,
                                batch.values,
                                i * batch.stride,
                                width));
                builder.product.run(batch, rows, (CpuMatrix) experts.gateAndUp().get(expert), gateAndUp);
                addBias(widening, expert, gateAndUp, rows);
                builder.forRows(
                        step,
                        rows,
                        (_, i, thread) -> Rows.gate(
                                gateAndUp.values,
                                i * gateAndUp.stride,
                                experts.gating(),
                                gated.values,
                                i * gated.stride,
                                inner,
                                builder.lanes(thread)));
                builder.product.run(gated, rows, (CpuMatrix) experts.down().get(expert), batch);
                addBias(narrowing, expert, batch, rows);
                builder.forRows(
                        step,
                        rows,
                        (_, i, _) -> Rows.addScaled(
                                batch.values,
                                i * batch.stride,
                                groups.weights[first + i],
                                to.values,
                                groups.rows[first + i] * to.stride,
                                width));
            }
        });
    }

    private static void addBias(float @Nullable [] biases, int expert, CpuActivations to, int rows) {
        for (int row = 0; biases != null && row < rows; row++) {
            Rows.add(biases, expert * to.width(), to.values, row * to.stride, to.width());
        }
    }

    /** A step's rows, by each of this rank's experts. */
    private static final class Groups {
        final int[] starts;
        final int[] sizes;
        final int[] rows;
        final float[] weights;

        Groups(int experts, int pairs) {
            starts = new int[experts];
            sizes = new int[experts];
            rows = new int[pairs];
            weights = new float[pairs];
        }

        void sort(CpuActivations routes, int rowCount, int firstExpert) {
            int each = routes.width() / 2;
            Arrays.fill(sizes, 0);
            for (int pair = 0; pair < rowCount * each; pair++) {
                int expert = (int) routes.values[pair / each * routes.stride + pair % each] - firstExpert;
                if (isHere(expert)) {
                    sizes[expert]++;
                }
            }
            for (int expert = 1; expert < starts.length; expert++) {
                starts[expert] = starts[expert - 1] + sizes[expert - 1];
            }
            Arrays.fill(sizes, 0);
            for (int pair = 0; pair < rowCount * each; pair++) {
                int at = pair / each * routes.stride + pair % each;
                int expert = (int) routes.values[at] - firstExpert;
                if (isHere(expert)) {
                    place(expert, pair / each, routes.values[at + each]);
                }
            }
        }

        private boolean isHere(int expert) {
            return expert >= 0 && expert < sizes.length;
        }

        /** A table may list an expert twice for a token. The row still appears once, so no two threads add to it. */
        private void place(int expert, int row, float weight) {
            int next = starts[expert] + sizes[expert];
            if (sizes[expert] > 0 && rows[next - 1] == row) {
                weights[next - 1] += weight;
            } else {
                rows[next] = row;
                weights[next] = weight;
                sizes[expert]++;
            }
        }
    }
}
