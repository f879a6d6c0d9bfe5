package dev.headgate.runtime.cpu.product;

import dev.headgate.runtime.WeightFormat;
import dev.headgate.runtime.cpu.simd.Panels;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** Rows of a format, and their panels. */
public final class RandomMatrix {
    final List<MemorySegment> rows;
    final int inputs;

    private final PanelLayout layout;
    private final MemorySegment panels;
    private final MemorySegment scratch = Arena.ofAuto().allocate(Scratch.BYTES);

    RandomMatrix(PanelLayout layout, List<MemorySegment> rows, int inputs) {
        this.rows = rows;
        this.inputs = inputs;
        this.layout = layout;
        this.panels = Arena.ofAuto().allocate(Math.ceilDiv(rows.size(), Panels.COLUMNS) * layout.panelBytes(inputs), 4);
        for (int output = 0; output < rows.size(); output++) {
            layout.pack(rows.get(output), inputs, panel(output), output % Panels.COLUMNS);
        }
    }

    public static List<MemorySegment> rows(WeightFormat format, int outputs, int inputs) {
        var random = new SplittableRandom(outputs + inputs);
        return Stream.generate(() -> KernelCheck.randomRow(format, inputs, random))
                .limit(outputs)
                .toList();
    }

    float[] unpack(int output) {
        float[] weights = new float[inputs];
        layout.unpack(panel(output), output % Panels.COLUMNS, inputs, weights, 0);
        return weights;
    }

    float[] times(ProductKernel kernel, float[] in, int count) {
        return KernelCheck.product(kernel, in, count, inputs, panel(0), rows.size(), new Scratch(scratch.address()));
    }

    private long panel(int output) {
        return panels.address() + output / Panels.COLUMNS * layout.panelBytes(inputs);
    }
}
