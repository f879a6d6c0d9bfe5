package dev.headgate.runtime;

import java.lang.foreign.MemorySegment;

/** How the rows of a matrix are encoded. */
public sealed interface WeightFormat permits BlockFormat, ElementType, Packing, Quantized {
    long rowBytes(int inputs);

    /** Reads one weight of a row of {@code inputs}. */
    float weight(MemorySegment row, int inputs, int input);

    /** What rows are moved and laid out in. Packed ones go four bytes at a time, as floats do. */
    default ElementType unit() {
        return this instanceof ElementType type ? type : ElementType.FLOAT32;
    }

    /** What a GPU holds a set of such matrices as. MXFP4 has the values of {@link Packing#FLOAT4} in another order. */
    default WeightFormat onGpu(ElementType computeType) {
        return this instanceof Packing ? this : this == BlockFormat.MXFP4 ? Packing.FLOAT4 : computeType;
    }
}
