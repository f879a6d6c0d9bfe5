package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Device;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** Weights packed for their kernels, in a band for each format. */
record CpuMatrix(List<PackedBand> bands, int outputs, int inputs) implements Device.Matrix {
    @Override
    public void write(int firstOutput, MemorySegment rows) {
        bandOf(firstOutput).write(firstOutput, rows);
    }

    void readRow(int output, float[] to, int at) {
        bandOf(output).readRow(output, to, at);
    }

    private PackedBand bandOf(int output) {
        for (PackedBand band : bands) {
            if (output >= band.firstOutput && output < band.firstOutput + band.outputs) {
                return band;
            }
        }
        throw new IndexOutOfBoundsException("output " + output + " of " + outputs);
    }
}
