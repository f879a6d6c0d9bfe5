package dev.headgate.engine.model;

import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.TensorType;
import dev.headgate.runtime.Packing;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.function.Consumer;

/** An FP8 or FP4 matrix as checkpoints store it, with its scales in a tensor of their own. */
record PackedTensor(Weights.Part part, Weights.Inputs inputs, TensorType type, Packing packing, Encoding.Tile tile) {
    private static final int FRACTION_AND_SIGN = 0x807fffff;
    private static final int FLOAT8_NAN = 0x7f;

    static PackedTensor of(
            Weights.Part part, Weights.Inputs inputs, TensorType type, Packing packing, Encoding.Tile fp8Tile) {
        if (packing == Packing.FLOAT4 && inputs.all() % 2 != 0) {
            throw new ModelFileException("tensor " + part.module()
                    + ".weight is FP4, which needs an even number of inputs, not " + inputs.all());
        }
        if (!canCut(inputs.all(), inputs.columns().count())) {
            throw new ModelFileException("tensor " + part.module() + ".weight is quantised, and its " + inputs.all()
                    + " inputs cannot be cut into " + inputs.columns().count() + " shards; lower --tp-size");
        }
        return new PackedTensor(
                part, inputs, type, packing, packing != Packing.FLOAT4 ? fp8Tile : new Encoding.Tile(1, Packing.GROUP));
    }

    /** Whether every group of each shard's inputs would still have one scale, and start at a byte. */
    static boolean canCut(int inputs, int shards) {
        int held = inputs / shards;
        return shards == 1 || (held > 0 && held % 2 == 0 && (held % Packing.GROUP == 0 || Packing.GROUP % held == 0));
    }

    /** Passes on the rows in the form that devices take. */
    void read(Weights weights, Consumer<MemorySegment> reader) {
        String scaleName = part.module() + ".scale";
        int tilesDown = Math.ceilDiv(part.outputs(), tile.rows());
        int tilesAcross = Math.ceilDiv(inputs.all(), tile.columns());
        MemorySegment scales = packing == Packing.SCALED_FLOAT8
                ? MemorySegment.ofArray(weights.floats(scaleName, tilesDown, tilesAcross))
                : exponents(weights, scaleName, tilesDown, tilesAcross);
        weights.read(part.module() + ".weight", List.of((long) part.outputs(), bytes(inputs.all())), type, values -> {
            long rowBytes = packing.rowBytes(inputs.held());
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment rows = arena.allocate(part.held() * rowBytes);
                for (int row = 0; row < part.held(); row++) {
                    int stored = part.stored(row);
                    pack(
                            values.asSlice(stored * bytes(inputs.all()) + bytes(inputs.first()), bytes(inputs.held())),
                            scales,
                            stored / tile.rows() * tilesAcross,
                            rows.asSlice(row * rowBytes, rowBytes));
                }
                reader.accept(rows);
            }
        });
    }

    private void pack(MemorySegment values, MemorySegment scales, int firstTile, MemorySegment row) {
        if (packing != Packing.FLOAT4) {
            requireNumbers(values);
        }
        row.copyFrom(values);
        int held = inputs.held();
        long size = packing == Packing.SCALED_FLOAT8 ? Float.BYTES : 1;
        for (int group = 0; group < Packing.groups(held); group++) {
            int own = firstTile + (inputs.first() + group * Packing.GROUP) / tile.columns();
            MemorySegment.copy(scales, own * size, row, packing.valueBytes(held) + group * size, size);
        }
    }

    private static MemorySegment exponents(Weights weights, String name, long rows, long columns) {
        TensorType type = weights.type(name, TensorType.F8_E8M0);
        if (!List.of(TensorType.F8_E8M0, TensorType.U8, TensorType.F32).contains(type)) {
            throw new ModelFileException("tensor " + name + " is " + type + "; scales must be F8_E8M0, U8 or F32");
        }
        MemorySegment exponents = MemorySegment.ofArray(new byte[Math.toIntExact(rows * columns)]);
        weights.read(
                name,
                List.of(rows, columns),
                type,
                data -> exponents.copyFrom(
                        type == TensorType.F32 ? MemorySegment.ofArray(exponents(name, data)) : data));
        return exponents;
    }

    private long bytes(int values) {
        return (long) values * packing.bits() / Byte.SIZE;
    }

    /** The kernels would expand FP8's NaN to 480, and so hide the damage. */
    private void requireNumbers(MemorySegment values) {
        for (long i = 0; i < values.byteSize(); i++) {
            if ((values.get(ValueLayout.JAVA_BYTE, i) & FLOAT8_NAN) == FLOAT8_NAN) {
                throw new ModelFileException(
                        "tensor " + part.module() + ".weight holds NaN; the checkpoint may be damaged");
            }
        }
    }

    private static byte[] exponents(String name, MemorySegment floats) {
        int[] scales = floats.toArray(ValueLayout.JAVA_INT_UNALIGNED);
        byte[] exponents = new byte[scales.length];
        for (int i = 0; i < scales.length; i++) {
            if ((scales[i] & FRACTION_AND_SIGN) != 0) {
                throw new ModelFileException("tensor " + name + " holds " + Float.intBitsToFloat(scales[i])
                        + "; only scales that are powers of two are supported");
            }
            exponents[i] = (byte) (scales[i] >> 23);
        }
        return exponents;
    }
}
