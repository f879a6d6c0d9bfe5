package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Gating;
import dev.headgate.runtime.RowOperations;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/** Element-wise work on the CPU. */
record RowRecorder(ProgramBuilder builder) implements RowOperations {
    @Override
    public void scale(Activations values, float factor) {
        CpuActivations rows = builder.own(values, values.width());
        builder.eachRow(
                factor == 0
                        ? (_, row, _) -> Arrays.fill(rows.values, row * rows.stride, (row + 1) * rows.stride, 0)
                        : (_, row, _) -> Rows.scale(
                                rows.values, row * rows.stride, factor, rows.values, row * rows.stride, rows.width()));
    }

    @Override
    public void add(Activations from, float factor, Activations to) {
        CpuActivations addend = builder.own(from, to.width());
        CpuActivations sum = builder.own(to, to.width());
        builder.eachRow((_, row, _) ->
                Rows.addScaled(addend.values, row * addend.stride, factor, sum.values, row * sum.stride, sum.width()));
    }

    @Override
    public void copy(Activations from, int fromColumn, Activations to, int toColumn, int columns) {
        CpuActivations source = builder.own(from, from.width());
        CpuActivations target = builder.own(to, to.width());
        Objects.checkFromIndexSize(fromColumn, columns, from.width());
        Objects.checkFromIndexSize(toColumn, columns, to.width());
        builder.eachRow((_, row, _) -> System.arraycopy(
                source.values,
                row * source.stride + fromColumn,
                target.values,
                row * target.stride + toColumn,
                columns));
    }

    @Override
    public void gate(Activations gateAndUp, Gating gating, Activations out) {
        int width = out.width();
        CpuActivations from = builder.own(gateAndUp, 2 * width);
        CpuActivations to = builder.own(out, width);
        builder.eachRow((_, row, thread) -> Rows.gate(
                from.values, row * from.stride, gating, to.values, row * to.stride, width, builder.lanes(thread)));
    }

    @Override
    public void weighBySigmoid(Activations gates, Activations values) {
        CpuActivations logits = builder.own(gates, gates.width() == 1 ? 1 : values.width());
        CpuActivations rows = builder.own(values, values.width());
        List<float[]> scratch = builder.shared(
                List.of("sigmoid", logits.stride), () -> builder.perThread(() -> new float[logits.stride]));
        builder.eachRow((_, row, thread) -> {
            float[] weights = scratch.get(thread);
            int at = row * rows.stride;
            Rows.sigmoid(logits.values, row * logits.stride, weights, logits.width(), builder.lanes(thread));
            if (logits.width() == 1) {
                Rows.scale(rows.values, at, weights[0], rows.values, at, rows.width());
            } else {
                Rows.multiply(weights, rows.values, at, rows.width());
            }
        });
    }
}
