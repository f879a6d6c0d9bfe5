package dev.headgate.runtime.cpu.product;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import java.util.Locale;

/** The sets that the C library is compiled for, the fastest first. */
enum InstructionSet {
    AVX512_BF16(512),
    AVX512_VNNI(512),
    AVX512(512),
    AVX_VNNI(256),
    AVX2(256),
    NEON(128);

    final int vectorBits;

    InstructionSet(int vectorBits) {
        this.vectorBits = vectorBits;
    }

    boolean hasKernelFor(ProductKernel twin) {
        return switch (twin.layout()) {
            case LinePanels lines -> lines.format() instanceof ElementType || lines.format() == Packing.SCALED_FLOAT8;
            case PairPanels _ -> this == AVX512_BF16;
            case BlockPanels _ -> twin instanceof IntegerKernel;
        };
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
