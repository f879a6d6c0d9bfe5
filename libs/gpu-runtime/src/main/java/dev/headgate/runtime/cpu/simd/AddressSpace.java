package dev.headgate.runtime.cpu.simd;

import java.lang.foreign.MemorySegment;

/** Apart from {@link Simd}, since a native image must fix the species when it is built, and cannot hold a native segment. */
public final class AddressSpace {
    /**
     * The whole address space, so that no load sees two kinds of segment or checks an arena. Bounds are checked once
     * per operation instead: shapes when it is recorded, tokens and pages at launch.
     */
    @SuppressWarnings("restricted")
    public static final MemorySegment MEMORY = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    private AddressSpace() {}
}
