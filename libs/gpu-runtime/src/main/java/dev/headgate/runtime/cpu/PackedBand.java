package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.cpu.product.ProductKernel;
import dev.headgate.runtime.cpu.simd.AddressSpace;
import dev.headgate.runtime.cpu.simd.Panels;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/** A run of a matrix's outputs, as panels of one kernel. Several threads may write different rows at once. */
final class PackedBand {
    private static final long CACHE_LINE = 64;

    final ProductKernel kernel;
    final int firstOutput;
    final int outputs;

    private final NativeMemory memory;
    private final int inputs;
    private final long rowBytes;
    private final long panelBytes;

    /** Zero until it is first needed, since the panels may come from a file. */
    private volatile long address;

    PackedBand(NativeMemory memory, ProductKernel kernel, int firstOutput, Device.Band band, int inputs) {
        this.memory = memory;
        this.kernel = kernel;
        this.firstOutput = firstOutput;
        this.outputs = band.outputs();
        this.inputs = inputs;
        this.rowBytes = band.format().rowBytes(inputs);
        this.panelBytes = kernel.layout().panelBytes(inputs);
    }

    String layout() {
        return kernel.layout().name() + " " + outputs + "x" + inputs;
    }

    long bytes() {
        return Math.ceilDiv(Math.ceilDiv(outputs, Panels.COLUMNS) * panelBytes, CACHE_LINE) * CACHE_LINE;
    }

    /** The address of the panel that holds one of the band's own columns. */
    long panel(int column) {
        long first = address;
        return (first == 0 ? allocate() : first) + column / Panels.COLUMNS * panelBytes;
    }

    MemorySegment panels() {
        return AddressSpace.MEMORY.asSlice(panel(0), bytes());
    }

    void moveTo(long panels) {
        address = panels;
    }

    void write(int output, MemorySegment rows) {
        if (rows.byteSize() % rowBytes != 0) {
            throw new IllegalArgumentException(rows.byteSize() + " bytes are no whole number of rows");
        }
        int count = Math.toIntExact(rows.byteSize() / rowBytes);
        int first = Objects.checkFromIndexSize(output - firstOutput, count, outputs);
        for (int column = first; column < first + count; column++) {
            MemorySegment row = rows.asSlice((column - first) * rowBytes, rowBytes);
            kernel.layout().pack(row, inputs, panel(column), column % Panels.COLUMNS);
        }
    }

    void readRow(int output, float[] to, int at) {
        int column = output - firstOutput;
        kernel.layout().unpack(panel(column), column % Panels.COLUMNS, inputs, to, at);
    }

    private long allocate() {
        synchronized (memory) {
            if (address == 0) {
                MemorySegment panels = memory.allocate(bytes());
                // Kernels also multiply the columns that no row fills.
                panels.asSlice(outputs / Panels.COLUMNS * panelBytes).fill((byte) 0);
                address = panels.address();
            }
            return address;
        }
    }
}
