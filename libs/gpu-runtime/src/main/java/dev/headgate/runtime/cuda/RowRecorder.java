package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Gating;
import dev.headgate.runtime.RowOperations;
import java.util.Objects;

/** The launches of element-wise work. */
record RowRecorder(RecordingBuilder builder) implements RowOperations {
    @Override
    public void scale(Activations values, float factor) {
        launch("scale_rows", values.width(), address(values), Context.argument(factor), values.width());
    }

    @Override
    public void add(Activations from, float factor, Activations to) {
        launch(
                "add_rows",
                to.width(),
                builder.own(from, to.width()),
                Context.argument(factor),
                to.width(),
                address(to));
    }

    @Override
    public void copy(Activations from, int fromColumn, Activations to, int toColumn, int columns) {
        long source =
                address(from) + builder.type.rowBytes(Objects.checkFromIndexSize(fromColumn, columns, from.width()));
        long target = address(to) + builder.type.rowBytes(Objects.checkFromIndexSize(toColumn, columns, to.width()));
        launch("copy_columns", columns, source, from.width(), target, to.width(), columns);
    }

    @Override
    public void gate(Activations gateAndUp, Gating gating, Activations out) {
        builder.gate(gateAndUp, gating, out, 1);
    }

    @Override
    public void weighBySigmoid(Activations gates, Activations values) {
        long logits = builder.own(gates, gates.width() == 1 ? 1 : values.width());
        launch("weigh_by_sigmoid", values.width(), logits, gates.width(), address(values), values.width());
    }

    private long address(Activations activations) {
        return builder.own(activations, activations.width());
    }

    private void launch(String kernel, int width, long... arguments) {
        builder.eachRow(kernel, width, _ -> arguments);
    }
}
