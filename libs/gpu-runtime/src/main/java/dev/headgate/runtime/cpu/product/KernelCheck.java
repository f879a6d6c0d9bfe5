package dev.headgate.runtime.cpu.product;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.Quantized;
import dev.headgate.runtime.WeightFormat;
import dev.headgate.runtime.cpu.simd.Panels;
import dev.headgate.runtime.cpu.simd.Simd;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** Compares a kernel with its twin on seeded weights, so that a faulty compiler or processor costs speed and not answers. */
final class KernelCheck {
    /** Tall and short tiles, on any instruction set. */
    private static final int ROWS = 23;

    /** Two of the native kernels' slabs. */
    private static final int INPUTS = 512;

    private KernelCheck() {}

    static boolean agree(WeightFormat format, ProductKernel kernel, ProductKernel twin) {
        var random = new SplittableRandom(1);
        float[] in = new float[ROWS * INPUTS];
        for (int i = 0; i < in.length; i++) {
            in[i] = random.nextFloat(-1, 1);
        }
        try (Arena arena = Arena.ofConfined()) {
            long panel =
                    arena.allocate(twin.layout().panelBytes(INPUTS), Long.BYTES).address();
            for (int column = 0; column < Panels.COLUMNS; column++) {
                twin.layout().pack(randomRow(format, INPUTS, random), INPUTS, panel, column);
            }
            var scratch = new Scratch(arena.allocate(Scratch.BYTES).address());
            float[] expected = product(twin, in, ROWS, INPUTS, panel, Panels.COLUMNS, scratch);
            // A few rows have code of their own.
            return IntStream.of(1, 2, 3, 4, ROWS)
                    .allMatch(rows ->
                            begins(expected, product(kernel, in, rows, INPUTS, panel, Panels.COLUMNS, scratch)));
        }
    }

    static boolean agreesWithJava(PanelKernel kernel) {
        var random = new SplittableRandom(1);
        int depth = 7;
        int stride = Panels.COLUMNS + 3;
        int padded = Simd.roundUp(ROWS, Panels.TILE_ROWS);
        float[] in = new float[padded * Panels.IN_STRIDE];
        for (int i = 0; i < ROWS * depth; i++) {
            in[i / depth * Panels.IN_STRIDE + i % depth] = random.nextFloat(-1, 1);
        }
        try (Arena arena = Arena.ofConfined()) {
            for (ElementType type : List.of(ElementType.BFLOAT16, ElementType.FLOAT32)) {
                long panel = arena.allocate(depth * Panels.lineBytes(type))
                        .copyFrom(randomRow(type, depth * Panels.COLUMNS, random))
                        .address();
                float[] expected = new float[padded * stride];
                float[] actual = new float[padded * stride];
                for (boolean resume : new boolean[] {true, false, true}) {
                    PanelKernel.JAVA.accumulate(type, in, 0, ROWS, panel, depth, expected, 0, stride, resume, panel);
                    kernel.accumulate(type, in, 0, ROWS, panel, depth, actual, 0, stride, resume, panel);
                }
                if (!begins(expected, actual)) {
                    return false;
                }
            }
            return true;
        }
    }

    static float[] product(
            ProductKernel kernel, float[] in, int rows, int inputs, long panels, int outputs, Scratch scratch) {
        float[] prepared = new float[kernel.preparedFloats(rows, inputs)];
        float[] out = new float[rows * outputs];
        kernel.prepare(new ProductKernel.Rows(in, 0, inputs), rows, inputs, prepared);
        kernel.multiply(prepared, rows, inputs, panels, outputs, new ProductKernel.Rows(out, 0, outputs), scratch);
        return out;
    }

    private static boolean begins(float[] whole, float[] start) {
        for (int i = 0; i < start.length; i++) {
            if (whole[i] != start[i]) {
                return false;
            }
        }
        return true;
    }

    /** Any codes and multipliers, under finite scales. */
    static MemorySegment randomRow(WeightFormat format, int inputs, SplittableRandom random) {
        byte[] bytes = new byte[(int) format.rowBytes(inputs)];
        random.nextBytes(bytes);
        MemorySegment row = MemorySegment.ofArray(bytes);
        if (format instanceof BlockFormat blocks) {
            for (int at = 0; at < bytes.length; at += blocks.blockBytes()) {
                randomScales(blocks, row.asSlice(at), random);
            }
        } else if (format instanceof ElementType type) {
            for (int i = 0; i < inputs; i++) {
                type.set(row, i, random.nextFloat(-1, 1));
            }
        } else if (format instanceof Packing packing) {
            for (int group = 0; group < Packing.groups(inputs); group++) {
                ElementType.FLOAT32.set(row, packing.valueBytes(inputs) / Float.BYTES + group, random.nextFloat(0.01f));
            }
        } else {
            ElementType.FLOAT32.set(row, Quantized.valueBytes(inputs) / Float.BYTES, random.nextFloat(0.01f));
        }
        return row;
    }

    private static void randomScales(BlockFormat format, MemorySegment block, SplittableRandom random) {
        switch (format) {
            case MXFP4 -> block.set(JAVA_BYTE, 0, (byte) random.nextInt(120, 127));
            case Q6_K -> ElementType.FLOAT16.set(block, 104, random.nextFloat(-2e-4f, 2e-4f));
            case Q8_0, Q4_0, Q5_0, IQ4_NL, IQ4_XS -> ElementType.FLOAT16.set(block, 0, random.nextFloat(-1e-3f, 1e-3f));
            case Q4_1, Q5_1, Q4_K, Q5_K -> {
                ElementType.FLOAT16.set(block, 0, random.nextFloat(1e-3f));
                ElementType.FLOAT16.set(block, 1, random.nextFloat(-1e-2f, 1e-2f));
            }
        }
    }
}
