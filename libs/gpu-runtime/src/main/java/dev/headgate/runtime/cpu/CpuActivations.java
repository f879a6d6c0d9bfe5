package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.cpu.simd.Panels;
import dev.headgate.runtime.cpu.simd.Simd;

/** Rows of floats, padded so that kernels may run whole tiles and vectors past the last row and column. */
final class CpuActivations implements Device.Activations {
    final float[] values;
    final int stride;
    final int maxRows;
    private final int width;

    CpuActivations(int maxRows, int width) {
        this.maxRows = maxRows;
        this.width = width;
        this.stride = Simd.roundUp(width, Panels.GROUP_COLUMNS);
        this.values = new float
                [Math.addExact(Math.multiplyExact(Simd.roundUp(maxRows, Panels.TILE_ROWS), stride), Simd.LANES)];
    }

    @Override
    public int width() {
        return width;
    }
}
