package dev.headgate.runtime.cpu.product;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cpu.simd.Panels;

/**
 * What AVX-512's bfloat16 dot product computes: rows are rounded to bfloat16, the odd input of a pair is added first, and
 * subnormals count as zero. It serves only as an oracle, since Java gains nothing by that rounding.
 */
final class PairKernel implements ProductKernel {
    @Override
    public PanelLayout layout() {
        return PairPanels.BFLOAT16_PAIRS;
    }

    @Override
    public String numerics() {
        return "bf16";
    }

    @Override
    public int preparedFloats(int rows, int inputs) {
        return rows * inputs;
    }

    @Override
    public void prepare(Rows in, int rows, int inputs, float[] prepared) {
        for (int i = 0; i < rows * inputs; i++) {
            prepared[i] =
                    Float.intBitsToFloat(ElementType.toBfloat16(in.values()[in.at(i / inputs) + i % inputs]) << 16);
        }
    }

    @Override
    public void multiply(float[] prepared, int rows, int inputs, long panels, int outputs, Rows out, Scratch scratch) {
        float[] weights = new float[inputs];
        for (int output = 0; output < outputs; output++) {
            long panel = panels + output / Panels.COLUMNS * layout().panelBytes(inputs);
            layout().unpack(panel, output % Panels.COLUMNS, inputs, weights, 0);
            for (int row = 0; row < rows; row++) {
                float sum = 0;
                for (int i = 0; i < inputs + inputs % 2; i++) {
                    int k = i ^ 1;
                    if (k < inputs) {
                        sum = flush(Math.fma(flush(weights[k]), flush(prepared[row * inputs + k]), sum));
                    }
                }
                out.values()[out.at(row) + output] = sum;
            }
        }
    }

    private static float flush(float value) {
        return Math.abs(value) < Float.MIN_NORMAL ? 0 : value;
    }
}
