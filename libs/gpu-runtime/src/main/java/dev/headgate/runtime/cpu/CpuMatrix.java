package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Quantized;
import dev.headgate.runtime.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Objects;

/** Weights repacked into {@link Panels} of 32 outputs, in the format that the checkpoint stores. */
final class CpuMatrix implements Device.Matrix {
    final WeightFormat format;

    private final int outputs;
    private final int inputs;
    private final long rowBytes;
    private final MemorySegment panels;

    CpuMatrix(NativeMemory memory, int outputs, int inputs, WeightFormat format) {
        this.outputs = outputs;
        this.inputs = inputs;
        this.format = format;
        this.rowBytes = format.rowBytes(inputs);
        this.panels = memory.allocate(Simd.roundUp(outputs, Panels.COLUMNS) * rowBytes)
                .fill((byte) 0);
    }

    @Override
    public int outputs() {
        return outputs;
    }

    @Override
    public int inputs() {
        return inputs;
    }

    /** The address of the panel that holds an output. */
    long panel(int output) {
        return panels.address() + output / Panels.COLUMNS * (Panels.COLUMNS * rowBytes);
    }

    @Override
    public void write(int firstOutput, MemorySegment rows) {
        if (rows.byteSize() % rowBytes != 0) {
            throw new IllegalArgumentException(rows.byteSize() + " bytes are no whole number of rows");
        }
        int count = Math.toIntExact(rows.byteSize() / rowBytes);
        Objects.checkFromIndexSize(firstOutput, count, outputs);
        for (int row = 0; row < count; row++) {
            writeRow(first(firstOutput + row), rows, row * rowBytes);
        }
    }

    private void writeRow(long first, MemorySegment rows, long at) {
        int units = (int) (rowBytes / format.unit().bytes());
        long line = Panels.lineBytes(format.unit());
        if (format.unit() == ElementType.FLOAT32) {
            for (int k = 0; k < units; k++) {
                AddressSpace.MEMORY.set(
                        ValueLayout.JAVA_INT_UNALIGNED,
                        first + k * line,
                        rows.get(ValueLayout.JAVA_INT_UNALIGNED, at + k * 4L));
            }
        } else {
            for (int k = 0; k < units; k++) {
                AddressSpace.MEMORY.set(
                        ValueLayout.JAVA_SHORT_UNALIGNED,
                        first + k * line,
                        rows.get(ValueLayout.JAVA_SHORT_UNALIGNED, at + k * 2L));
            }
        }
    }

    /** Only of a matrix that is not packed. */
    void readRow(int output, float[] to, int at) {
        if (format == Quantized.INT8) {
            BytePanels.readColumn(first(Objects.checkIndex(output, outputs)), inputs, to, at);
            return;
        }
        var type = (ElementType) format;
        long first = first(Objects.checkIndex(output, outputs)) / type.bytes();
        for (int k = 0; k < inputs; k++) {
            to[at + k] = type.get(AddressSpace.MEMORY, first + (long) k * Panels.COLUMNS);
        }
    }

    private long first(int output) {
        return panel(output) + Panels.columnOffset(format.unit(), output % Panels.COLUMNS);
    }
}
