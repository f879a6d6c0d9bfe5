package dev.headgate.engine.model;

import static java.util.Objects.requireNonNull;

import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.TensorType;
import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.Quantized;
import dev.headgate.runtime.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Consumer;

/**
 * One module's weights, and how a rank's shard of them becomes rows that a device takes.
 *
 *
 * @param quantizing whether floats are rounded to int8
 */
record StoredMatrix(Weights.Part part, Weights.Inputs inputs, TensorType type, Encoding encoding, boolean quantizing) {
    WeightFormat heldFormat() {
        WeightFormat stored = storedFormat();
        return quantizing && stored instanceof ElementType ? Quantized.INT8 : stored;
    }

    /** An outline calls no reader. */
    void read(Weights weights, Consumer<MemorySegment> reader) {
        WeightFormat stored = storedFormat();
        if (stored instanceof Packing packing) {
            PackedTensor.of(part, inputs, type, packing, requireNonNull(encoding.tile()))
                    .read(weights, reader);
            return;
        }
        Consumer<MemorySegment> narrowing =
                quantizing && stored instanceof ElementType floats ? rows -> quantize(rows, floats, reader) : reader;
        weights.read(
                part.tensor(),
                List.of((long) part.outputs(), (long) inputs.all()),
                type,
                data -> cut(data, stored, narrowing));
    }

    private WeightFormat storedFormat() {
        if (type.blockValues() > 1) {
            if (inputs.columns().count() > 1 && inputs.held() % type.blockValues() != 0) {
                throw new ModelFileException("tensor " + part.tensor() + " is " + type + ", and its " + inputs.all()
                        + " inputs cannot be cut into " + inputs.columns().count()
                        + " shards of whole blocks; lower --tp-size");
            }
            return BlockFormat.valueOf(type.name());
        }
        if (encoding.tile() == null) {
            return Weights.plain(part.tensor(), type);
        }
        return switch (type) {
            case F8_E4M3 -> encoding.float8();
            case I8, U8 -> Packing.FLOAT4;
            case BF16, F16, F32 -> Weights.plain(part.tensor(), type);
            default ->
                throw new ModelFileException("tensor " + part.tensor() + " is " + type
                        + "; only BF16, F16, F32, F8_E4M3, and FP4 packed in I8 or U8, are supported");
        };
    }

    private void quantize(MemorySegment rows, ElementType floats, Consumer<MemorySegment> reader) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment narrowed = arena.allocate(part.held() * Quantized.INT8.rowBytes(inputs.held()));
            Quantized.INT8.encode(rows, floats, inputs.held(), narrowed);
            reader.accept(narrowed);
        }
    }

    private void cut(MemorySegment data, WeightFormat format, Consumer<MemorySegment> reader) {
        long storedBytes = format.rowBytes(inputs.all());
        long heldBytes = format.rowBytes(inputs.held());
        if (heldBytes == storedBytes && part.chosen().runs() == 1) {
            reader.accept(data.asSlice(part.stored(0) * storedBytes, part.held() * storedBytes));
            return;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment narrowed = arena.allocate(part.held() * heldBytes);
            for (int row = 0; row < part.held(); row++) {
                MemorySegment.copy(
                        data,
                        part.stored(row) * storedBytes + format.rowBytes(inputs.first()),
                        narrowed,
                        row * heldBytes,
                        heldBytes);
            }
            reader.accept(narrowed);
        }
    }
}
