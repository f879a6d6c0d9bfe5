package dev.headgate.runtime;

import dev.headgate.runtime.cpu.CpuMemory;
import dev.headgate.runtime.cpu.product.RandomMatrix;
import dev.headgate.runtime.cuda.CudaMemory;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** Seeded weights and pools, the same on any device. */
final class Randoms {
    private final Device device;
    private final Random random = new Random(7);

    Randoms(Device device) {
        this.device = device;
    }

    /** Full of NaN. */
    Device.Memory pool(long bytes) {
        Device.Memory memory = device.allocate(bytes);
        MemorySegment garbage = MemorySegment.ofArray(new byte[(int) bytes]).fill((byte) 0xff);
        if (memory instanceof CudaMemory onDevice) {
            onDevice.write(new long[] {0}, garbage);
        } else {
            ((CpuMemory) memory).hostView().copyFrom(garbage);
        }
        return memory;
    }

    Device.Matrix matrix(int outputs, int inputs, WeightFormat format) {
        return matrices(1, outputs, inputs, format).getFirst();
    }

    List<Device.Matrix> matrices(int count, int outputs, int inputs, WeightFormat format) {
        List<Device.Matrix> matrices = device.matrices(count, outputs, inputs, format);
        matrices.forEach(matrix -> fill(matrix, format, 1 / Math.sqrt(inputs)));
        return matrices;
    }

    /** Written in two parts, as a matrix of several tensors is. */
    Device.Matrix fill(Device.Matrix matrix, WeightFormat format, double spread) {
        int rowBytes = (int) format.rowBytes(matrix.inputs());
        byte[] bytes = new byte[matrix.outputs() * rowBytes];
        var values = MemorySegment.ofArray(bytes);
        switch (format) {
            case ElementType type ->
                IntStream.range(0, bytes.length / type.bytes())
                        .forEach(i -> type.set(values, i, (float) (random.nextGaussian() * spread)));
            case Quantized quantized -> {
                float[] exact = new float[matrix.outputs() * matrix.inputs()];
                IntStream.range(0, exact.length).forEach(i -> exact[i] = (float) (random.nextGaussian() * spread));
                quantized.encode(MemorySegment.ofArray(exact), ElementType.FLOAT32, matrix.inputs(), values);
            }
            case BlockFormat _ -> {
                List<MemorySegment> rows = RandomMatrix.rows(format, matrix.outputs(), matrix.inputs());
                IntStream.range(0, rows.size())
                        .forEach(i -> values.asSlice((long) i * rowBytes).copyFrom(rows.get(i)));
            }
            case Packing packing -> {
                // Every code, under scales that differ from group to group.
                random.nextBytes(bytes);
                int exponent = 127 + Math.getExponent(spread / (packing == Packing.FLOAT8 ? 100 : 3));
                IntStream.range(0, bytes.length)
                        .filter(i -> i % rowBytes >= packing.valueBytes(matrix.inputs()))
                        .forEach(i -> bytes[i] = (byte) (exponent + random.nextInt(-1, 2)));
            }
        }
        int split = Math.min(3, matrix.outputs() - 1);
        matrix.write(0, values.asSlice(0, (long) split * rowBytes));
        matrix.write(split, values.asSlice((long) split * rowBytes));
        return matrix;
    }

    Device.Constants constants(int length, float centre) {
        float[] values = new float[length];
        IntStream.range(0, length).forEach(i -> values[i] = centre + random.nextFloat(-0.5f, 0.5f));
        return device.constants(values);
    }

    Device.Constants indices(int length, int bound) {
        float[] values = new float[length];
        IntStream.range(0, length).forEach(i -> values[i] = random.nextInt(bound));
        return device.constants(values);
    }
}
