package dev.headgate.runtime.cpu;

import dev.headgate.runtime.cpu.simd.AddressSpace;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.util.ArrayList;
import java.util.List;

/** Off-heap memory that is freed on close. A shared arena would do the same, but native images cannot vectorise it. */
@SuppressWarnings("restricted")
final class NativeMemory implements AutoCloseable {
    private static final long CACHE_LINE = 64;
    private static final long HUGE_PAGE = 2 << 20;
    private static final long SLAB_BYTES = 32 << 20;
    private static final int MADV_HUGEPAGE = 14;
    private static final boolean LINUX = System.getProperty("os.name", "").equals("Linux");

    private final MethodHandle alignedAlloc = function(
            "aligned_alloc",
            FunctionDescriptor.of(ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG));
    private final MethodHandle madvise = function(
            "madvise",
            FunctionDescriptor.of(
                    ValueLayout.JAVA_INT, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG, ValueLayout.JAVA_INT));
    private final MethodHandle free = function("free", FunctionDescriptor.ofVoid(ValueLayout.JAVA_LONG));
    private final List<Long> slabs = new ArrayList<>();
    private long next;
    private long slabEnd;

    /** Not zeroed, and not resident until touched. */
    MemorySegment allocate(long bytes) {
        long aligned = Math.ceilDiv(bytes, CACHE_LINE) * CACHE_LINE;
        if (aligned > slabEnd - next) {
            long slabBytes = Math.ceilDiv(Math.max(aligned, SLAB_BYTES), HUGE_PAGE) * HUGE_PAGE;
            next = newSlab(slabBytes);
            slabEnd = next + slabBytes;
        }
        next += aligned;
        return AddressSpace.MEMORY.asSlice(next - aligned, bytes);
    }

    /** Small tensors share slabs so that they, too, lie in huge pages: decoding streams every weight once per step. */
    private long newSlab(long bytes) {
        long address = (Long) call(alignedAlloc, HUGE_PAGE, bytes);
        if (address == 0) {
            throw new OutOfMemoryError("the system refused " + (bytes >> 20) + " MiB");
        }
        slabs.add(address);
        preferHugePages(address, bytes);
        return address;
    }

    void preferHugePages(long address, long bytes) {
        if (LINUX) {
            call(madvise, address, bytes, MADV_HUGEPAGE);
        }
    }

    @Override
    public void close() {
        slabs.forEach(slab -> call(free, slab));
        slabs.clear();
        next = 0;
        slabEnd = 0;
    }

    private static MethodHandle function(String name, FunctionDescriptor signature) {
        Linker linker = Linker.nativeLinker();
        return linker.downcallHandle(linker.defaultLookup().findOrThrow(name), signature);
    }

    private static Object call(MethodHandle function, Object... arguments) {
        try {
            return function.invokeWithArguments(arguments);
        } catch (Throwable e) {
            throw new IllegalStateException("a call into the C library failed", e);
        }
    }
}
