package dev.headgate.runtime.cpu.simd;

import java.nio.ByteOrder;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/** The vector shapes of this processor, as constants that the JIT can fold. */
public final class Simd {
    /** The property pins the width, so that unlike hosts give the same bits and one host can test every width. */
    private static final int BITS =
            Integer.getInteger("headgate.cpu.vectorBits", Math.min(512, FloatVector.SPECIES_PREFERRED.vectorBitSize()));

    public static final VectorSpecies<Float> FLOATS = VectorSpecies.of(float.class, VectorShape.forBitSize(BITS));
    public static final VectorSpecies<Integer> INTS = FLOATS.withLanes(int.class);
    public static final int LANES = FLOATS.length();
    public static final ByteOrder ORDER = ByteOrder.nativeOrder();

    private Simd() {}

    public static int roundUp(int value, int multiple) {
        return Math.ceilDiv(value, multiple) * multiple;
    }
}
