package dev.headgate.runtime.cuda;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.headgate.runtime.ElementType;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * An H100's shape with room for any model, on which the real kernels run only to have their accesses counted. Memory is
 * zero until written. A launch that repeats an earlier one is not run again, and of a large grid only a part is.
 */
@SuppressWarnings("restricted")
final class CountingCuda {
    private static final Cuda.Card CARD = new Cuda.Card("counter", 90, 132, 256L << 30, "g++");

    /** Their launches differ only in the layer's number. */
    private static final Set<String> BY_LAYER = Set.of("attend_rows", "attend_tiles", "rotate_and_cache");

    /** The fields of the tally in counting.cuh. */
    private enum Field {
        BASE,
        BYTES,
        STAMPS,
        FIRST_STAMP,
        STAMP,
        FROM,
        TO,
        MOVED,
        LOADED,
        REQUESTED,
        BUSIEST,
        WORKING_BLOCKS
    }

    /**
     * @param moved bytes, each counted once for a launch, as if the card's shared cache held whatever its blocks share
     * @param loaded the same, but counted once for each block
     * @param requested the same, but counted at each access
     * @param skew the most that one block loaded, over the mean of its launch
     */
    record Count(long launches, long blocks, double moved, double loaded, double requested, double skew) {
        Count plus(Count other) {
            return new Count(
                    launches + other.launches,
                    blocks + other.blocks,
                    moved + other.moved,
                    loaded + other.loaded,
                    requested + other.requested,
                    Math.max(skew, other.skew));
        }
    }

    private record Kernel(String name, EmulatedModule module) {}

    final Cuda cuda = (Cuda) Proxy.newProxyInstance(
            Cuda.class.getClassLoader(),
            new Class<?>[] {Cuda.class},
            (_, method, arguments) -> call(method.getName(), arguments));

    final Map<String, Count> byKernel = new TreeMap<>();
    int graphLaunches;
    int waits;

    /** In one layer. */
    long expertsUsed;

    private final long base = reserve(CARD.totalBytes());
    private final MemorySegment tally = Arena.ofAuto().allocate(JAVA_LONG, Field.values().length);
    private final NavigableMap<Long, Long> allocations = new TreeMap<>();
    private final List<Object> handles = new ArrayList<>();
    private final Map<List<?>, Count> known = new HashMap<>();
    private long next = base;
    private List<Runnable> captured;
    private boolean counting;

    CountingCuda() {
        set(Field.BASE, base);
        set(Field.BYTES, CARD.totalBytes());
        set(Field.STAMPS, reserve(CARD.totalBytes() / 4));
    }

    /** Nothing runs outside of this. */
    void count(Runnable work) {
        byKernel.clear();
        known.clear();
        graphLaunches = 0;
        waits = 0;
        counting = true;
        work.run();
        counting = false;
    }

    Count total() {
        return byKernel.values().stream().reduce(Count::plus).orElseThrow();
    }

    @SuppressWarnings("unchecked")
    private Object call(String method, Object[] given) {
        switch (method) {
            case "card" -> {
                return CARD;
            }
            case "allocate" -> {
                return allocate((long) given[0]);
            }
            case "allocatePinned" -> {
                return at(allocate((long) given[0]), (long) given[0]);
            }
            case "createStream", "createBlas" -> {
                return handle(method);
            }
            case "loadModule" -> {
                return handle(EmulatedModule.counting((KernelSource) given[0]));
            }
            case "function" -> {
                return handle(new Kernel((String) given[1], (EmulatedModule) object(given[0])));
            }
            case "captureGraph" -> {
                List<Runnable> graph = new ArrayList<>();
                captured = graph;
                ((Runnable) given[1]).run();
                captured = null;
                return handle(graph);
            }
            case "launchGraph" -> {
                graphLaunches++;
                ((List<Runnable>) object(given[0])).forEach(Runnable::run);
            }
            case "upload" ->
                MemorySegment.copy(
                        (MemorySegment) given[1],
                        0,
                        at((long) given[0], Long.MAX_VALUE),
                        0,
                        ((MemorySegment) given[1]).byteSize());
            case "launch" -> queue(() -> launch((Kernel) object(given[0]), (Cuda.Grid) given[1], (long[]) given[3]));
            case "multiply" -> queue(() -> multiply((Cuda.Gemm) given[1]));
            case "synchronize" -> waits++;
            case "download" -> {}
            default -> throw new UnsupportedOperationException(method);
        }
        return null;
    }

    private void queue(Runnable work) {
        if (captured != null) {
            captured.add(work);
        } else if (counting) {
            work.run();
        }
    }

    /** Each operand counts once. Logits become random, so that routes and draws are. */
    private void multiply(Cuda.Gemm product) {
        long outputs = (long) product.m() * product.n();
        byKernel.merge(
                "cuBLAS",
                known.computeIfAbsent(List.of(product.m(), product.n(), product.k(), product.c()), _ -> {
                    if (product.output() == ElementType.FLOAT32) {
                        var random = new SplittableRandom(1);
                        MemorySegment out = at(product.c(), outputs * Float.BYTES);
                        LongStream.range(0, outputs)
                                .forEach(i -> out.setAtIndex(JAVA_FLOAT, i, random.nextFloat(-4, 4)));
                    }
                    double bytes = (double) (product.m() + product.n())
                                    * product.k()
                                    * product.inputs().bytes()
                            + (double) outputs * product.output().bytes();
                    return new Count(1, 0, bytes, bytes, bytes, 0);
                }),
                Count::plus);
    }

    private void launch(Kernel kernel, Cuda.Grid grid, long[] arguments) {
        List<Long> sizes = LongStream.of(arguments)
                .map(argument -> argument >= base && argument < next
                        ? -allocations.floorEntry(argument).getValue()
                        : BY_LAYER.contains(kernel.name()) ? 0 : argument)
                .boxed()
                .toList();
        byKernel.merge(
                kernel.name(),
                known.computeIfAbsent(List.of(kernel, grid, sizes), _ -> run(kernel, grid, arguments)),
                Count::plus);
    }

    /** The blocks that are left out are taken to add as many new bytes as the second half of those that run. */
    private Count run(Kernel kernel, Cuda.Grid grid, long[] arguments) {
        int sampled = Math.min(grid.x(), sampled(kernel.name(), grid));
        EmulatedModule.run(kernel.module().function("counting_into"), grid, new long[] {tally.address()}, false);
        set(Field.FIRST_STAMP, get(Field.STAMP) + 1);
        List.of(Field.MOVED, Field.LOADED, Field.REQUESTED, Field.BUSIEST, Field.WORKING_BLOCKS)
                .forEach(field -> set(field, 0));
        runBlocks(kernel, grid, arguments, 0, sampled / 2);
        long shared = get(Field.MOVED);
        runBlocks(kernel, grid, arguments, sampled / 2, sampled);
        if (kernel.name().equals("group_by_expert")) {
            MemorySegment batches = at(arguments[9], arguments[6] * 3 * Integer.BYTES);
            expertsUsed = IntStream.range(0, (int) arguments[6])
                    .filter(i -> batches.getAtIndex(JAVA_INT, 3L * i + 2) > 0)
                    .map(i -> batches.getAtIndex(JAVA_INT, 3L * i))
                    .distinct()
                    .count();
        }
        double scale = (double) grid.x() / sampled;
        return new Count(
                1,
                Math.round(scale * get(Field.WORKING_BLOCKS)),
                shared + (double) (get(Field.MOVED) - shared) * (grid.x() - sampled / 2) / (sampled - sampled / 2),
                scale * get(Field.LOADED),
                scale * get(Field.REQUESTED),
                (double) get(Field.BUSIEST) * get(Field.WORKING_BLOCKS) / Math.max(1, get(Field.LOADED)));
    }

    /** Runs of a product's outputs are all alike, and so are a prompt's rows, but every route decides what is read later. */
    private static int sampled(String kernel, Cuda.Grid grid) {
        if (kernel.startsWith("multiply") || kernel.equals("attend_tiles")) {
            return 2;
        }
        return grid.x() <= 512 || kernel.equals("route") ? grid.x() : 64;
    }

    private void runBlocks(Kernel kernel, Cuda.Grid grid, long[] arguments, int from, int to) {
        set(Field.FROM, from);
        set(Field.TO, to);
        EmulatedModule.run(kernel.module().function(kernel.name()), grid, arguments, false);
    }

    private long allocate(long bytes) {
        long address = next;
        allocations.put(address, bytes);
        next += Math.ceilDiv(bytes, 256) * 256;
        if (next > base + CARD.totalBytes()) {
            throw new CudaException("allocating " + bytes + " bytes failed: CUDA_ERROR_OUT_OF_MEMORY");
        }
        return address;
    }

    private long handle(Object object) {
        handles.add(object);
        return handles.size();
    }

    private Object object(Object handle) {
        return handles.get((int) (long) handle - 1);
    }

    @SuppressWarnings("EnumOrdinal")
    private long get(Field field) {
        return tally.getAtIndex(JAVA_LONG, field.ordinal());
    }

    @SuppressWarnings("EnumOrdinal")
    private void set(Field field, long value) {
        tally.setAtIndex(JAVA_LONG, field.ordinal(), value);
    }

    private static MemorySegment at(long address, long bytes) {
        return MemorySegment.ofAddress(address).reinterpret(bytes);
    }

    /** Address space that takes memory only where it is written. */
    private static long reserve(long bytes) {
        int readAndWrite = 3;
        int privateAnonymousNoReserve = 0x4022;
        Linker linker = Linker.nativeLinker();
        try {
            long address = (long) linker.downcallHandle(
                            linker.defaultLookup().findOrThrow("mmap"),
                            FunctionDescriptor.of(
                                    JAVA_LONG, ADDRESS, JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG))
                    .invokeExact(MemorySegment.NULL, bytes, readAndWrite, privateAnonymousNoReserve, -1, 0L);
            if (address == -1) {
                throw new IllegalStateException("cannot reserve " + bytes + " bytes of address space");
            }
            return address;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }
}
