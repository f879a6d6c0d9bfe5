package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.InProcessCollectives;
import dev.headgate.runtime.Shard;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/**
 * The facade on the CPU. A stream runs its work only when it is waited for, which is as late as a GPU might, so a
 * missing wait or a pinned buffer reused too soon gives a wrong result.
 */
final class EmulatedCuda implements Cuda {
    private static final Card CARD = new Card("emulator", 90, 8, 16L << 30, "g++");

    private final EmulatedMemory memory;
    private final Random order = new Random(1);
    private final AtomicLong handles = new AtomicLong();
    private final Map<Long, Object> objects = new ConcurrentHashMap<>();

    /** How many collectives each GPU of this worker has queued. */
    private AtomicLongArray exchanges = new AtomicLongArray(1);

    private int rank;

    private static final class Lane {
        boolean exchanges;
        final Queue<Runnable> queued = new ConcurrentLinkedQueue<>();
        List<Runnable> captured;
    }

    private static final class Event {
        long stream;
        long nanos;
    }

    private record Graph(List<Runnable> work, boolean exchanges) {}

    private record Blas(long stream) {}

    EmulatedCuda(boolean exportable) {
        this.memory = new EmulatedMemory(CARD.totalBytes(), exportable);
    }

    @Override
    public Card card() {
        return CARD;
    }

    @Override
    public int gpuCount() {
        return 4;
    }

    @Override
    public boolean reaches(int ordinal) {
        return true;
    }

    @Override
    public long freeBytes() {
        return memory.freeBytes();
    }

    @Override
    public long allocate(long bytes) {
        mayBlock("an allocation");
        return memory.allocate(bytes).address();
    }

    @Override
    public void free(long address) {
        memory.free(address);
    }

    @Override
    public MemorySegment allocatePinned(long bytes) {
        return memory.allocatePinned(bytes);
    }

    @Override
    public void freePinned(MemorySegment pinned) {
        memory.free(pinned.address());
    }

    @Override
    public long createStream() {
        return create(new Lane());
    }

    @Override
    public void destroyStream(long stream) {
        destroy(stream, Lane.class);
    }

    @Override
    public void synchronize(long stream) {
        requireOffLoop("a wait");
        Lane lane = get(stream, Lane.class);
        if (lane.captured != null) {
            throw new CudaException("waiting failed: CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED");
        }
        for (Runnable work; (work = lane.queued.poll()) != null; ) {
            work.run();
        }
    }

    @Override
    public long createEvent() {
        return create(new Event());
    }

    @Override
    public void destroyEvent(long event) {
        destroy(event, Event.class);
    }

    @Override
    public void recordEvent(long handle, long stream) {
        Event event = get(handle, Event.class);
        event.stream = stream;
        queue(stream, () -> event.nanos = System.nanoTime());
    }

    @Override
    public double secondsBetween(long start, long end) {
        synchronize(get(end, Event.class).stream);
        return (get(end, Event.class).nanos - get(start, Event.class).nanos) / 1e9;
    }

    @Override
    public void upload(long to, MemorySegment pinned, long stream) {
        copy(to, pinned.address(), pinned.byteSize(), stream);
    }

    @Override
    public void download(MemorySegment pinned, long from, long stream) {
        copy(pinned.address(), from, pinned.byteSize(), stream);
    }

    @Override
    public void copy(long to, long from, long bytes, long stream) {
        copyFrom(this, to, from, bytes, stream);
    }

    @Override
    public void copyFrom(Cuda other, long to, long from, long bytes, long stream) {
        MemorySegment destination = memory.range(to, bytes);
        MemorySegment source = ((EmulatedCuda) other).memory.range(from, bytes);
        queue(stream, () -> destination.copyFrom(source));
    }

    @Override
    public long loadModule(KernelSource source) {
        return create(new EmulatedModule(source));
    }

    @Override
    public void unloadModule(long module) {
        destroy(module, EmulatedModule.class);
    }

    @Override
    public long function(long module, String name) {
        return get(module, EmulatedModule.class).function(name);
    }

    @Override
    public void launch(long function, Grid grid, long stream, long... arguments) {
        if (grid.x() < 1
                || Math.min(grid.y(), grid.z()) < 1
                || Math.max(grid.y(), grid.z()) > 65_535
                || grid.threads() < 1
                || grid.threads() % 32 != 0) {
            throw new CudaException("launching " + grid + " failed: CUDA_ERROR_INVALID_VALUE");
        }
        if (get(stream, Lane.class).exchanges) {
            mayBlock("a launch, which waits if the queue is full,");
        }
        long[] copied = arguments.clone();
        queue(stream, () -> EmulatedModule.run(function, grid, copied, order.nextBoolean()));
    }

    @Override
    public long createBlas(long stream, long workspace, long workspaceBytes) {
        memory.range(workspace, workspaceBytes);
        return create(new Blas(stream));
    }

    @Override
    public void destroyBlas(long blas) {
        destroy(blas, Blas.class);
    }

    @Override
    public void multiply(long blas, Gemm product) {
        mayBlock("cuBLAS, which loads kernels as it goes,");
        int k = product.k();
        MemorySegment c = memory.range(
                product.c(), (long) product.m() * product.n() * product.output().bytes());
        queue(get(blas, Blas.class).stream(), () -> {
            float[] a = floats(product.a(), product.m() * k, product.inputs());
            float[] b = floats(product.b(), product.n() * k, product.inputs());
            for (int n = 0; n < product.n(); n++) {
                for (int m = 0; m < product.m(); m++) {
                    product.output().set(c, m + (long) n * product.m(), dot(a, m * k, b, n * k, k));
                }
            }
        });
    }

    private static float dot(float[] a, int atA, float[] b, int atB, int length) {
        VectorSpecies<Float> species = FloatVector.SPECIES_PREFERRED;
        FloatVector sums = FloatVector.zero(species);
        int i = 0;
        for (; i < species.loopBound(length); i += species.length()) {
            sums = FloatVector.fromArray(species, a, atA + i)
                    .mul(FloatVector.fromArray(species, b, atB + i))
                    .add(sums);
        }
        float sum = sums.reduceLanes(VectorOperators.ADD);
        for (; i < length; i++) {
            sum += a[atA + i] * b[atB + i];
        }
        return sum;
    }

    private float[] floats(long address, int count, ElementType type) {
        MemorySegment values = memory.range(address, (long) count * type.bytes());
        if (type == ElementType.FLOAT32) {
            return values.toArray(ValueLayout.JAVA_FLOAT);
        }
        short[] halves = values.toArray(ValueLayout.JAVA_SHORT);
        float[] floats = new float[count];
        for (int i = 0; i < count; i++) {
            floats[i] = Float.intBitsToFloat(halves[i] << 16);
        }
        return floats;
    }

    @Override
    public long captureGraph(long stream, Runnable work) {
        Lane lane = get(stream, Lane.class);
        lane.captured = new ArrayList<>();
        work.run();
        var graph = new Graph(lane.captured, lane.exchanges);
        lane.captured = null;
        return create(graph);
    }

    @Override
    public void launchGraph(long graph, long stream) {
        get(graph, Graph.class).work().forEach(work -> queue(stream, work));
        if (get(graph, Graph.class).exchanges()) {
            exchanges.incrementAndGet(rank);
        }
    }

    @Override
    public void destroyGraph(long graph) {
        destroy(graph, Graph.class);
    }

    @Override
    public byte[] exportMemory(long address) {
        return memory.export(address);
    }

    @Override
    public long openMemory(byte[] handle) {
        mayBlock("opening a pool");
        return memory.open(handle);
    }

    @Override
    public void closeMemory(long address) {
        mayBlock("closing a pool");
        memory.free(address);
    }

    @Override
    public List<Collectives> connect(List<Cuda> ranks) {
        var shared = new AtomicLongArray(ranks.size());
        for (int i = 0; i < ranks.size(); i++) {
            ((EmulatedCuda) ranks.get(i)).exchanges = shared;
            ((EmulatedCuda) ranks.get(i)).rank = i;
        }
        return InProcessCollectives.connect(ranks.size()).stream()
                .<Collectives>map(
                        end -> new Queued((EmulatedCuda) ranks.get(end.rank().index()), end))
                .toList();
    }

    /** As NCCL's are, these are a stream's work, and a graph's. */
    private record Queued(EmulatedCuda gpu, Collectives end) implements Collectives {
        @Override
        public Shard rank() {
            return end.rank();
        }

        @Override
        public void meet() {
            end.meet();
        }

        @Override
        public void queueTogether(Runnable queueing) {
            end.queueTogether(queueing);
        }

        @Override
        public <T> T betweenExchanges(Supplier<T> call) {
            return end.betweenExchanges(call);
        }

        @Override
        public void sum(MemorySegment values, ElementType type, long stream) {
            MemorySegment checked = gpu.memory.range(values.address(), values.byteSize());
            gpu.exchange(stream, () -> end.sum(checked, type, stream));
        }

        @Override
        public void gather(MemorySegment runs, long stream) {
            MemorySegment checked = gpu.memory.range(runs.address(), runs.byteSize());
            gpu.exchange(stream, () -> end.gather(checked, stream));
        }

        @Override
        public void abort() {
            end.abort();
        }

        @Override
        public void close() {}
    }

    @Override
    public void bindThread() {}

    @Override
    public void close() {
        assertThat(objects).as("handles left open").isEmpty();
        assertThat(freeBytes()).as("free memory").isEqualTo(CARD.totalBytes());
    }

    private void exchange(long stream, Runnable collective) {
        Lane lane = get(stream, Lane.class);
        lane.exchanges = true;
        if (lane.captured == null) {
            exchanges.incrementAndGet(rank);
        }
        queue(stream, collective);
    }

    /** A real driver may wait here for all queued work, and a collective that some rank has yet to queue never ends. */
    private void mayBlock(String call) {
        requireOffLoop(call);
        if (IntStream.range(0, exchanges.length()).anyMatch(other -> exchanges.get(other) != exchanges.get(rank))) {
            throw new CudaException(call + " could deadlock, since only some ranks have queued a collective");
        }
    }

    private static void requireOffLoop(String call) {
        if (io.vertx.core.Context.isOnEventLoopThread()) {
            throw new CudaException(call + " could block the event loop");
        }
    }

    private void queue(long stream, Runnable work) {
        Lane lane = get(stream, Lane.class);
        (lane.captured == null ? lane.queued : lane.captured).add(work);
    }

    private long create(Object object) {
        long handle = handles.incrementAndGet();
        objects.put(handle, object);
        return handle;
    }

    private void destroy(long handle, Class<?> type) {
        objects.remove(handle, get(handle, type));
    }

    private <T> T get(long handle, Class<T> type) {
        Object object = objects.get(handle);
        if (!type.isInstance(object)) {
            throw new CudaException("no such " + type.getSimpleName() + ": CUDA_ERROR_INVALID_HANDLE");
        }
        return type.cast(object);
    }
}
